package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

const (
	// mergeWidth is how many recordings are read at once. It decides the order
	// of the samples, so it must not depend on the machine.
	mergeWidth = 4
	batchLen   = 1024
	readAhead  = 32 // batches
)

// A merger is a source of the samples of many recordings, which it reads in
// parallel. It takes a batch from each in turn, so its order is not that of
// time, but it is the same in every run.
type merger struct {
	job     *Job
	options *symbolize.Options
	ctx     context.Context
	cancel  context.CancelFunc
	readers sync.WaitGroup

	lanes   []*lane // the open recordings; the first is next
	started int
	batch   []relay.Sample
	sample  symbolize.Sample

	results []result // by input; zero until it has ended
	failed  int
	err     error
}

// A lane carries one recording's samples. Its other fields are valid once
// batches is closed.
type lane struct {
	input   int
	batches chan []relay.Sample
	result  result
	err     error
}

func (j *Job) merge(ctx context.Context, o *symbolize.Options) *merger {
	m := &merger{job: j, options: o, results: make([]result, len(j.Inputs))}
	m.ctx, m.cancel = context.WithCancel(ctx)
	for range mergeWidth {
		m.startNext()
	}
	return m
}

func (m *merger) startNext() {
	if m.started == len(m.job.Inputs) {
		return
	}
	l := &lane{input: m.started, batches: make(chan []relay.Sample, readAhead)}
	m.started++
	m.lanes = append(m.lanes, l)
	m.readers.Go(func() {
		defer close(l.batches)
		l.err = m.read(l)
	})
}

func (m *merger) read(l *lane) error {
	r, err := m.job.open(m.ctx, l.input, *m.options)
	if err != nil {
		return err
	}
	defer r.close()
	for err == nil {
		batch := make([]relay.Sample, 0, batchLen)
		for len(batch) < batchLen {
			var s *symbolize.Sample
			if s, err = r.Next(); err != nil {
				break
			}
			batch = append(batch, relay.Keep(s))
		}
		select {
		case l.batches <- batch:
		case <-m.ctx.Done():
			return m.ctx.Err()
		}
	}
	l.result = r.result()
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// Info lists the events of the recordings that have ended. The rest of what a
// recording says about itself does not hold for the merger.
func (m *merger) Info() *perfdata.Info {
	info := new(perfdata.Info)
	for _, r := range m.results {
		if r.info != nil {
			info.Events = append(info.Events, r.info.Events...)
		}
	}
	return info
}

func (m *merger) Next() (*symbolize.Sample, error) {
	for len(m.batch) == 0 {
		if m.err != nil {
			return nil, m.err
		}
		m.err = m.nextBatch()
	}
	s := &m.batch[0]
	m.batch = m.batch[1:]
	m.sample = symbolize.Sample{
		Event: s.Event, Thread: s.Thread, CPU: s.CPU, Time: s.Time, Period: s.Period,
		Leaf: s.Stack.Frames[0], Stack: s.Stack, SPE: s.SPE,
	}
	return &m.sample, nil
}

func (m *merger) nextBatch() error {
	if len(m.lanes) == 0 {
		if m.failed == len(m.results) {
			return fmt.Errorf("all %d recordings failed", m.failed)
		}
		return io.EOF
	}
	l := m.lanes[0]
	m.lanes = slices.Delete(m.lanes, 0, 1)
	batch, more := <-l.batches
	if err := m.ctx.Err(); err != nil {
		return err
	}
	if more {
		m.batch, m.lanes = batch, append(m.lanes, l)
		return nil
	}
	m.results[l.input] = l.result
	if l.err != nil {
		m.failed++
		m.job.Console.Error(l.err)
	}
	m.startNext()
	return nil
}

// close stops the reading and waits for it.
func (m *merger) close() {
	m.cancel()
	m.readers.Wait()
}

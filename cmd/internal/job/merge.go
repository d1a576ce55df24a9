package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

// These two decide the order of the samples, so they must not depend on the
// machine.
const (
	mergeWidth = 4    // how many recordings are read at once
	turnLen    = 1024 // how many samples each gives in its turn
)

const readAhead = 32 // batches

// A merger is a source of the samples of many recordings, which it reads in
// parallel. It takes some from each in turn, so its order is not that of time,
// but it is the same in every run.
type merger struct {
	job     *Job
	options *symbolize.Options
	ctx     context.Context
	cancel  context.CancelFunc
	readers sync.WaitGroup
	pool    sync.Pool // of *batch.Batch

	lanes   []*lane // the open recordings; it is the first one's turn
	given   int     // samples in this turn
	started int

	results []result // by input; zero until it has ended
	failed  int
	useless int   // those of them that gave no result
	cut     error // of a pipe that was given up on, which is no failure
}

// A lane carries one recording's samples.
type lane struct {
	input   int
	number  int // see [batch.Batch.Lane]
	batches chan *batch.Batch

	// These are valid once batches is closed.
	result result
	err    error

	// These belong to the merger's goroutine.
	batch   *batch.Batch
	rest    []batch.Row // of batch, yet to be given
	drained bool
}

func (j *Job) merge(ctx context.Context, o *symbolize.Options) *merger {
	m := &merger{job: j, options: o, results: make([]result, len(j.Inputs))}
	m.ctx, m.cancel = context.WithCancel(ctx)
	return m
}

// startNext opens the next input, if there is one, in the lane with the given number.
func (m *merger) startNext(number int, want batch.Details) {
	if m.started == len(m.job.Inputs) {
		return
	}
	l := &lane{input: m.started, number: number, batches: make(chan *batch.Batch, readAhead)}
	m.started++
	m.lanes = append(m.lanes, l)
	m.readers.Go(func() {
		defer close(l.batches)
		l.err = m.fill(l, want)
	})
}

// fill reads the recording of l. It joins the few rows that a filter may leave,
// so that it gets as far ahead with a filter as without.
func (m *merger) fill(l *lane, want batch.Details) error {
	if s := m.job.pipes[m.job.Inputs[l.input]]; s != nil {
		defer context.AfterFunc(m.ctx, func() { s.Close() })() // ends a read that waits
	}
	r, err := m.job.open(m.ctx, l.input, *m.options)
	if err != nil {
		return err
	}
	defer r.close()
	read, joined := batch.New(want), m.newBatch()
	for err == nil {
		err = r.Read(read, batch.Len)
		if !joined.Takes(read) {
			m.send(l, joined)
			joined = m.newBatch()
		}
		joined.Append(read)
		err = cmp.Or(m.ctx.Err(), err)
	}
	m.send(l, joined)
	l.result = r.result()
	if err == io.EOF {
		return r.flaw()
	}
	return err
}

func (m *merger) newBatch() *batch.Batch {
	if b, ok := m.pool.Get().(*batch.Batch); ok {
		b.Reset()
		return b
	}
	return batch.New(0)
}

func (m *merger) send(l *lane, b *batch.Batch) {
	b.Lane = l.number
	select {
	case l.batches <- b:
	case <-m.ctx.Done():
	}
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

// Lost counts the lost samples of the recordings that have ended.
func (m *merger) Lost() (n int64) {
	for _, r := range m.results {
		n += r.summary.Lost
	}
	return n
}

// Read gives samples of the recording whose turn it is. The first call starts
// the reading, since only then are the wanted details known.
func (m *merger) Read(b *batch.Batch, n int) error {
	b.Reset()
	if m.started == 0 {
		for number := range mergeWidth {
			m.startNext(number, b.Want)
		}
	}
	if len(m.lanes) == 0 {
		if m.useless == len(m.results) {
			return fmt.Errorf("all %d recordings failed", m.failed)
		}
		return io.EOF
	}
	l := m.lanes[0]
	more := m.await(l)
	if err := m.ctx.Err(); err != nil {
		return err
	}
	switch {
	case more:
		n = min(n, len(l.rest), turnLen-m.given)
		b.AppendRows(l.batch, l.rest[:n])
		l.rest, m.given = l.rest[n:], m.given+n
		if m.given == turnLen {
			m.endTurn()
		}
	case !l.drained && l.result.info != nil:
		// A recording that opened has a short last turn, even an empty one, and
		// gives up its lane in the round after that.
		l.drained = true
		m.endTurn()
	default:
		m.lanes = m.lanes[1:]
		m.results[l.input] = l.result
		if _, partial := errors.AsType[Partial](l.err); partial && errors.Is(l.err, context.Canceled) {
			m.cut = l.err
		} else if l.err != nil {
			m.failed++
			if !partial {
				m.useless++
			}
			m.job.Console.Error(l.err)
		}
		m.startNext(l.number, b.Want)
	}
	return nil
}

// await waits until l has rows to give or has ended, and reports which.
func (m *merger) await(l *lane) (more bool) {
	for len(l.rest) == 0 {
		if l.batch != nil {
			m.pool.Put(l.batch)
		}
		l.batch, more = <-l.batches
		if !more {
			return false
		}
		l.rest = l.batch.Rows
	}
	return true
}

func (m *merger) endTurn() { m.lanes, m.given = append(m.lanes[1:], m.lanes[0]), 0 }

// close stops the reading and waits for it.
func (m *merger) close() {
	m.cancel()
	m.readers.Wait()
}

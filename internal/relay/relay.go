// Package relay hands samples to a second goroutine, so that formatting or
// counting them overlaps with reading them.
package relay

import (
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

// A Sample is the part of a [symbolize.Sample] that outlives the next one.
type Sample struct {
	Event        *perfdata.Event
	Thread       *maps.Thread
	Stack        *symbolize.Stack
	Time, Period uint64
	CPU          int
	SPE          *symbolize.SPE
}

// Keep returns the lasting part of s.
func Keep(s *symbolize.Sample) Sample {
	kept := Sample{Event: s.Event, Thread: s.Thread, Stack: s.Stack, Time: s.Time, Period: s.Period, CPU: s.CPU}
	if s.SPE != nil {
		kept.SPE = new(*s.SPE)
	}
	return kept
}

// A Sink receives samples. Its functions are called one at a time.
type Sink struct {
	// Start, if set, is called before the first call of Use.
	Start func(*perfdata.Info)
	// Use is given the samples in order. It must not keep the slice.
	Use func([]Sample) error
	// Idle, if set, is called when the source has been slow for a moment. It is
	// the time to flush output. If the recording has the pipe form, and so may
	// be live, Use has by then seen all samples that the source gave.
	Idle func() error
}

const (
	batchLen = 1024
	ringLen  = 32 * batchLen // enough to ride out the loading of a file
	patience = 50 * time.Millisecond
)

// A ring is a queue with one writer and one reader, who signal each other once
// a batch. For a live source the count of samples is published after each one,
// so that the reader can take part of a batch while the writer waits for input.
// Otherwise that would cost the writer a twentieth of its time.
type ring struct {
	samples []Sample
	filled  chan struct{} // a token for each full batch; closed after the last sample
	free    chan struct{} // a token for each batch that may be overwritten
	failed  atomic.Bool
	_       [64]byte // keeps the writer's stores off the reader's cache line
	written atomic.Uint64
}

// Run reads src to its end in the calling goroutine and feeds sink in another.
// The sink gets all samples that precede an error of src. Run returns the
// first error of either, when the other goroutine has ended.
func Run(src symbolize.Source, sink Sink) (err error) {
	r := &ring{
		samples: make([]Sample, ringLen),
		filled:  make(chan struct{}, ringLen/batchLen),
		free:    make(chan struct{}, ringLen/batchLen),
	}
	result := make(chan error, 1)
	go func() {
		err := r.drain(sink)
		r.failed.Store(true)
		close(r.free)
		result <- err
	}()
	defer func() {
		close(r.filled)
		if sinkErr := <-result; sinkErr != nil {
			err = sinkErr
		}
	}()
	return r.fill(src, sink)
}

func (r *ring) fill(src symbolize.Source, sink Sink) error {
	var n uint64
	defer func() { r.written.Store(n) }()
	live := false
	for !r.failed.Load() {
		s, err := src.Next()
		if err != nil {
			if errors.Is(err, io.EOF) {
				break
			}
			return err
		}
		if n == 0 {
			info := src.Info()
			live = info.Pipe && sink.Idle != nil
			if sink.Start != nil {
				sink.Start(info)
			}
		}
		r.samples[n%ringLen] = Keep(s)
		if n++; live || n%batchLen == 0 {
			r.written.Store(n)
		}
		if n%batchLen == 0 {
			r.filled <- struct{}{}
			if n >= ringLen {
				<-r.free
			}
		}
	}
	return nil
}

func (r *ring) drain(sink Sink) error {
	var used, batchEnd uint64 = 0, batchLen
	use := func() error {
		end := min(r.written.Load(), batchEnd)
		if end == used {
			return nil
		}
		samples := r.samples[used%ringLen:][:end-used]
		used = end
		return sink.Use(samples)
	}
	var tick <-chan time.Time
	if sink.Idle != nil {
		t := time.NewTicker(patience)
		defer t.Stop()
		tick = t.C
	}
	for {
		select {
		case _, more := <-r.filled:
			if err := use(); err != nil || !more {
				return err
			}
			batchEnd += batchLen
			r.free <- struct{}{}
		case <-tick:
			if len(r.filled) > 0 {
				continue
			}
			if err := use(); err != nil {
				return err
			}
			if err := sink.Idle(); err != nil {
				return err
			}
		}
	}
}

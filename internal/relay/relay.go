// Package relay hands batches of samples to a second goroutine, so that
// formatting or counting them overlaps with reading them. It also converts
// between a source of batches and one of samples.
package relay

import (
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/perfdata"
)

// A Sink receives samples. Its functions are called one at a time.
type Sink struct {
	// Want says which details of a sample Use needs.
	Want batch.Details
	// Start, if set, is called before the first call of Use.
	Start func(*perfdata.Info)
	// Use is given the samples in order, in batches that are not empty. It must
	// not keep the batch.
	Use func(*batch.Batch) error
	// Idle, if set, is called every so often. It is the time to flush output.
	// If the recording has the pipe form, and so may be live, Use has by then
	// seen all samples that the source gave.
	Idle func() error
}

const (
	poolLen  = 32 // batches; enough to ride out the loading of a file
	patience = 50 * time.Millisecond
)

// A relay passes a pool of batches back and forth between two goroutines. Both
// channels have room for the whole pool, so no send blocks.
type relay struct {
	sink   Sink
	filled chan *batch.Batch // closed after the last
	free   chan *batch.Batch
	made   int
	failed atomic.Bool

	panicked any // what the sink panicked with

	// The rows of a live source gather in pending, from where the sink's side
	// can take them while the source waits for input.
	mu      sync.Mutex
	pending *batch.Batch
}

// Run reads src to its end in the calling goroutine and feeds sink in another.
// The sink gets all samples that precede an error of src. Run returns the
// first error of either, when the other goroutine has ended. A panic of the
// sink, which may call a user's writer, goes on in the calling goroutine.
func Run(src batch.Source, sink Sink) (err error) {
	r := &relay{sink: sink, filled: make(chan *batch.Batch, poolLen), free: make(chan *batch.Batch, poolLen)}
	result := make(chan error, 1)
	go func() {
		err := r.guarded()
		r.failed.Store(true)
		for b := range r.filled { // the source's side may be waiting for one
			r.recycle(b)
		}
		result <- err
	}()
	defer func() {
		r.sendPending()
		close(r.filled)
		if sinkErr := <-result; sinkErr != nil {
			err = sinkErr
		}
		if r.panicked != nil {
			panic(r.panicked)
		}
	}()
	if err := r.fill(src); err != io.EOF {
		return err
	}
	return nil
}

// fill reads src until it gives an error or the sink fails.
func (r *relay) fill(src batch.Source) (err error) {
	// Only the first read shows whether a source is live, so that is a short one.
	live := r.sink.Idle != nil
	b, started := r.take(), false
	for err == nil && !r.failed.Load() {
		n := batch.Len
		if live {
			n = 1
		}
		err = src.Read(b, n)
		if !started && (err == nil || len(b.Rows) > 0) {
			live = live && src.Info().Pipe
		}
		if len(b.Rows) == 0 {
			continue
		}
		if !started && r.sink.Start != nil {
			r.sink.Start(src.Info())
		}
		started = true
		if live {
			r.hold(b)
		} else {
			r.filled <- b
			b = r.take()
		}
	}
	return err
}

// take returns an empty batch. It waits if the sink has the whole pool.
func (r *relay) take() *batch.Batch {
	if len(r.free) == 0 && r.made < poolLen {
		r.made++
		return batch.New(r.sink.Want)
	}
	return <-r.free
}

// hold adds a copy of rows to the pending batch.
func (r *relay) hold(rows *batch.Batch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pending == nil || !r.pending.Takes(rows) {
		r.mu.Unlock() // take may wait for the sink
		r.sendPending()
		b := r.take()
		r.mu.Lock()
		r.pending = b
	}
	r.pending.Append(rows)
}

// sendPending queues the pending batch, if there is one.
func (r *relay) sendPending() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pending != nil {
		r.filled <- r.pending
		r.pending = nil
	}
}

// guarded calls drain, and keeps its panic.
func (r *relay) guarded() error {
	defer func() { r.panicked = recover() }()
	return r.drain()
}

// drain feeds the sink until the last batch or its first error.
func (r *relay) drain() (err error) {
	var tick <-chan time.Time
	if r.sink.Idle != nil {
		t := time.NewTicker(patience)
		defer t.Stop()
		tick = t.C
	}
	for err == nil {
		select {
		case b, more := <-r.filled:
			if !more {
				return nil
			}
			err = r.use(b)
		case <-tick:
			err = r.catchUp()
		}
	}
	return err
}

// catchUp gives the sink all that has been read, and lets it flush.
func (r *relay) catchUp() error {
	r.sendPending()
	for range len(r.filled) {
		if err := r.use(<-r.filled); err != nil {
			return err
		}
	}
	return r.sink.Idle()
}

func (r *relay) use(b *batch.Batch) error {
	defer r.recycle(b)
	return r.sink.Use(b)
}

func (r *relay) recycle(b *batch.Batch) {
	b.Reset()
	b.Table = batch.Table{} // or an idle batch would keep an old table alive
	r.free <- b
}

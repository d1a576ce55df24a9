// Package stream turns the records of a recording into those that can be
// replayed one by one: it merges Arm SPE traces in by time, and joins samples
// to the call chains that the kernel wrote later.
//
// Each such stage is put in by the first record that needs it, because a pipe
// does not say beforehand what it holds.
package stream

import (
	"context"

	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// A Source yields records in time order, each valid until the next call.
type Source interface {
	Next() (perfdata.Record, error)
}

// Config configures [Records].
type Config struct {
	// Reopen reads the recording again from its start. It is nil for a stream.
	Reopen func(*perfdata.Options) (*perfdata.Reader, error)
	// Live says that the recording is still being made, so that no sample may
	// wait long.
	Live bool
	// Callers says to join samples to their deferred call chains.
	Callers bool
	// Warn must be set. It may be told the same twice; see [miss.Once].
	Warn miss.Warn
}

// Records is the [Source] of a recording. It serves one goroutine.
type Records struct {
	input    input
	deferred *deferredSource // nil until a record needs it
	lost     losses
}

// New returns the records of data. The context covers their life.
func New(ctx context.Context, data *perfdata.Reader, c Config) *Records {
	warnUnread(data.Info(), c.Warn)
	return &Records{input: input{Config: c, ctx: ctx, data: data, maxHeld: maxHeldBytes, store: traceStore{room: maxTraceBytes}}}
}

// Next returns the next record, which may be an [*SPESample]. The error that
// ends the input comes after all the records before it.
func (r *Records) Next() (rec perfdata.Record, err error) {
	if r.deferred != nil {
		rec, err = r.deferred.Next()
	} else {
		rec, err = r.input.Next()
	}
	switch s, ok := rec.(*perfdata.Sample); {
	case !ok:
		r.lost.add(rec)
		if _, ok := rec.(*perfdata.CallchainDeferred); ok && r.deferred == nil && r.input.Callers {
			r.deferred = newDeferredSource(&r.input, r.input.Live)
			r.deferred.settle(rec)
		}
	case r.deferred == nil && r.input.Callers && IsDeferred(s):
		r.deferred = newDeferredSource(&r.input, r.input.Live)
		r.deferred.hold(s)
		return r.deferred.Next()
	}
	return rec, err
}

// Close removes what r has set aside on disk. It does not close the recording.
func (r *Records) Close() { r.input.store.close() }

// Lost returns how many samples and other records the kernel dropped, by the
// records given out so far.
func (r *Records) Lost() int64 { return r.lost.total() }

// losses counts what the kernel dropped.
type losses struct {
	records uint64 // for want of room in the ring
	summed  uint64 // the same losses again, as perf sums them up at the end
	samples uint64 // by the sampling hardware
}

func (l *losses) total() int64 { return int64(max(l.records, l.summed) + l.samples) }

func (l *losses) add(rec perfdata.Record) {
	switch rec := rec.(type) {
	case *perfdata.Lost:
		l.records += rec.Count
	case *perfdata.LostSamples:
		l.addSamples(rec)
	}
}

func (l *losses) addSamples(rec *perfdata.LostSamples) {
	switch {
	case rec.Filtered:
	case rec.Time == 0:
		l.summed += rec.Count
	default:
		l.samples += rec.Count
	}
}

package stream

import (
	"slices"

	"github.com/perfsym/perfsym/internal/records"
	"github.com/perfsym/perfsym/perfdata"
)

// A deferredSource joins samples to their deferred user chains.
//
// The kernel can put off walking a user stack until the thread leaves the
// kernel. The sample's chain then ends in a cookie, a number for that visit to
// the kernel, and a later record with the same number has the frames.
// To keep time order, every record behind such a sample waits with it. A sample
// may also fall between that record and the end of the visit.
type deferredSource struct {
	src  Source
	live bool

	queue   []heldRecord
	size    int                  // of the queue, roughly, in bytes
	latest  uint64               // the time of the newest record in it
	waiting map[int]*deferredRun // by TID
	ended   map[int]*deferredRun // by TID, the latest whose chain has come
	err     error                // what follows the queue
}

type heldRecord struct {
	perfdata.Record
	size int
	run  *deferredRun // if it is a sample with a cookie
}

// A deferredRun is one visit of a thread to the kernel. Its samples share the
// user stack.
type deferredRun struct {
	cookie uint64
	chain  []uint64         // nil if it has not come
	last   *perfdata.Sample // the newest that waits for it
}

const (
	// maxDeferredBytes bounds the records that wait. A thread may sleep in the
	// kernel for any time, and its record may be lost.
	maxDeferredBytes = 32 << 20
	// maxLiveWait is how long a sample of a live stream waits, in nanoseconds
	// of the recording's time.
	maxLiveWait = 1e9
	// maxEnded bounds the threads whose latest chain is kept.
	maxEnded = 1 << 12
)

// IsDeferred reports whether the call chain of s ends in a cookie in place
// of its user frames. After [Records] with Callers set, they never came.
func IsDeferred(s *perfdata.Sample) bool {
	n := len(s.Callchain)
	return n >= 2 && s.Callchain[n-2] == perfdata.ContextUserDeferred
}

func newDeferredSource(src Source, live bool) *deferredSource {
	return &deferredSource{src: src, live: live, waiting: make(map[int]*deferredRun), ended: make(map[int]*deferredRun)}
}

// Next returns the next record. A sample whose chain never came keeps its cookie.
func (d *deferredSource) Next() (perfdata.Record, error) {
	if len(d.queue) == 0 {
		if d.err != nil {
			return nil, d.err
		}
		rec, err := d.src.Next()
		if s, ok := rec.(*perfdata.Sample); !ok || !IsDeferred(s) {
			d.settle(rec)
			return rec, err
		}
		d.hold(rec)
	}
	head := d.queue[0]
	for d.mustWait(head) {
		var rec perfdata.Record
		rec, d.err = d.src.Next()
		if records.IsSilence(rec) {
			d.latest = max(d.latest, rec.Header().Time)
			return rec, nil
		}
		if d.err == nil {
			d.hold(rec)
		}
	}
	d.queue[0] = heldRecord{}
	d.queue, d.size = d.queue[1:], d.size-head.size
	if s, ok := head.Record.(*perfdata.Sample); ok && head.run != nil {
		if head.run.chain != nil {
			s.Callchain = append(s.Callchain[:len(s.Callchain)-2], head.run.chain...)
		} else if d.waiting[s.TID] == head.run && head.run.last == s {
			delete(d.waiting, s.TID)
		}
	}
	return head.Record, nil
}

func (d *deferredSource) mustWait(head heldRecord) bool {
	h := head.Header()
	return head.run != nil && d.waiting[h.TID] == head.run && d.err == nil &&
		d.size < maxDeferredBytes && (!d.live || d.latest-h.Time < maxLiveWait)
}

// settle ends the wait that rec settles, if any.
func (d *deferredSource) settle(rec perfdata.Record) {
	switch rec := rec.(type) {
	case *perfdata.CallchainDeferred:
		run := &deferredRun{cookie: rec.Cookie}
		if w := d.waiting[rec.TID]; w != nil && w.cookie == rec.Cookie {
			run = w
			delete(d.waiting, rec.TID)
			d.queue[len(d.queue)-1].size += 8 * len(rec.Callchain)
			d.size += 8 * len(rec.Callchain)
		}
		run.chain, run.last = slices.Concat([]uint64{perfdata.ContextUser}, rec.Callchain), nil
		if len(d.ended) == maxEnded {
			clear(d.ended)
		}
		d.ended[rec.TID] = run
	case *perfdata.Exit:
		delete(d.waiting, rec.TID)
		delete(d.ended, rec.TID)
	}
}

// hold queues rec, and ends the waits that it settles.
func (d *deferredSource) hold(rec perfdata.Record) {
	d.settle(rec)
	if _, ok := rec.(*perfdata.CallchainDeferred); ok {
		return
	}
	held := heldRecord{size: records.Size(rec)}
	held.Record = perfdata.Clone(rec)
	if s, ok := held.Record.(*perfdata.Sample); ok && IsDeferred(s) {
		held.run = d.runOf(s)
	}
	d.queue, d.size = append(d.queue, held), d.size+held.size
	d.latest = max(d.latest, rec.Header().Time)
}

// runOf returns the visit to the kernel in which s fell.
func (d *deferredSource) runOf(s *perfdata.Sample) *deferredRun {
	cookie := s.Callchain[len(s.Callchain)-1]
	if run := d.ended[s.TID]; run != nil && run.cookie == cookie {
		return run
	}
	// Another cookie means that the thread has left the kernel since, so the
	// record for the old one was lost.
	run := d.waiting[s.TID]
	if run == nil || run.cookie != cookie {
		run = &deferredRun{cookie: cookie}
	}
	run.last, d.waiting[s.TID] = s, run
	return run
}

// Package waits finds the spans in which threads were off the CPU, from the
// records of context switches and the samples that were taken at them.
//
// It never guesses. A span has a stack only if one was sampled at its very
// switch, and a span that lost records could hide another in is dropped.
package waits

import (
	"cmp"
	"slices"

	"github.com/perfsym/perfsym/internal/events"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/callers"
)

// A Span is a time that a thread spent off the CPU.
type Span struct {
	PID, TID   int
	CPU        int // that it left
	Start, End uint64
	Preempted  bool // it could have gone on

	Chain  []callers.PC // at the switch; empty if none was sampled
	Whole  bool         // Chain is not known to have had more
	Cgroup uint64
}

// A Tracker follows the threads of one recording. Its zero value is ready for use.
type Tracker struct {
	// Switches counts the records of switches, and Dropped the spans that had
	// to be left out.
	Switches, Dropped int64

	threads map[int]*thread // by TID
	exited  []*thread       // oldest first
	now     uint64
	ended   Span
}

type thread struct {
	Span        // the one that is open or, if not out, the stack for the next
	out, exited bool
}

// lingering is how many exited threads are remembered. A thread's last switch
// comes after its exit, and starts no wait.
const lingering = 1024

func (t *Tracker) thread(tid int) *thread {
	th := t.threads[tid]
	if th == nil {
		if t.threads == nil {
			t.threads = make(map[int]*thread)
		}
		th = &thread{Span: Span{TID: tid}}
		t.threads[tid] = th
	}
	return th
}

// drop forgets the stack and any open span of th.
func (t *Tracker) drop(th *thread) {
	if th.out {
		t.Dropped++
	}
	th.out, th.Chain, th.Cgroup = false, th.Chain[:0], 0
}

// Sample takes in a sample and its addresses.
func (t *Tracker) Sample(s *perfdata.Sample, chain []callers.PC, whole bool) {
	t.now = max(t.now, s.Time)
	if s.TID <= 0 || !events.IsSwitch(s.Event) {
		return
	}
	th := t.thread(s.TID)
	if th.out {
		t.drop(th) // it runs, so its switch in is missing
	}
	// Two events may sample one switch.
	if len(chain) > len(th.Chain) {
		th.Chain, th.Whole, th.Cgroup = append(th.Chain[:0], chain...), whole, s.Cgroup
	}
}

// Apply takes in any other record. If that ends a span, it returns the span,
// which is valid until the next call.
func (t *Tracker) Apply(rec perfdata.Record) *Span {
	h := rec.Header()
	if h.Time != 1<<64-1 {
		t.now = max(t.now, h.Time)
	}
	switch rec := rec.(type) {
	case *perfdata.Switch:
		t.Switches++
		if h.TID > 0 && h.Time != 0 { // the idle thread waits for nothing
			return t.switched(t.thread(h.TID), rec)
		}
	case *perfdata.Lost:
		// Any thread may have run meanwhile on the CPU that lost them.
		for _, th := range t.threads {
			t.drop(th)
		}
	case *perfdata.Fork:
		t.reuse(h.TID)
	case *perfdata.Comm:
		if rec.Exec {
			t.reuse(h.TID) // the thread that calls exec takes over the first thread's ID
		}
	case *perfdata.Exit:
		t.exit(t.thread(h.TID))
	}
	return nil
}

func (t *Tracker) switched(th *thread, rec *perfdata.Switch) *Span {
	switch {
	case th.exited:
	case rec.Out && th.out && th.Start == rec.Time: // a second event reports it
	case rec.Out:
		if th.out {
			t.drop(th)
		}
		th.out, th.PID, th.CPU, th.Start, th.Preempted = true, rec.PID, rec.CPU, rec.Time, rec.Preempt
	case th.out && rec.Time >= th.Start:
		spare := t.ended.Chain
		t.ended = th.Span
		t.ended.End = rec.Time
		th.out, th.Chain, th.Cgroup = false, spare[:0], 0
		return &t.ended
	default:
		t.drop(th)
	}
	return nil
}

// reuse notes that tid is that of a live thread.
func (t *Tracker) reuse(tid int) {
	if th := t.threads[tid]; th != nil && th.exited {
		delete(t.threads, tid)
	}
}

func (t *Tracker) exit(th *thread) {
	t.drop(th)
	th.exited, th.Chain = true, nil
	t.exited = append(t.exited, th)
	if len(t.exited) > lingering {
		if old := t.exited[0]; t.threads[old.TID] == old {
			delete(t.threads, old.TID)
		}
		t.exited = t.exited[1:]
	}
}

// Now returns the latest time that t was told of.
func (t *Tracker) Now() uint64 { return t.now }

// Silent reports whether the latest record began a wait. Waiting threads give no
// records, so any amount of time may have passed since.
func (t *Tracker) Silent() bool {
	for _, th := range t.threads {
		if th.out && th.Start == t.now {
			return true
		}
	}
	return false
}

// Open returns the spans that have not ended, as if they ended now.
func (t *Tracker) Open() []Span {
	var open []Span
	for _, th := range t.threads {
		if th.out && t.now > th.Start {
			th.End = t.now
			open = append(open, th.Span)
		}
	}
	slices.SortFunc(open, func(a, b Span) int { return cmp.Compare(a.TID, b.TID) })
	return open
}

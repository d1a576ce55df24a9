// Package replay applies a recording's records to a model of its processes.
package replay

import (
	"math"
	"slices"

	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/jit"
)

// A State is the machine as of the last record applied. It serves one goroutine.
type State struct {
	Machine maps.Machine
	JIT     *jit.Tracker
	// Identify, if set, may refine a new map of a program or a library, and its
	// DSO, with what only the files can tell.
	Identify func(*maps.Map, *perfdata.Mmap)

	// Equal DSOs and maps share a pointer, so that processes of one program
	// share the work of naming its addresses.
	dsos interner[maps.DSO]
	maps interner[maps.Map]

	// before holds, by PID, the address space that an exec has just ended.
	before map[int]*maps.Space

	recent  [32]Task // by TID
	guest   Task     // of the latest sample of a guest
	changes uint64   // counts the records that can outdate a Task
}

// A Task is a thread and the process that it runs in.
type Task struct {
	Thread *maps.Thread
	Space  *maps.Space
	JIT    *jit.Process
	// Before is the address space from before an exec, until the new program
	// is seen to run. The kernel's stacks still lead into it meanwhile.
	Before *maps.Space

	changes uint64
}

// ClockMonotonic is CLOCK_MONOTONIC, the clock of jitdumps.
const ClockMonotonic = 1

// New returns the State, with no processes yet, of the recording that info
// describes. It sets c.Monotonic and c.Alive.
func New(info func() *perfdata.Info, c jit.Config) *State {
	c.Monotonic = func() bool {
		return !slices.ContainsFunc(info().Events, func(e *perfdata.Event) bool {
			return e.Attr.Flags&perfdata.AttrUseClockID == 0 || e.Attr.ClockID != ClockMonotonic
		})
	}
	s := &State{before: make(map[int]*maps.Space)}
	c.Alive = s.Machine.Alive
	s.JIT = jit.NewTracker(c)
	return s
}

// Task returns a thread's context, which is valid until the next call of a
// method of s.
func (s *State) Task(pid, tid int) *Task {
	t := &s.recent[uint(tid)%uint(len(s.recent))]
	if t.Thread == nil || t.changes != s.changes || t.Thread.TID != tid || t.Thread.PID != pid {
		thread, space := s.Machine.Thread(pid, tid)
		*t = Task{thread, space, s.JIT.Process(thread.PID, space), s.before[thread.PID], s.changes}
	}
	return t
}

// Forget drops the maps and DSOs that s remembers only so that equal ones share
// a pointer. Most are of processes that are gone, and the rest cost only time.
func (s *State) Forget() {
	s.dsos = nil
	s.maps = nil
}

// Running notes that t was seen in user mode, so any exec is over.
func (s *State) Running(t *Task) {
	if t.Before != nil {
		t.Before = nil
		delete(s.before, t.Thread.PID)
	}
}

// Apply applies a record about a process or about the clock. It ignores
// samples, the kernel's maps, and all that is about a guest.
func (s *State) Apply(rec perfdata.Record) {
	if OfGuest(rec) {
		return
	}
	switch rec := rec.(type) {
	case *perfdata.Mmap:
		if rec.Mode == perfdata.ModeUser || rec.Mode == perfdata.ModeUnknown {
			s.mmap(rec)
		}
	case *perfdata.Comm:
		if rec.Exec {
			s.exec(rec)
		}
		s.Machine.Rename(rec.PID, rec.TID, rec.Name)
		s.changes++
	case *perfdata.Fork:
		s.fork(rec)
	case *perfdata.Exit:
		p := s.Task(rec.PID, rec.TID).JIT
		if s.Machine.Exit(rec.PID, rec.TID) {
			s.JIT.Exit(p, rec.Time)
			delete(s.before, rec.PID)
		}
		s.changes++
	case *perfdata.TimeConv:
		if rec.Mult != 0 && rec.HasZero {
			s.JIT.Ticks = perfdata.Clone(rec).Nanoseconds
		}
	}
}

func (s *State) exec(rec *perfdata.Comm) {
	// Each event that asks for it reports the exec, before any map of the new program.
	t := s.Task(rec.PID, rec.TID)
	if gap := t.Space.Find(0); t.Before != nil && gap.Map == nil && gap.Last == math.MaxUint64 {
		return
	}
	s.before[rec.PID] = t.Space
	s.Machine.Exec(rec.PID)
	s.changes++
	s.Task(rec.PID, rec.TID).JIT.Start(rec.Time)
}

func (s *State) fork(rec *perfdata.Fork) {
	inherits := rec.PID != rec.PPID && !rec.Synthesized
	var parent *jit.Process
	if inherits {
		parent = s.Task(rec.PPID, rec.PTID).JIT
		parent.Advance(rec.Time)
	}
	s.Machine.Fork(rec.PID, rec.TID, rec.PPID, rec.PTID)
	s.changes++
	if rec.PID == rec.PPID {
		return
	}
	delete(s.before, rec.PID)
	if inherits {
		parent.Fork(s.Task(rec.PID, rec.TID).JIT, rec.Time)
	} else {
		s.Machine.Exec(rec.PID) // its own maps follow
	}
}

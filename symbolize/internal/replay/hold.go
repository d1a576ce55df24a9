package replay

import (
	"time"

	"github.com/perfsym/perfsym/internal/records"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/jit"
	"github.com/perfsym/perfsym/symbolize/internal/stream"
)

// A Hold is the last stage before the replay of a live stream. A runtime may run
// a new function while its load is still in a write buffer, so a Hold keeps a
// sample back until the jitdump has caught up with it. To keep time order, every
// record behind the sample waits too.
type Hold struct {
	// Alarm, if set, is the alarm that the reader has for a later stage. The Hold
	// stands in for it while it waits.
	Alarm records.Alarm
	// Patience is how long a record waits, by what is known of the jitdump.
	Patience [jit.Buffered + 1]time.Duration
	// Room bounds the bytes of the records that wait.
	Room int

	src   stream.Source
	data  *perfdata.Reader
	state *State

	queue  []waiting
	size   int
	newest uint64      // the time of the latest record in the queue
	ending map[int]int // by PID, the exits and execs in the queue
	err    error       // what follows the queue

	lag     jit.Lag   // that the first record waits for
	looked  time.Time // when that was found
	hurried time.Time // records from before then do not wait if it is only Unsure

	silentAfter uint64    // the newest time that the reader has told of
	ringAt      time.Time // when Alarm is due; zero if it is to be asked
	rang        bool      // it has rung
}

type waiting struct {
	perfdata.Record
	size  int
	since time.Time
}

// lookInterval is the time between looks at a jitdump that is waited for.
const lookInterval = 20 * time.Millisecond

// NewHold returns the records of src, which come from data. Each must be applied
// to s before the next is asked for.
func (s *State) NewHold(src stream.Source, data *perfdata.Reader) *Hold {
	h := &Hold{Room: 64 << 20, src: src, data: data, state: s, ending: make(map[int]int)}
	h.Patience[jit.Unsure], h.Patience[jit.Buffered] = 2*time.Second, 10*time.Second
	return h
}

// Next implements [stream.Source].
func (h *Hold) Next() (perfdata.Record, error) {
	if len(h.queue) == 0 {
		if h.err != nil {
			return nil, h.err
		}
		rec, err := h.src.Next()
		p := h.needs(rec)
		if p == nil {
			return rec, err
		}
		if t := rec.Header().Time; p.CatchUp(t, t) == jit.CaughtUp {
			return rec, err
		}
		h.ringAt, h.rang = time.Time{}, false
		h.add(rec)
	}
	for h.mustWait() {
		records.SetAlarm(h.data, h)
		rec, err := h.src.Next()
		records.SetAlarm(h.data, h.Alarm)
		switch {
		case err != nil:
			h.err = err
		case !records.IsSilence(rec):
			h.ringAt, h.rang = time.Time{}, false
			h.add(rec)
		case h.rang && h.lag == jit.Unsure:
			// A window is about to end. Mere doubt keeps no sample out of it.
			h.hurried = time.Now()
			h.add(rec)
		case h.rang:
			return rec, nil
		}
	}
	first := h.queue[0]
	h.queue[0] = waiting{}
	h.queue, h.size, h.lag = h.queue[1:], h.size-first.size, jit.CaughtUp
	h.count(first.Record, -1)
	return first.Record, nil
}

// needs returns the process whose JIT code must be known as of rec, or nil.
func (h *Hold) needs(rec perfdata.Record) *jit.Process {
	switch rec := rec.(type) {
	case *perfdata.Sample:
		return h.state.TaskOf(&rec.RecordHeader).JIT
	case *stream.SPESample:
		return h.state.TaskOf(&rec.RecordHeader).JIT
	case *perfdata.Fork:
		if rec.PID != rec.PPID && !rec.Synthesized && !OfGuest(rec) {
			return h.state.Task(rec.PPID, rec.PTID).JIT
		}
	}
	return nil
}

// mustWait reports whether the first record is to wait for more of a jitdump.
func (h *Hold) mustWait() bool {
	first := h.queue[0]
	p := h.needs(first.Record)
	if p == nil {
		return false
	}
	// A process writes out its buffers before it ends.
	last := h.err != nil || h.size >= h.Room || h.ending[p.PID()] > 0
	at, now := first.Header().Time, time.Now()
	if last || h.lag == jit.CaughtUp || now.Sub(h.looked) >= lookInterval {
		h.lag, h.looked = p.CatchUp(at, h.newest), now
	}
	if last && h.lag != jit.CaughtUp {
		p.StopWaiting(at)
	}
	if h.lag == jit.Unsure && first.since.Before(h.hurried) {
		return false
	}
	return !last && now.Sub(first.since) < h.Patience[h.lag]
}

func (h *Hold) add(rec perfdata.Record) {
	w := waiting{size: records.Size(rec), since: time.Now()}
	if s, ok := rec.(*stream.SPESample); ok {
		clone := *s
		clone.Sample = *perfdata.Clone(&s.Sample)
		w.Record = &clone
	} else {
		w.Record = perfdata.Clone(rec)
	}
	h.queue, h.size, h.newest = append(h.queue, w), h.size+w.size, max(h.newest, rec.Header().Time)
	h.count(rec, 1)
}

// count adds n to the ends of the process that rec ends, if any.
func (h *Hold) count(rec perfdata.Record, n int) {
	head := rec.Header()
	comm, _ := rec.(*perfdata.Comm)
	_, exit := rec.(*perfdata.Exit)
	if !OfGuest(rec) && (exit && head.PID == head.TID || comm != nil && comm.Exec) {
		h.ending[head.PID] += n
		if h.ending[head.PID] == 0 {
			delete(h.ending, head.PID)
		}
	}
}

// Set implements [records.Alarm].
func (h *Hold) Set(newest uint64) time.Duration {
	if h.Alarm != nil && (h.ringAt.IsZero() || newest != h.silentAfter) {
		h.ringAt, h.silentAfter = time.Now().Add(h.Alarm.Set(newest)), newest
	}
	return lookInterval
}

// Ring implements [records.Alarm].
func (h *Hold) Ring() uint64 {
	h.rang = h.Alarm != nil && !time.Now().Before(h.ringAt)
	if !h.rang {
		return 1 // releases no record
	}
	h.ringAt = time.Time{}
	return h.Alarm.Ring()
}

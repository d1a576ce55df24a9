package stream

import (
	"errors"

	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/perfdata/armspe"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// speThreads tells which thread an SPE record belongs to.
type speThreads struct {
	running map[int]turn // by CPU, as of the last record noted
	warned  bool
}

// A turn is a thread's time on a CPU.
type turn struct {
	pid, tid int
	since    uint64
}

// note follows the records that put a thread on a CPU or take it off.
func (t *speThreads) note(rec perfdata.Record) {
	h := rec.Header()
	now := turn{h.PID, h.TID, max(1, h.Time)}
	switch rec := rec.(type) {
	case *perfdata.ItraceStart:
		// The only word of a thread that was running when tracing began.
	case *perfdata.Switch:
		if rec.Out {
			now.pid, now.tid = rec.OtherPID, rec.OtherTID
		}
	case *perfdata.Lost:
		now.tid = -1 // a switch may be among the losses
	default:
		return
	}
	if h.CPU >= 0 {
		t.running[h.CPU] = now
	}
}

var errZeroContext = errors.New("the SPE trace has CONTEXT packets that hold 0, because the kernel writes " +
	"a thread's ID there only at a context switch and only with CONFIG_PID_IN_CONTEXTIDR; " +
	"their threads come from the switch records or the trace buffer, or are unknown")

// assign sets the thread of s, whose trace buffer belongs to bufferTID. A PID
// of -1 leaves the process to be found from the thread.
func (t *speThreads) assign(s *SPESample, bufferTID int, warn miss.Warn) {
	op := &s.Op
	if op.Has&armspe.HasContext != 0 && op.Context == 0 && !t.warned {
		t.warned = true
		warn(miss.WarnTrace, "", errZeroContext)
	}
	on, switched := t.running[s.CPU]
	// The last switch says nothing of a record that is late or has no time. The
	// idle thread never runs user code.
	switched = switched && s.Time >= on.since && (on.tid > 0 || on.tid == 0 && op.EL != 0)
	switch context := int(int32(op.Context)); {
	case switched && (context <= 0 || context == on.tid):
		s.PID, s.TID = on.pid, on.tid
	case context > 0:
		s.PID, s.TID = -1, context
	case bufferTID > 0:
		s.PID, s.TID = -1, bufferTID
	default:
		s.PID, s.TID = -1, -1
	}
}

package symbolize

import (
	"errors"
	"strconv"
	"strings"

	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/perfdata/armspe"
)

// SPE describes an operation that Arm's Statistical Profiling Extension sampled.
type SPE struct {
	armspe.Record
	// SourceName is the name of Source on the CPU that ran the operation, as
	// from [armspe.Source.Name]. It is empty if the record has no source.
	SourceName string
}

// An speSample stands for an SPE record among the other records. Of the
// embedded Sample, only the header and Period are set.
type speSample struct {
	perfdata.Sample
	spe SPE
}

// symbolizeSPE makes r.sample from an SPE record, which has no call stack.
func (r *Reader) symbolizeSPE(s *speSample) {
	task := r.task(&s.RecordHeader)
	r.chain = append(r.chain[:0], pc{addr: s.spe.PC, mode: s.Mode})
	r.sample = Sample{Event: s.Event, CPU: s.CPU, Time: s.Time, Period: s.Period, SPE: &s.spe}
	r.setStack(task, r.chain, false)
}

// An speUnit is the profiling unit of one CPU.
type speUnit struct {
	event *perfdata.Event
	midr  uint64
}

// speUnits is what a recording says of its profiling units.
type speUnits struct {
	common speUnit
	byCPU  map[int]speUnit
	traces int // how many to expect; 0 if unknown
}

// parseSPEInfo reads the words of an AUXTRACE_INFO record. What they lack, it
// takes from the header.
//
//	version 1: PMU type, whether traces are per CPU
//	version 2: 2, words in this header, PMU type, CPUs; then for each CPU:
//	           magic, CPU, parameter count, MIDR, PMU type, and more
func parseSPEInfo(words []uint64, info *perfdata.Info) speUnits {
	var u speUnits
	u.common.midr, _ = strconv.ParseUint(strings.TrimSpace(info.CPUID), 0, 64)
	u.common.event = info.Events[0]
	for _, e := range info.Events {
		if strings.HasPrefix(e.Name, "arm_spe") {
			u.common.event = e
			break
		}
	}
	eventOf := func(pmu uint64) *perfdata.Event {
		for _, e := range info.Events {
			if uint64(e.Attr.Type) == pmu {
				return e
			}
		}
		return u.common.event
	}

	switch n := uint64(len(words)); {
	case n == 2:
		if u.common.event = eventOf(words[0]); words[1] != 0 {
			u.traces = info.OnlineCPUs
		}
	case n >= 4:
		u.common.event = eventOf(words[2])
		const cpuAt, midrAt, pmuAt = 1, 3, 4
		header, cpus := words[1], words[3]
		if header > n || cpus == 0 || (n-header)/cpus <= pmuAt {
			break
		}
		u.byCPU, u.traces = make(map[int]speUnit), int(cpus)
		for i := range cpus {
			w := words[header+i*((n-header)/cpus):]
			u.byCPU[int(int32(w[cpuAt]))] = speUnit{eventOf(w[pmuAt]), w[midrAt]}
			if i == 0 && u.common.midr == 0 {
				u.common.midr = w[midrAt]
			}
		}
	}
	return u
}

// of returns the unit of a CPU, which is -1 for the trace of a thread.
func (u *speUnits) of(cpu int) speUnit {
	if unit, ok := u.byCPU[cpu]; ok {
		return unit
	}
	return u.common
}

// speThreads tells which thread an SPE record belongs to.
type speThreads struct {
	running map[int]threadID // by CPU, as of the last record noted
	warned  bool
}

type threadID struct{ pid, tid int }

// note follows the records that put a thread on a CPU or take it off.
func (t *speThreads) note(rec perfdata.Record) {
	h := rec.Header()
	now := threadID{h.PID, h.TID}
	switch rec := rec.(type) {
	case *perfdata.ItraceStart:
		// The only word of a thread that was running when tracing began.
	case *perfdata.Switch:
		if rec.Out {
			now = threadID{rec.OtherPID, rec.OtherTID}
		}
	case *perfdata.Lost:
		now = threadID{-1, -1} // a switch may be among the losses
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
func (t *speThreads) assign(s *speSample, bufferTID int, w *warner) {
	op := &s.spe
	if op.Has&armspe.HasContext != 0 && op.Context == 0 && !t.warned {
		t.warned = true
		w.add(WarnTrace, "", errZeroContext)
	}
	on, switched := t.running[s.CPU]
	// Without its time, a record cannot be placed among the switches. The idle
	// thread never runs user code.
	switched = switched && s.Time != 0 && (on.tid > 0 || on.tid == 0 && op.EL != 0)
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

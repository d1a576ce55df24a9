package stream

import (
	"strconv"
	"strings"

	"github.com/perfsym/perfsym/perfdata"
)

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
		u.common.event = eventOf(words[0])
		if words[1] != 0 {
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

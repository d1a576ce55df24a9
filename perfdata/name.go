package perfdata

import (
	"fmt"
	"strings"
)

var (
	hardwareNames = []string{"cycles", "instructions", "cache-references", "cache-misses", "branches",
		"branch-misses", "bus-cycles", "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles"}
	softwareNames = []string{"cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations",
		"minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy", "bpf-output",
		"cgroup-switches"}
	cacheNames    = []string{"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"}
	cacheAccesses = []string{"loads", "stores", "prefetches"}
	cacheMisses   = []string{"load-misses", "store-misses", "prefetch-misses"}
)

// name returns the event's name, or one made from its attribute.
func (ev *Event) name() string {
	if ev.Name != "" {
		return ev.Name
	}
	return ev.Attr.name()
}

// name spells the event in the syntax of "perf record -e".
func (a *Attr) name() string {
	pick := func(names []string, i uint64, unknown string) string {
		if i < uint64(len(names)) {
			return names[i]
		}
		return unknown
	}
	var name string
	switch config := a.Config; a.Type {
	case EventHardware:
		// On a hybrid CPU the upper half holds the PMU.
		name = pick(hardwareNames, uint64(uint32(config)), "unknown-hardware")
	case EventSoftware:
		name = pick(softwareNames, config, "unknown-software")
	case EventTracepoint:
		return unknownTracepoint
	case EventHWCache:
		ops := cacheAccesses
		if config>>16&0xff != 0 {
			ops = cacheMisses
		}
		name = pick(cacheNames, config&0xff, "unknown-cache") + "-" + pick(ops, config>>8&0xff, "unknown-op")
	case EventRaw:
		name = fmt.Sprintf("raw %#x", config)
	case EventBreakpoint:
		name = fmt.Sprintf("mem:%#x:", a.Config1)
		for i, access := range "rwx" {
			if a.BPType>>i&1 != 0 {
				name += string(access)
			}
		}
	default:
		return fmt.Sprintf("unknown attr type: %d", a.Type)
	}

	var mods string
	if a.Flags&(AttrExcludeKernel|AttrExcludeUser|AttrExcludeHV) != 0 {
		for i, excluded := range []AttrFlags{AttrExcludeKernel, AttrExcludeUser, AttrExcludeHV} {
			if a.Flags&excluded == 0 {
				mods += "kuh"[i : i+1]
			}
		}
	}
	mods += strings.Repeat("p", int(a.PreciseIP))
	// Whether guests count by default depends on the version of perf, so only
	// an event for guests alone says so.
	if a.Flags&(AttrExcludeHost|AttrExcludeGuest) == AttrExcludeHost {
		mods += "G"
	}
	if mods != "" {
		name += ":" + mods
	}
	return name
}

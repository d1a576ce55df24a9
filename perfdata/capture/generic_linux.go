package capture

import (
	"strconv"
	"strings"

	"github.com/perfsym/perfsym/perfdata"
)

// perf's names for the generic events, by config.
var (
	hardwareNames = [][]string{
		{"cycles", "cpu-cycles"}, {"instructions"}, {"cache-references"}, {"cache-misses"},
		{"branches", "branch-instructions"}, {"branch-misses"}, {"bus-cycles"},
		{"stalled-cycles-frontend", "idle-cycles-frontend"}, {"stalled-cycles-backend", "idle-cycles-backend"},
		{"ref-cycles"},
	}
	softwareNames = [][]string{
		{"cpu-clock"}, {"task-clock"}, {"page-faults", "faults"}, {"context-switches", "cs"},
		{"cpu-migrations", "migrations"}, {"minor-faults"}, {"major-faults"}, {"alignment-faults"},
		{"emulation-faults"}, {"dummy"}, {"bpf-output"}, {"cgroup-switches"},
	}
	cacheNames = []string{"l1-dcache", "l1-icache", "llc", "dtlb", "itlb", "branch", "node"}
	cacheOps   = [][2]string{{"loads", "load-misses"}, {"stores", "store-misses"}, {"prefetches", "prefetch-misses"}}
)

// setGeneric reports whether name is an event that needs no sysfs, and if so
// makes e that event.
func (e *event) setGeneric(name string) bool {
	name = strings.ToLower(name)
	for pmu, table := range [][][]string{perfdata.EventHardware: hardwareNames, perfdata.EventSoftware: softwareNames} {
		for config, names := range table {
			if name == names[0] || name == names[len(names)-1] {
				e.pmu, e.config[0] = perfdata.EventType(pmu), uint64(config)
				return true
			}
		}
	}
	for cache, prefix := range cacheNames {
		for op, results := range cacheOps {
			for result, suffix := range results {
				if name == prefix+"-"+suffix {
					e.pmu, e.config[0] = perfdata.EventHWCache, uint64(cache|op<<8|result<<16)
					return true
				}
			}
		}
	}
	if hex, ok := strings.CutPrefix(name, "r"); ok {
		if config, err := strconv.ParseUint(strings.TrimPrefix(hex, "0x"), 16, 64); err == nil {
			e.pmu, e.config[0] = perfdata.EventRaw, config
			return true
		}
	}
	return false
}

// setGenericOn is like setGeneric for a name among the terms of a PMU.
func (e *event) setGenericOn(p *pmu, name string) bool {
	var g event
	if p == nil || p.hasField(name) || !g.setGeneric(name) {
		return false
	}
	if software := g.pmu == perfdata.EventSoftware; software && p.number != g.pmu || !software && !p.core {
		return false
	}
	e.pmu, e.config[0] = g.pmu, g.config[0]
	if p.core && (g.pmu == perfdata.EventRaw || len(hybridCores(p.root)) > 1) {
		e.bindTo(p)
	}
	return true
}

// bindTo makes a generic event that of one kind of core.
func (e *event) bindTo(p *pmu) {
	if e.pmu == perfdata.EventRaw {
		e.pmu = p.number
	} else {
		e.config[0] |= uint64(p.number) << 32 // PERF_PMU_TYPE_SHIFT
	}
}

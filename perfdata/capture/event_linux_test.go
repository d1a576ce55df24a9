package capture

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/perfdata"
)

func (m *model) addPMU(name, number string, files ...string) *model {
	m.files(pmuDir+"/"+name+"/type", number+"\n")
	for pair := range slices.Chunk(files, 2) {
		m.files(pmuDir+"/"+name+"/"+pair[0], pair[1]+"\n")
	}
	return m
}

func amdMachine() *model {
	return newModel().
		addPMU("cpu", "4", "format/event", "config:0-7,32-35", "format/umask", "config:8-15", "format/inv", "config:23",
			"format/ldlat", "config1:0-15", "format/wide", "config3:0-63",
			"events/mem-loads", "event=0xcd,umask=0x1,ldlat=3", "events/by-mask", "event=1,umask=?").
		addPMU("l3", "11", "cpumask", "0,2", "format/event", "config:0-7", "events/lookups", "event=4").
		addPMU("arm_spe_0", "8").
		addPMU("software", "1")
}

// The numbers are those of linux/perf_event.h.
func TestParseEvents(t *testing.T) {
	for text, want := range map[string]event{
		"cpu-cycles":                      {},
		"ref-cycles:ukh":                  {config: [3]uint64{9}, user: true, kernel: true, hypervisor: true},
		"cs:GHID":                         {pmu: 1, config: [3]uint64{3}, guest: true, host: true, noIdle: true, pinned: true},
		"branch-misses:pp":                {config: [3]uint64{5}, precise: 2},
		"L1-dcache-load-misses":           {pmu: 3, config: [3]uint64{0x10000}},
		"dTLB-stores":                     {pmu: 3, config: [3]uint64{0x103}},
		"r1a8:u":                          {pmu: 4, config: [3]uint64{0x1a8}, user: true},
		"task-clock/freq=99/k":            {pmu: 1, config: [3]uint64{1}, frequency: 99, kernel: true},
		"cpu/event=0x28f,umask=3,inv/P":   {pmu: 4, config: [3]uint64{0x2_0080_038f}, precise: 3, bestPrecise: true},
		"cpu/ldlat=030,mem-loads/":        {pmu: 4, config: [3]uint64{0x1cd, 30}},
		"cpu/by-mask,umask=2/":            {pmu: 4, config: [3]uint64{0x201}},
		"mem-loads:p":                     {pmu: 4, config: [3]uint64{0x1cd, 3}, precise: 1},
		"software/task-clock,freq=99/u":   {pmu: 1, config: [3]uint64{1}, frequency: 99, user: true},
		"lookups":                         {pmu: 11, config: [3]uint64{4}, cpus: []int{0, 2}},
		"cpu/config2=7,period=9,name=hi/": {name: "hi", pmu: 4, config: [3]uint64{2: 7}, period: 9},
	} {
		if want.name == "" {
			want.name = text
		}
		got, err := parseEvents(amdMachine(), text+", dummy")
		dummy := event{name: "dummy", pmu: 1, config: [3]uint64{9}}
		if diff := cmp.Diff([]event{want, dummy}, got, cmp.AllowUnexported(event{})); err != nil || diff != "" {
			t.Errorf("%s: error %v, diff (-want +got):\n%s", text, err, diff)
		}
	}
}

func TestBadEventIsExplained(t *testing.T) {
	for text, want := range map[string]string{
		"cylces":                          `no event or PMU is named "cylces"`,
		"software/cycles/":                `no event or term "cycles"`,
		"cpu/cpu-clock/":                  `no event or term "cpu-clock"`,
		"cycles/call-graph=fp/":           "the same kind of stack",
		"cycles,":                         `no event or PMU is named ""`,
		"cycles:pppp":                     "highest precision",
		"sched:sched_switch":              "tracefs, which is not mounted",
		"{cycles,branches":                "one pair of braces",
		"{a,{b}}":                         "one pair of braces",
		"{}":                              `no event or PMU is named ""`,
		"cycles:x":                        "not made of the modifiers",
		"cylces:u":                        `no event or PMU is named "cylces"`,
		"mem:0x1000/8":                    "breakpoints",
		"l3/cycles/":                      `PMU l3 has no event or term "cycles"`,
		"br_inst_retired.near_taken:uppp": "perf list --details",
		"cpu/event=1":                     "two slashes",
		"cpu/event=0x1000/":               "event=0x1000 does not fit in the term's 12 bits",
		"cpu/event=x/":                    "not a number",
		"cpu/evnt=1/":                     `PMU cpu has no event or term "evnt"`,
		"cpu/wide=1/":                     `unsupported format "config3:0-63"`,
		"cpu/by-mask/":                    "needs a value for umask",
		"cycles/umask=1/":                 `unknown term "umask"`,
		"arm_spe_0//":                     "hardware trace",
	} {
		if _, err := parseEvents(amdMachine(), text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestHybridCPUHasAnEventForEachKindOfCore(t *testing.T) {
	m := newModel().addPMU("cpu_core", "4", "cpus", "0-1").addPMU("cpu_atom", "10", "cpus", "2-3")
	s, r := m.record(t, Options{Events: []string{"instructions:u"}})
	var configs [4]uint64
	var trackers [4]int
	for _, e := range m.active() {
		if e.attr.Type == perfdata.EventHardware {
			configs[e.cpu] += e.attr.Config
		}
		if e.attr.Flags&perfdata.AttrMmap != 0 {
			trackers[e.cpu]++
		}
	}
	if want := [4]uint64{4<<32 | 1, 4<<32 | 1, 10<<32 | 1, 10<<32 | 1}; configs != want || trackers != [4]int{1, 1, 1, 1} {
		t.Errorf("the CPUs have configs %#x, want %#x, and %v events that report mappings", configs, want, trackers)
	}
	rest(t, s, r)
	var names []string
	for _, e := range r.Info().Events {
		names = append(names, e.Name)
	}
	if want := []string{"cpu_core/instructions/u", "cpu_atom/instructions/u", "dummy:u"}; !slices.Equal(names, want) {
		t.Errorf("got events %q, want %q", names, want)
	}
}

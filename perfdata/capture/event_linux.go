package capture

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/perfsym/perfsym/perfdata"
)

// An event is one thing to sample, as the user asked for it.
type event struct {
	name   string
	pmu    perfdata.EventType
	config [3]uint64 // config, config1 and config2
	cpus   []int     // the only CPUs that its PMU serves; nil for all

	period, frequency uint64 // override the Options
	tracks            bool   // it also reports mappings, names, forks and exits

	// The modifiers. With none of a group, the event counts all of it, except
	// that guests are left out.
	user, kernel, hypervisor bool
	host, guest              bool
	noIdle, pinned           bool
	precise                  int
	bestPrecise              bool // any precision will do, the more the better
}

const (
	configCycles = 0 // PERF_COUNT_HW_CPU_CYCLES
	maxPrecise   = 3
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

// parseEvents parses lists of events in perf's syntax. It looks PMUs up in
// root, the machine's file system.
func parseEvents(root fs.FS, lists []string) ([]event, error) {
	var events []event
	for _, list := range lists {
		for _, text := range splitEvents(list) {
			e, err := parseEvent(root, strings.TrimSpace(text))
			if err != nil {
				return nil, fmt.Errorf("capture: event %q: %w", text, err)
			}
			events = append(events, e...)
		}
	}
	return events, nil
}

// splitEvents cuts a list at the commas that are not between a PMU's slashes.
func splitEvents(list string) []string {
	var texts []string
	start, inTerms := 0, false
	for i, c := range list {
		switch {
		case c == '/':
			inTerms = !inTerms
		case c == ',' && !inTerms:
			texts, start = append(texts, list[start:i]), i+1
		}
	}
	return append(texts, list[start:])
}

// parseEvent parses NAME[:MODIFIERS], NAME/TERMS/[MODIFIERS] or
// PMU/TERMS/[MODIFIERS]. A name gives one event for each PMU that has it.
func parseEvent(root fs.FS, text string) ([]event, error) {
	if strings.ContainsAny(text, "{}") {
		return nil, errors.New("groups are not supported; list the events without braces")
	}
	name, modifiers, _ := strings.Cut(text, ":")
	var terms string
	if parts := strings.Split(text, "/"); len(parts) == 3 {
		name, terms, modifiers = parts[0], parts[1], strings.TrimPrefix(parts[2], ":")
	} else if len(parts) > 1 {
		return nil, errors.New("want two slashes, as in cpu/event=0x3c/u")
	}

	base := event{name: text}
	if err := base.setModifiers(modifiers); err != nil {
		return nil, err
	}
	// onPMU makes the event for a PMU that the text does not name.
	onPMU := func(p *pmu, shared bool) event {
		e := base
		e.cpus = p.cpus
		if shared {
			e.name = fmt.Sprintf("%s/%s/%s", p.name, name, modifiers)
		}
		return e
	}

	if base.setGeneric(name) {
		if err := base.setTerms(nil, terms); err != nil {
			return nil, err
		}
		cores := hybridCores(root)
		if base.pmu == perfdata.EventSoftware || len(cores) < 2 {
			return []event{base}, nil
		}
		var events []event
		for _, p := range cores {
			e := onPMU(p, true)
			if e.pmu == perfdata.EventRaw {
				e.pmu = p.number
			} else {
				e.config[0] |= uint64(p.number) << 32 // PERF_PMU_TYPE_SHIFT
			}
			events = append(events, e)
		}
		return events, nil
	}

	var pmus []*pmu
	if p, err := loadPMU(root, name); err == nil && strings.Contains(text, "/") {
		pmus = []*pmu{p}
	} else {
		pmus, terms = pmusWithEvent(root, name), name+","+terms
	}
	if len(pmus) == 0 {
		return nil, fmt.Errorf("no event or PMU is named %q; those of this machine are in /%s", name, pmuDir)
	}
	var events []event
	for _, p := range pmus {
		if p.writesTrace() {
			return nil, fmt.Errorf("%s writes a hardware trace, not samples; use perf record for it", p.name)
		}
		e := onPMU(p, len(pmus) > 1)
		e.pmu = p.number
		if err := e.setTerms(p, terms); err != nil {
			return nil, err
		}
		events = append(events, e)
	}
	return events, nil
}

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

func (e *event) setModifiers(modifiers string) error {
	flags := map[rune]*bool{
		'u': &e.user, 'k': &e.kernel, 'h': &e.hypervisor, 'H': &e.host, 'G': &e.guest,
		'I': &e.noIdle, 'D': &e.pinned, 'P': &e.bestPrecise,
	}
	for _, c := range modifiers {
		switch flag := flags[c]; {
		case flag != nil:
			*flag = true
		case c != 'p':
			return fmt.Errorf("%q is not made of the modifiers u, k, h, H, G, I, D, p and P; for a tracepoint, use perf record", modifiers)
		case e.precise == maxPrecise:
			return errors.New("the highest precision is ppp")
		default:
			e.precise++
		}
	}
	if e.bestPrecise {
		e.precise = maxPrecise
	}
	return nil
}

// setTerms applies a list such as "event=0x3c,inv,period=1000". For a generic
// event p is nil.
func (e *event) setTerms(p *pmu, terms string) error {
	// An event's name stands for its terms. They go first, so that the user's
	// own override them.
	var named, own []string
	for term := range strings.SplitSeq(terms, ",") {
		term = strings.TrimSpace(term)
		if expansion, ok := p.event(term); ok {
			named = append(named, strings.Split(expansion, ",")...)
		} else if term != "" {
			own = append(own, term)
		}
	}
	for _, term := range named {
		// A question mark asks the user for the value.
		if key, open := strings.CutSuffix(term, "=?"); !open {
			if err := e.setTerm(p, term); err != nil {
				return err
			}
		} else if !strings.Contains(","+terms, ","+key+"=") {
			return fmt.Errorf("the event needs a value for %s", key)
		}
	}
	for _, term := range own {
		if err := e.setTerm(p, term); err != nil {
			return err
		}
	}
	return nil
}

func (e *event) setTerm(p *pmu, term string) error {
	key, text, hasValue := strings.Cut(term, "=")
	if key == "name" {
		e.name = strings.Trim(text, `'"`)
		return nil
	}
	value := uint64(1)
	if hasValue {
		var err error
		if value, err = parseNumber(text); err != nil {
			return fmt.Errorf("the value of %s is %q, not a number", key, text)
		}
	}
	switch word, isWord := configWords[key]; {
	case key == "period":
		e.period, e.frequency = value, 0
	case key == "freq":
		e.period, e.frequency = 0, value
	case p == nil:
		return fmt.Errorf("unknown term %q; a generic event takes period, freq and name", key)
	case isWord:
		e.config[word] = value
	default:
		return p.setField(&e.config, key, value)
	}
	return nil
}

// parseNumber reads decimal, or hexadecimal after "0x". There is no octal.
func parseNumber(text string) (uint64, error) {
	if hex, ok := strings.CutPrefix(strings.ToLower(text), "0x"); ok {
		return strconv.ParseUint(hex, 16, 64)
	}
	return strconv.ParseUint(text, 10, 64)
}

func (e *event) isCycles() bool {
	return e.pmu == perfdata.EventHardware && uint32(e.config[0]) == configCycles
}

// asCPUClock returns the timer that stands in for cycles.
func (e event) asCPUClock() event {
	e.name, e.pmu, e.config = "cpu-clock", perfdata.EventSoftware, [3]uint64{perfdata.SoftwareCPUClock}
	e.precise, e.bestPrecise, e.pinned = 0, false, false
	switch {
	case e.user && !e.kernel:
		e.name += ":u"
	case e.kernel && !e.user:
		e.name += ":k"
	}
	return e
}

// asUserOnly returns e, which counts at any level, for user code alone.
func (e event) asUserOnly() event {
	if !strings.ContainsAny(e.name, ":/") {
		e.name += ":"
	}
	e.name += "u"
	e.user = true
	return e
}

// anyLevel reports whether the user left the privilege levels open.
func (e *event) anyLevel() bool { return !e.user && !e.kernel && !e.hypervisor }

// serves reports whether e can be opened on cpu.
func (e *event) serves(cpu int) bool { return e.cpus == nil || slices.Contains(e.cpus, cpu) }

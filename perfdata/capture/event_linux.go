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

	tracepoint string // its directory in tracefs
	filter     string

	period, frequency uint64 // override the Options
	branches          bool   // its samples have those of the Options

	group      *group // or nil
	member     bool   // of the group, and not its leader
	countsOnly bool   // its leader's samples carry its count

	tracks     bool // it also reports mappings, names, forks and exits
	switches   bool // it also reports context switches
	background bool // it is on from the start in all threads, whichever are sampled
	atSwitch   bool // it is there for the stacks of Options.OffCPU

	// The modifiers. With none of a group, the event counts all of it, except
	// that guests are left out.
	user, kernel, hypervisor bool
	host, guest              bool
	noIdle, pinned           bool
	reads                    bool // its samples carry its count, and those of its group
	precise                  int
	bestPrecise              bool // any precision will do, the more the better
}

const (
	configCycles         = 0  // PERF_COUNT_HW_CPU_CYCLES
	configSwitches       = 3  // PERF_COUNT_SW_CONTEXT_SWITCHES
	configMigrations     = 4  // PERF_COUNT_SW_CPU_MIGRATIONS
	configCgroupSwitches = 11 // PERF_COUNT_SW_CGROUP_SWITCHES
	maxPrecise           = 3
)

// modifierLetters are those that may follow an event or a group.
const modifierLetters = "ukhHGIDpPS"

// parseEvent parses NAME[:MODIFIERS], NAME/TERMS/[MODIFIERS] or
// PMU/TERMS/[MODIFIERS], given the modifiers of its group. A name gives one event
// for each PMU that has it. That of a tracepoint is SYSTEM:EVENT, with globs.
func parseEvent(root fs.FS, text, ofGroup string) ([]event, error) {
	name, terms, modifiers := text, "", ""
	switch parts := strings.Split(text, "/"); {
	case strings.HasPrefix(text, "mem:"):
		return nil, errors.New("breakpoints are not supported; use perf record for them")
	case len(parts) == 3:
		name, terms, modifiers = parts[0], parts[1], strings.TrimPrefix(parts[2], ":")
	case len(parts) > 1:
		return nil, errors.New("want two slashes, as in cpu/event=0x3c/u")
	}
	name, rest, _ := strings.Cut(name, ":")
	var tracepoint string
	if e := new(event); strings.Trim(rest, modifierLetters) != "" && (!e.setGeneric(name) || e.pmu == perfdata.EventRaw) {
		tracepoint, rest, _ = strings.Cut(rest, ":")
	}
	modifiers = rest + modifiers

	base := event{name: text}
	if err := base.setModifiers(modifiers + ofGroup); err != nil {
		return nil, err
	}
	if tracepoint != "" {
		if err := base.setTerms(nil, terms); err != nil {
			return nil, err
		}
		return base.tracepoints(root, name, tracepoint)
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
			e.bindTo(p)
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
	if len(pmus) == 0 && strings.Contains(name, ".") {
		return nil, errors.New("the vendors' names are only in perf's tables; give the terms that perf list --details shows, as in cpu/event=0xc4,umask=0x20/")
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

func (e *event) setModifiers(modifiers string) error {
	flags := map[rune]*bool{
		'u': &e.user, 'k': &e.kernel, 'h': &e.hypervisor, 'H': &e.host, 'G': &e.guest,
		'I': &e.noIdle, 'D': &e.pinned, 'P': &e.bestPrecise, 'S': &e.reads,
	}
	for _, c := range modifiers {
		switch flag := flags[c]; {
		case flag != nil:
			*flag = true
		case c != 'p':
			return fmt.Errorf("%q is not made of the modifiers u, k, h, H, G, I, D, p, P and S", modifiers)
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
		} else if term != "" && !e.setGenericOn(p, term) {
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
	if key == "call-graph" || key == "stack-size" {
		return fmt.Errorf("the term %s is not supported; all events take the same kind of stack", key)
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
		return fmt.Errorf("unknown term %q; a generic event or a tracepoint takes period, freq and name", key)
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
	if colons := strings.Count(e.name, ":"); !strings.Contains(e.name, "/") && (colons == 0 || colons == 1 && e.tracepoint != "") {
		e.name += ":"
	}
	e.name += "u"
	e.user = true
	return e
}

// onlyInKernel reports whether e never happens in user code.
func (e *event) onlyInKernel() bool {
	return e.pmu == perfdata.EventSoftware && slices.Contains([]uint64{configSwitches, configMigrations, configCgroupSwitches}, e.config[0])
}

// anyLevel reports whether the user left the privilege levels open.
func (e *event) anyLevel() bool { return !e.user && !e.kernel && !e.hypervisor }

// serves reports whether e can be opened on cpu.
func (e *event) serves(cpu int) bool { return e.cpus == nil || slices.Contains(e.cpus, cpu) }

// Package scriptfields reads the lists that "perf script -F" takes, which choose
// the fields of each sample's line.
package scriptfields

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/perfsym/perfsym/perfdata"
)

// A Set is a set of fields.
type Set uint32

// The fields, in the order of [names].
const (
	Comm Set = 1 << iota
	PID
	TID
	CPU
	Time
	Period
	Event
	Trace
	Addr
	IP
	Sym
	SymOff
	DSO
	SrcLine
	BrStack
	BrStackSym

	// Code is what a frame shows by default.
	Code = IP | Sym | SymOff | DSO
)

var names = []string{
	"comm", "pid", "tid", "cpu", "time", "period", "event", "trace", "addr",
	"ip", "sym", "symoff", "dso", "srcline", "brstack", "brstacksym",
}

// Has reports whether s has any of the given fields.
func (s Set) Has(fields Set) bool { return s&fields != 0 }

// The classes of events, each of which has its own fields.
const (
	hardware = iota
	software
	tracepoint
	raw
	breakpoint
	synthesized // by perf's decoders of instruction traces, so never here
	other
	classes
)

var prefixes = []string{hardware: "hw", software: "sw", tracepoint: "trace", raw: "raw", breakpoint: "break", synthesized: "synth"}

func classOf(t perfdata.EventType) int {
	switch t {
	case perfdata.EventHardware:
		return hardware
	case perfdata.EventSoftware:
		return software
	case perfdata.EventTracepoint:
		return tracepoint
	case perfdata.EventRaw:
		return raw
	case perfdata.EventBreakpoint:
		return breakpoint
	}
	return other
}

// A Choice is the outcome of some lists. The zero Choice leaves the defaults.
type Choice [classes]change

// A change is what the lists did to the defaults of one class.
type change struct {
	made           bool
	added, removed Set
}

// Parse returns what the lists choose, each changing the outcome of those before it.
func Parse(lists []string) (Choice, error) {
	var c Choice
	for _, list := range lists {
		if err := c.add(list); err != nil {
			return c, fmt.Errorf("fields %q: %w", list, err)
		}
	}
	return c, nil
}

func (c *Choice) add(list string) error {
	changes := c[:]
	if prefix, rest, ok := strings.Cut(list, ":"); ok {
		i := slices.Index(prefixes, prefix)
		if i < 0 {
			return fmt.Errorf("the types of event are %s", strings.Join(prefixes, ", "))
		}
		changes, list = c[i:i+1], rest
	} else if strings.Trim(list, ",") == "" {
		return errors.New("the list is empty")
	}
	next, err := parseList(list)
	for i := range changes {
		ch := &changes[i]
		ch.made, ch.added, ch.removed = true, ch.added&^next.removed|next.added, ch.removed|next.removed
	}
	return err
}

// parseList reads a list without a prefix. One without signs removes all other fields.
func parseList(list string) (ch change, err error) {
	items := strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
	signs := 0
	for _, item := range items {
		name := item
		if item[0] == '+' || item[0] == '-' {
			name = item[1:]
			signs++
		}
		i := slices.Index(names, name)
		switch {
		case i >= 0 && item[0] == '-':
			ch.added, ch.removed = ch.added&^(1<<i), ch.removed|1<<i
		case i >= 0:
			ch.added |= 1 << i
		case item[0] == '-' && slices.Contains(perfOnly, name): // it is never printed
		case slices.Contains(perfOnly, name):
			return ch, fmt.Errorf("perf's field %s is not supported; the JSON lines have weights, data sources and control groups, and a dump has the rest of each record", name)
		default:
			return ch, fmt.Errorf("there is no field %q; the fields are %s", name, strings.Join(names, ", "))
		}
	}
	switch signs {
	case 0:
		ch.removed = ^Set(0)
	case len(items):
	default:
		return ch, errors.New("give either each field a + or a -, or none")
	}
	return ch, nil
}

// perfOnly lists the other fields of perf 7.3.
var perfOnly = strings.Fields(`bpf-output brcntr brstackdisasm brstackinsn brstackinsnlen brstackoff callindent cgroup
	code_page_size data_page_size data_src disasm dsoff flags ins_lat insn insnlen ipc iregs machine_pid metric misc
	phys_addr retire_lat srccode synth tod uregs vcpu weight`)

// Of returns the fields of an event. stacks says that tracepoints have call
// chains to show; as in perf, any list for them takes that default away.
func (c *Choice) Of(e *perfdata.Event, stacks bool) Set {
	ch := c[classOf(e.Attr.Type)]
	s := Comm | TID | CPU | Time | Event | Trace
	switch {
	case e.Format == nil:
		s |= Period | Code
	case stacks && !ch.made:
		s |= Code
	}
	return s&^ch.removed | ch.added
}

// Named returns the fields that the lists ask for by name, for an event.
func (c *Choice) Named(e *perfdata.Event) Set { return c[classOf(e.Attr.Type)].added }

// Possible returns the fields that some event may have.
func (c *Choice) Possible() (s Set) {
	for _, ch := range c {
		s |= (Comm|TID|CPU|Time|Period|Event|Trace|Code)&^ch.removed | ch.added
	}
	return s
}

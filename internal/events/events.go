// Package events says what people mean by "an event": one thing that was
// counted, however many perf events it took to count it.
package events

import (
	"slices"
	"strings"

	"github.com/perfsym/perfsym/perfdata"
)

// IsDummy reports whether e counts nothing and only carries other records.
func IsDummy(e *perfdata.Event) bool {
	return e.Attr.Type == perfdata.EventSoftware && e.Attr.Config == perfdata.SoftwareDummy
}

// IsClock reports whether e samples a running thread by the clock.
func IsClock(e *perfdata.Event) bool {
	return e.Attr.Type == perfdata.EventSoftware &&
		(e.Attr.Config == perfdata.SoftwareCPUClock || e.Attr.Config == perfdata.SoftwareTaskClock)
}

// corePMUs start the names of PMUs that serve one core type of a hybrid CPU.
var corePMUs = [...]string{"cpu_", "armv7_", "armv8_", "armv9_", "apple_"}

// Name returns the name that e shares with its twins on other core types:
// "cycles:P" for both "cpu_core/cycles/P" and "cpu_atom/cycles/P". Any other
// event keeps its name, and so does a raw code, whose meaning depends on the
// core type.
func Name(e *perfdata.Event) string {
	pmu, rest, _ := strings.Cut(e.Name, "/")
	terms, modifiers, ok := strings.Cut(rest, "/")
	name, _, _ := strings.Cut(terms, ",")
	isCore := slices.ContainsFunc(corePMUs[:], func(p string) bool { return strings.HasPrefix(pmu, p) })
	if !ok || !isCore || name == "" || strings.Contains(name, "=") || isRawCode(name) {
		return e.Name
	}
	modifiers = strings.TrimPrefix(modifiers, ":")
	if modifiers != "" {
		return terms + ":" + modifiers
	}
	return terms
}

// isRawCode reports whether name is like "r1a8".
func isRawCode(name string) bool {
	code, ok := strings.CutPrefix(name, "r")
	return ok && code != "" && strings.Trim(code, "0123456789abcdefx") == ""
}

// Matches reports whether a user who types name means e. The name may lack the
// core type, the terms and the modifiers: "cycles" matches
// "cpu_core/cycles:ppp/" and "cycles/period=1000/u".
func Matches(e *perfdata.Event, name string) bool {
	short := Name(e)
	if name == e.Name || name == short {
		return true
	}
	if i := strings.LastIndexByte(short, ':'); i >= 0 && strings.Trim(short[i+1:], "ukhpPGHSDIWebR") == "" {
		short = short[:i]
	}
	if i := strings.IndexAny(short, "/,"); i >= 0 && name == short[:i] {
		return true
	}
	return name == short
}

// Alike reports whether two recordings' events count the same thing, however
// they were spelled and however precisely they were sampled.
func Alike(a, b *perfdata.Event) bool {
	const scope = perfdata.AttrExcludeUser | perfdata.AttrExcludeKernel
	x, y := &a.Attr, &b.Attr
	switch {
	case x.Type != y.Type || x.Flags&scope != y.Flags&scope:
		return false
	case IsClock(a):
		return IsClock(b)
	}
	// The numbers of other types differ between machines. Above a generic
	// hardware event's number is the type of the core.
	generic := x.Type == perfdata.EventHardware || x.Type == perfdata.EventHWCache || x.Type == perfdata.EventSoftware && !isWritten(a)
	return generic && uint32(x.Config) == uint32(y.Config)
}

// A Table numbers events from 0 in the order they are met, giving twins one
// number. The zero Table is empty.
type Table struct {
	Apart bool              // give twins numbers of their own
	First []*perfdata.Event // the first event met with each number

	last       *perfdata.Event
	lastNumber int
	byPointer  map[*perfdata.Event]int
	byName     map[string]int
}

// Name returns the name by which t tells events apart.
func (t *Table) Name(e *perfdata.Event) string {
	if t.Apart {
		return e.Name
	}
	return Name(e)
}

// Number returns the number of e.
func (t *Table) Number(e *perfdata.Event) int {
	if e != t.last {
		t.last, t.lastNumber = e, t.lookUp(e)
	}
	return t.lastNumber
}

func (t *Table) lookUp(e *perfdata.Event) int {
	n, ok := t.byPointer[e]
	if ok {
		return n
	}
	if t.byName == nil {
		t.byPointer, t.byName = make(map[*perfdata.Event]int), make(map[string]int)
	}
	name := t.Name(e)
	if n, ok = t.byName[name]; !ok {
		n = len(t.First)
		t.First = append(t.First, e)
		t.byName[name] = n
	}
	t.byPointer[e] = n
	return n
}

// Order returns the table's numbers in the order in which the recording lists
// its events, with dummy events last. The first is thus the default event.
func (t *Table) Order(info *perfdata.Info) []int {
	var counting, dummies []int
	seen := make([]bool, len(t.First))
	for _, e := range slices.Concat(info.Events, t.First) {
		n, ok := t.byName[t.Name(e)]
		if !ok || seen[n] {
			continue
		}
		seen[n] = true
		if IsDummy(e) {
			dummies = append(dummies, n)
		} else {
			counting = append(counting, n)
		}
	}
	return append(counting, dummies...)
}

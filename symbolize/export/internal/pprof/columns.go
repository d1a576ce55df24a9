package pprof

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/perfsym/perfsym/internal/events"
)

// A layout says which sample types a profile has, and which of them take the
// weights of each event.
type layout struct {
	columns []column
	main    int     // the number of the default event, or -1
	places  []place // by the number of an event
	zeros   []byte  // one for each column
}

// A column is a sample type.
type column struct {
	name, unit string
	event      int  // a number of Profile.events, or others
	period     bool // it sums periods
}

// others stands for all events that have no columns of their own.
const others = -2

// A place is the run of columns that takes an event. It is empty if the profile
// leaves the event out.
type place struct{ start, end int }

// Every sample has a value in every column, so the size of a profile is the
// product of the two, and pprof keeps 8 bytes for each. Past both of these
// limits, the remaining events share two columns.
const (
	maxEvents = 64
	maxValues = 1 << 25
)

// defaultEvent picks from the events that have samples, given in order.
func (p *Profile) defaultEvent(order []int) int {
	if p.opts.PerfToProfile {
		for _, n := range slices.Backward(order) {
			if !events.IsDummy(p.events.First[n]) {
				return n
			}
		}
	}
	return order[0]
}

// layout lays out the samples that have been gathered.
func (p *Profile) layout() *layout {
	sampled := p.events.Order(p.info)
	for _, e := range p.info.Events {
		if !events.IsDummy(e) || p.opts.PerfToProfile {
			p.events.Number(e)
		}
	}
	all := p.events.Order(p.info)
	l := &layout{main: -1, places: make([]place, len(all))}
	switch {
	case len(sampled) > 0:
		l.main = p.defaultEvent(sampled)
	case len(all) > 0:
		l.main = p.defaultEvent(all)
	default:
		return l
	}
	if p.opts.PGO {
		l.columns = []column{{name: "samples", unit: "count", event: l.main}}
		if events.IsClock(p.events.First[l.main]) {
			l.columns = append(l.columns, column{name: "cpu", unit: "nanoseconds", event: l.main, period: true})
		}
		l.places[l.main] = place{0, len(l.columns)}
		return l
	}

	var rest []int
	if room := max(maxEvents, maxValues/2/max(p.samples.Len(), 1)); len(all) > room && !p.opts.PerfToProfile {
		n := min(room, len(sampled))
		all, rest = sampled[:n], sampled[n:]
	}
	for _, n := range all {
		e := p.events.First[n]
		unit := "count"
		if events.IsTime(e) && !p.opts.PerfToProfile {
			unit = "nanoseconds"
		}
		l.places[n] = l.addColumns(p.events.Name(e), unit, n)
	}
	if len(rest) > 0 {
		p.opts.Warn(fmt.Errorf("pprof could not load sample types for so many events; the last %d share other_sample and other_event, "+
			"and have the label event", len(rest)))
		shared := l.addColumns("other", "count", others)
		for _, n := range rest {
			l.places[n] = shared
		}
	}
	return l
}

func (l *layout) addColumns(name, unit string, event int) place {
	l.columns = append(l.columns,
		column{name: name + "_sample", unit: "count", event: event},
		column{name: name + "_event", unit: unit, event: event, period: true})
	return place{len(l.columns) - 2, len(l.columns)}
}

// appendValues appends the field of a sample that holds its values.
func (l *layout) appendValues(b []byte, at place, w *weight, sums []int64) []byte {
	if l.zeros == nil {
		l.zeros = make([]byte, len(l.columns))
	}
	own := make([]byte, 0, 2*binary.MaxVarintLen64)
	for _, c := range l.columns[at.start:at.end] {
		v := w.count
		if c.period {
			v = min(w.period, math.MaxInt64)
		}
		own = binary.AppendUvarint(own, v)
	}
	var callers []byte
	for _, v := range sums {
		callers = binary.AppendUvarint(callers, uint64(v))
	}
	return appendBytes(b, sampleValues, l.zeros[:at.start], own, l.zeros[at.end:], callers)
}

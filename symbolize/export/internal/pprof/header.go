package pprof

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/perfsym/perfsym/internal/events"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/export/internal/buffer"
)

// A column is a sample type.
type column struct {
	name, unit string
	event      int  // a number of Profile.events
	period     bool // it sums periods
}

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

// columns returns the sample types, and the number of the default event or -1.
func (p *Profile) columns() (columns []column, main int) {
	sampled := p.events.Order(p.info)
	for _, e := range p.info.Events {
		if !events.IsDummy(e) || p.opts.PerfToProfile {
			p.events.Number(e)
		}
	}
	all := p.events.Order(p.info)
	switch {
	case len(sampled) > 0:
		main = p.defaultEvent(sampled)
	case len(all) > 0:
		main = p.defaultEvent(all)
	default:
		return nil, -1
	}
	if p.opts.PGO {
		columns = []column{{name: "samples", unit: "count", event: main}}
		if events.IsClock(p.events.First[main]) {
			columns = append(columns, column{name: "cpu", unit: "nanoseconds", event: main, period: true})
		}
		return columns, main
	}
	for _, n := range all {
		e := p.events.First[n]
		name, unit := p.events.Name(e), "count"
		if events.IsClock(e) && !p.opts.PerfToProfile {
			unit = "nanoseconds"
		}
		columns = append(columns,
			column{name: name + "_sample", unit: "count", event: n},
			column{name: name + "_event", unit: unit, event: n, period: true})
	}
	return columns, main
}

// encodeHeader writes all that describes the profile as a whole.
func (p *Profile) encodeHeader(out *buffer.Buffer) []column {
	str := p.code.str
	columns, main := p.columns()
	var shown column
	for _, c := range columns {
		out.B = appendMessage(out.B, profileSampleType, field{valueType, str(c.name)}, field{valueUnit, str(c.unit)})
		if c.event == main {
			shown = c
		}
	}
	if shown.period {
		out.B = appendMessage(out.B, profilePeriodType, field{valueType, str(shown.name)}, field{valueUnit, str(shown.unit)})
		out.B = appendFields(out.B, field{profilePeriod, fixedPeriod(p.events.First[main])})
	}
	start, duration := p.times()
	out.B = appendFields(out.B,
		field{profileDefaultSampleType, str(shown.name)}, field{profileTime, start}, field{profileDuration, duration})
	if v := p.info.Version; v != "" {
		out.B = appendFields(out.B, field{profileComment, str("perf-version:" + v)})
	}
	if args := p.info.Cmdline; len(args) > 0 {
		out.B = appendFields(out.B, field{profileComment, str("perf-command:" + strings.Join(args, " "))})
	}
	return columns
}

// fixedPeriod returns the period of each sample of e, or 0 if it varies.
func fixedPeriod(e *perfdata.Event) uint64 {
	switch {
	case e.Attr.Flags&perfdata.AttrFreq == 0:
		return min(e.Attr.SamplePeriod, math.MaxInt64)
	case events.IsClock(e) && e.Attr.SamplePeriod > 0:
		return 1e9 / e.Attr.SamplePeriod
	}
	return 0
}

// times returns the wall-clock time of the first sample, or 0, and for how long
// some event was being sampled. Recordings that were merged have events of their
// own, so the gaps between them do not count.
func (p *Profile) times() (start, duration uint64) {
	var spans []timeSpan
	for _, s := range p.spans {
		if s.first != 0 {
			spans = append(spans, *s)
		}
	}
	if len(spans) == 0 {
		return 0, 0
	}
	slices.SortFunc(spans, func(a, b timeSpan) int { return cmp.Compare(a.first, b.first) })
	var end uint64
	for _, s := range spans {
		if s.last > end {
			duration += s.last - max(s.first, end)
			end = s.last
		}
	}
	if c := p.info.Clock; c.Wall != 0 {
		start = c.Wall + spans[0].first - c.Time
	}
	return start, min(duration, math.MaxInt64)
}

package export

import (
	"cmp"
	"encoding/binary"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/perfsym/perfsym/internal/events"
	"github.com/perfsym/perfsym/perfdata"
)

// A column is a sample type.
type column struct {
	name, unit string
	event      int  // a number of profiler.events
	period     bool // it sums periods
}

// encode writes the profile as a protocol buffer. It may be called once.
func (p *profiler) encode(w io.Writer) error {
	out := &buffer{w: w}
	columns := p.encodeHeader(out)
	hits := p.encodeSamples(out, columns)

	// pprof takes the first mapping for the main binary.
	c := &p.code
	main := -1
	for i := range c.mappings {
		if c.mappings[i].isProgram() && (main < 0 || hits[i+1] > hits[main+1]) {
			main = i
		}
	}
	if main >= 0 {
		out.b = c.appendMapping(out.b, main)
	}
	for i := range c.mappings {
		if i != main {
			out.b = c.appendMapping(out.b, i)
			out.spill()
		}
	}
	encodeTable(out, profileLocation, &c.locations)
	encodeTable(out, profileFunction, &c.functions)
	for _, s := range c.strings {
		out.b = append(binary.AppendUvarint(append(out.b, profileString<<3|wireBytes), uint64(len(s))), s...)
		out.spill()
	}
	return out.flush()
}

func encodeTable[V any](out *buffer, number byte, table *keySet[V]) {
	var id []byte
	for n := range table.len {
		body, _ := table.at(n)
		id = appendFields(id[:0], field{anyID, uint64(n + 1)})
		out.b = appendBytes(out.b, number, id, body)
		out.spill()
	}
}

// encodeSamples returns the number of sampled addresses by mapping ID.
func (p *profiler) encodeSamples(out *buffer, columns []column) []uint64 {
	hits := make([]uint64, len(p.code.mappings)+1)
	var values, body []byte
	for n := 0; n < p.samples.len && out.err == nil; n++ {
		key, w := p.samples.at(n)
		event, size := binary.Uvarint(key)
		labelSet, size2 := binary.Uvarint(key[size:])
		locations := key[size+size2:]

		values = values[:0]
		counted := false
		for _, c := range columns {
			var v uint64
			if c.event == int(event) {
				if v, counted = w.count, true; c.period {
					v = min(w.period, math.MaxInt64)
				}
			}
			values = binary.AppendUvarint(values, v)
		}
		if !counted {
			continue
		}
		leaf, _ := binary.Uvarint(locations)
		_, mappingID := p.code.locations.at(int(leaf - 1))
		hits[*mappingID] += w.count

		labels, _ := p.labels.at(int(labelSet))
		body = appendBytes(appendBytes(body[:0], sampleLocations, locations), sampleValues, values)
		out.b = appendBytes(out.b, profileSample, body, labels)
		out.spill()
	}
	return hits
}

// defaultEvent picks from the events that have samples, given in order.
func (p *profiler) defaultEvent(order []int) int {
	if p.Flavor == PerfToProfile {
		for _, n := range slices.Backward(order) {
			if !events.IsDummy(p.events.First[n]) {
				return n
			}
		}
	}
	return order[0]
}

// columns returns the sample types, and the number of the default event or -1.
func (p *profiler) columns() (columns []column, main int) {
	sampled := p.events.Order(p.info)
	for _, e := range p.info.Events {
		if !events.IsDummy(e) || p.Flavor == PerfToProfile {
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
	if p.Flavor == PGO {
		columns = []column{{name: "samples", unit: "count", event: main}}
		if events.IsClock(p.events.First[main]) {
			columns = append(columns, column{name: "cpu", unit: "nanoseconds", event: main, period: true})
		}
		return columns, main
	}
	for _, n := range all {
		e := p.events.First[n]
		name, unit := p.events.Name(e), "count"
		if events.IsClock(e) && p.Flavor == Standard {
			unit = "nanoseconds"
		}
		columns = append(columns,
			column{name: name + "_sample", unit: "count", event: n},
			column{name: name + "_event", unit: unit, event: n, period: true})
	}
	return columns, main
}

// encodeHeader writes all that describes the profile as a whole.
func (p *profiler) encodeHeader(out *buffer) []column {
	str := p.code.str
	columns, main := p.columns()
	var shown column
	for _, c := range columns {
		out.b = appendMessage(out.b, profileSampleType, field{valueType, str(c.name)}, field{valueUnit, str(c.unit)})
		if c.event == main {
			shown = c
		}
	}
	if shown.period {
		out.b = appendMessage(out.b, profilePeriodType, field{valueType, str(shown.name)}, field{valueUnit, str(shown.unit)})
		out.b = appendFields(out.b, field{profilePeriod, fixedPeriod(p.events.First[main])})
	}
	start, duration := p.times()
	out.b = appendFields(out.b,
		field{profileDefaultSampleType, str(shown.name)}, field{profileTime, start}, field{profileDuration, duration})
	if v := p.info.Version; v != "" {
		out.b = appendFields(out.b, field{profileComment, str("perf-version:" + v)})
	}
	if args := p.info.Cmdline; len(args) > 0 {
		out.b = appendFields(out.b, field{profileComment, str("perf-command:" + strings.Join(args, " "))})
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
func (p *profiler) times() (start, duration uint64) {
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

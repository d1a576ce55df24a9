package timeline

import (
	"strings"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/escape"
	"github.com/perfsym/perfsym/internal/events"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/perfdata/tracepoint"
)

// isMarker reports whether each sample of e is a happening of its own.
func isMarker(e *perfdata.Event) bool {
	return e.Attr.Type == perfdata.EventTracepoint || e.Format != nil || events.IsSwitch(e)
}

// markers are the tracepoints and waits of one thread.
type markers struct {
	list   []marker
	fields []byte // of all markers, as keys of JSON objects
}

type marker struct {
	start, end uint64
	fieldsEnd  int
	stack      uint32
	event      int32      // a number of Timeline.events, unless it is a wait
	wait       batch.Wait // 0 for an event
}

func (m *markers) addWait(wait batch.Wait, start, end uint64, stack uint32) {
	m.list = append(m.list, marker{start: start, end: end, fieldsEnd: len(m.fields), stack: stack, wait: wait})
}

func (m *markers) addEvent(number int, e *perfdata.Event, time uint64, stack uint32, raw []byte) {
	for _, f := range fieldsOf(e) {
		if v := f.Value(raw); v.Kind() != tracepoint.Invalid {
			m.fields = appendValue(append(appendName(append(m.fields, ','), fieldKey(f)), ':'), v)
		}
	}
	m.list = append(m.list, marker{start: time, end: time, fieldsEnd: len(m.fields), stack: stack, event: int32(number)})
}

func fieldsOf(e *perfdata.Event) []*tracepoint.Field {
	if e.Format == nil {
		return nil
	}
	return e.Format.Fields
}

// fieldKey returns the key of f in a marker, where the viewer gives some keys a
// meaning of its own.
func fieldKey(f *tracepoint.Field) string {
	switch f.Name {
	case "type", "cause", "innerWindowID":
		return f.Name + "_"
	}
	return f.Name
}

// appendValue appends v as a number, if JavaScript can hold that, or else as text.
func appendValue(b []byte, v tracepoint.Value) []byte {
	const exact = 1 << 53
	if v.Kind() == tracepoint.Uint && v.Uint() <= exact || v.Kind() == tracepoint.Int && -exact <= v.Int() && v.Int() <= exact {
		return v.Append(b)
	}
	return appendName(b, v.String())
}

// The types of markers. That of an event is its name with a prefix, which keeps
// it apart from the types that the viewer has code for.
const (
	waitSchema  = "wait"
	eventSchema = "perf "
)

// encodeSchemas writes the list that says how to show each type of marker.
func (t *Timeline) encodeSchemas(e *encoder) {
	e.text(`[{"name":"` + waitSchema + `","display":["marker-chart","marker-table"],"fields":[]}`)
	for _, event := range t.events.First {
		if !isMarker(event) {
			continue
		}
		fields := fieldsOf(event)
		var label []string
		for _, f := range fields {
			label = append(label, f.Name+"={marker.data."+escape.String(fieldKey(f))+"}")
		}
		e.text(`,{"name":`).name(eventSchema + events.Name(event))
		e.text(`,"display":["marker-chart","marker-table","timeline-overview"],"tableLabel":`).name(strings.Join(label, " "))
		e.column("fields", len(fields), func(i int) {
			// The viewer would round a number, and show an ID as "1,234".
			e.text(`{"format":"string","key":`).name(fieldKey(fields[i])).text(`,"label":`).name(fields[i].Name).text("}")
		})
		e.text("}")
	}
	e.text("]")
}

func (t *Timeline) encodeMarkers(e *encoder, th *thread) {
	list, n := th.markers.list, len(th.markers.list)
	e.table("markers", n)
	e.column("name", n, func(i int) {
		if m := &list[i]; m.wait != 0 {
			e.index(t.code.strings.Add(m.wait.String()))
		} else {
			e.index(t.code.strings.Add(events.Name(t.events.First[m.event])))
		}
	})
	e.column("startTime", n, func(i int) { e.millis(list[i].start - t.start) })
	e.column("endTime", n, func(i int) {
		if list[i].wait != 0 {
			e.millis(list[i].end - t.start)
		} else {
			e.text("null")
		}
	})
	e.column("phase", n, func(i int) { e.int(int(min(list[i].wait, 1))) }) // an instant, or an interval
	e.constants(n, "0", "category")
	from := 0
	e.column("data", n, func(i int) {
		m, schema := &list[i], waitSchema
		if m.wait == 0 {
			schema = eventSchema + events.Name(t.events.First[m.event])
		}
		e.text(`{"type":`).name(schema).text(`,"cause":{"stack":`).index(m.stack - 1)
		e.B = append(append(append(e.B, '}'), th.markers.fields[from:m.fieldsEnd]...), '}')
		from = m.fieldsEnd
	})
	e.text("}")
}

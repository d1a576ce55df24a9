package perfdata

import "github.com/perfsym/perfsym/perfdata/tracepoint"

// addFormats gives the tracepoints their formats from the tracing data.
func (m *metadata) addFormats(data []byte) {
	// Samples are of use without their fields. Who needs to know why a format
	// is missing can parse the feature again.
	formats, _ := tracepoint.Parse(data)
	m.formats = make(map[uint64]*tracepoint.Format, len(formats))
	for _, f := range formats {
		m.formats[f.ID] = f
	}
	if !m.settled {
		for _, ev := range m.info.Events {
			m.setFormat(ev)
		}
	}
}

// setFormat gives a tracepoint its format, and its name if it has none.
func (m *metadata) setFormat(ev *Event) {
	f := m.formats[ev.Attr.Config]
	if f == nil || ev.Attr.Type != EventTracepoint {
		return
	}
	ev.Format = f
	if ev.Name == unknownTracepoint {
		ev.Name = f.System + ":" + f.Name
	}
}

// unknownTracepoint is the name of a tracepoint of which only the ID is known.
const unknownTracepoint = "unknown tracepoint"

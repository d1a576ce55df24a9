package perfdata

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/perfsym/perfsym/perfdata/tracepoint"
)

// metadata gathers what a recording says about itself. The file form has it
// all in its header. The pipe form spreads it over records, in any order.
type metadata struct {
	info     Info
	snapshot *Info // of info; nil after a change
	events   *eventTable

	tracepoints bool   // one of the events is a tracepoint
	pieces      []byte // the start of a record that simpleperf has split

	names     []string                      // from EVENT_DESC, by index
	namesByID map[uint64]string             // the same, by ID
	formats   map[uint64]*tracepoint.Format // by ID
	settled   bool                          // a sample has been delivered, so names and formats are final
}

func newMetadata(o order) *metadata {
	events, _ := newEventTable(o, nil) // cannot fail without events
	return &metadata{info: Info{ByteOrder: o.byteOrder()}, events: events}
}

// current returns an Info that later changes leave alone. It can share the
// slices, which are only appended to or replaced.
func (m *metadata) current() *Info {
	if m.snapshot == nil {
		info := m.info
		info.Events, info.BuildIDs = slices.Clip(info.Events), slices.Clip(info.BuildIDs)
		info.Features = maps.Clone(info.Features)
		m.snapshot = &info
	}
	return m.snapshot
}

func (m *metadata) addEvent(ev *Event) error {
	if err := m.events.add(ev); err != nil {
		return err
	}
	m.tracepoints = m.tracepoints || ev.Attr.Type == EventTracepoint
	ev.Name = cmp.Or(m.describedName(len(m.info.Events), ev), ev.Attr.name())
	m.setFormat(ev)
	m.info.Events, m.snapshot = append(m.info.Events, ev), nil
	return nil
}

// describedName returns the name that EVENT_DESC gives the i'th event, if any.
func (m *metadata) describedName(i int, ev *Event) string {
	if len(ev.IDs) > 0 && m.namesByID[ev.IDs[0]] != "" {
		return m.namesByID[ev.IDs[0]]
	}
	if i < len(m.names) {
		return m.names[i]
	}
	return ""
}

func (m *metadata) rename(ev *Event, name string) {
	if !m.settled && name != "" && name != ev.Name && name != unknownTracepoint {
		ev.Name = name
	}
}

func (m *metadata) addFeature(f Feature, b []byte) {
	m.snapshot = nil
	if f == FeatureEventDesc {
		m.names, m.namesByID = decodeEventDesc(&cursor{b: b, order: m.events.order})
		for i, ev := range m.info.Events {
			m.rename(ev, m.describedName(i, ev))
		}
		return
	}
	m.info.setFeature(f, b, m.events.order)
	switch f {
	case FeatureGroupDesc:
		m.events.setGroups(m.info.Groups)
	case FeatureTracingData:
		m.addFormats(b)
	case FeatureSimpleperfMetaInfo:
		m.addSimpleperfNames(b)
	}
}

// complete reports whether there are events, and tracing data if they need it.
func (m *metadata) complete() bool {
	return len(m.info.Events) > 0 && (!m.tracepoints || m.info.Features[FeatureTracingData] != nil)
}

// isPipeHeader reports whether records of this type stand in for the header
// of the file form.
func (t Type) isPipeHeader() bool {
	return t >= TypeHeaderAttr && t <= TypeHeaderBuildID || t == TypeHeaderFeature
}

// endOfFeatures is the number of features that perf 6.0 to 6.12 know. A pipe
// ends its features with an empty one that has the writer's number.
const endOfFeatures = 32

// isEndOfFeatures reports whether raw is that record, from any version of
// perf. The real features that can be empty all have low numbers.
func isEndOfFeatures(raw []byte, o order) bool {
	return len(raw) == 16 && Type(o.get32(raw)) == TypeHeaderFeature && o.get64(raw[8:]) >= uint64(FeatureSampleTime)
}

// featureOf returns the feature that a record of a stream holds, if any.
func featureOf(raw []byte, o order) (f Feature, data []byte, ok bool) {
	c := cursor{b: raw, pos: recordHeaderSize, order: o}
	switch Type(o.get32(raw)) {
	case TypeHeaderTracingData:
		if size := o.get16(raw[6:]); size <= tracingHeaderSize {
			return FeatureTracingData, raw[size:], true
		}
		data = c.bytes(uint64(c.u32()))
		return FeatureTracingData, data, !c.short
	case TypeHeaderFeature:
		n := c.u64()
		return Feature(n), c.rest(), n != 0 && n < 256 && !isEndOfFeatures(raw, o)
	}
	return 0, nil, false
}

// absorb takes in what one of perf's own records says about the recording.
func (m *metadata) absorb(rec Record, raw []byte) error {
	o := m.events.order
	c := &cursor{b: raw, pos: recordHeaderSize, order: o}
	if r, ok := rec.(*BuildIDRecord); ok {
		m.info.BuildIDs, m.snapshot = append(m.info.BuildIDs, r.entry()), nil
	}
	if !m.info.Pipe {
		m.absorbSimpleperf(raw)
		return nil
	}
	switch rec.Header().Type {
	case TypeHeaderAttr:
		ev, err := decodeAttrRecord(raw, o)
		if err != nil {
			return err
		}
		return m.addEvent(ev)
	case TypeHeaderFeature, TypeHeaderTracingData:
		if f, b, ok := featureOf(raw, o); ok {
			m.addFeature(f, bytes.Clone(b))
		}
	case TypeHeaderEventType:
		config, name := c.u64(), c.name()
		for _, ev := range m.info.Events {
			if ev.Attr.Type == EventTracepoint && ev.Attr.Config == config {
				m.rename(ev, name)
			}
		}
	case TypeEventUpdate:
		if kind, l := c.u64(), m.events.byID[c.u64()]; kind == eventUpdateName && l != nil {
			m.rename(l.event, c.name())
		}
	}
	return nil
}

// eventUpdateName is PERF_EVENT_UPDATE__NAME.
const eventUpdateName = 2

// decodeAttrRecord decodes a PERF_RECORD_HEADER_ATTR record.
func decodeAttrRecord(raw []byte, o order) (*Event, error) {
	c := cursor{b: raw, pos: recordHeaderSize, order: o}
	if c.left() < minAttrSize {
		return nil, errors.New("HEADER_ATTR record is too short for an attribute")
	}
	size := uint64(cmp.Or(o.get32(raw[recordHeaderSize+4:]), minAttrSize))
	if size < minAttrSize || size > uint64(min(c.left(), maxAttrSize)) {
		return nil, fmt.Errorf("attribute size %d is wrong for a HEADER_ATTR record of %d bytes", size, len(raw))
	}
	ev := &Event{Attr: decodeAttr(c.bytes(size), o)}
	ev.IDs = c.words(uint64(c.left()/8), new([]uint64))
	return ev, nil
}

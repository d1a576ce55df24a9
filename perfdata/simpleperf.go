package perfdata

import (
	"bytes"
	"fmt"
	"strings"
)

// Record types that Android's simpleperf adds, SIMPLE_PERF_RECORD_*.
const (
	typeSimpleperfSplit       Type = 32772 // a piece of a record of over 64 KiB
	typeSimpleperfSplitEnd    Type = 32773
	typeSimpleperfTracingData Type = 32777
)

// absorbSimpleperf takes in the tracing data, which simpleperf keeps in a record
// even in the file form.
func (m *metadata) absorbSimpleperf(raw []byte) {
	o := m.events.order
	switch Type(o.get32(raw)) {
	case TypeHeaderTracingData:
		if f, b, ok := featureOf(raw, o); ok {
			m.addFeature(f, bytes.Clone(b))
		}
	case typeSimpleperfTracingData:
		c := cursor{b: raw, pos: recordHeaderSize, order: o}
		if b := c.bytes(uint64(c.u32())); !c.short {
			m.addFeature(FeatureTracingData, bytes.Clone(b))
		}
	case typeSimpleperfSplit:
		if len(m.pieces) < recordHeaderSize || Type(o.get32(m.pieces)) == typeSimpleperfTracingData && len(m.pieces) < maxFeatureBytes {
			m.pieces = append(m.pieces, raw[recordHeaderSize:]...)
		}
	case typeSimpleperfSplitEnd:
		whole := m.pieces
		m.pieces = nil
		if len(whole) >= recordHeaderSize && Type(o.get32(whole)) == typeSimpleperfTracingData {
			m.absorbSimpleperf(whole)
		}
	}
}

// addSimpleperfNames names the events that have no name in perf's terms. The
// feature META_INFO is keys and values that each end in a NUL, and one value
// has a line "NAME,TYPE,CONFIG" for each event.
func (m *metadata) addSimpleperfNames(b []byte) {
	_, rest, _ := strings.Cut("\x00"+string(b), "\x00event_type_info\x00")
	lines, _, _ := strings.Cut(rest, "\x00")
	names := make(map[string]string)
	for line := range strings.SplitSeq(lines, "\n") {
		config := max(0, strings.LastIndexByte(line, ','))
		if typ := strings.LastIndexByte(line[:config], ','); typ > 0 {
			names[line[typ+1:]] = line[:typ]
		}
	}
	for _, ev := range m.info.Events {
		a := &ev.Attr
		if generic := a.Type == EventHardware || a.Type == EventSoftware || a.Type == EventHWCache; !generic && ev.Name == a.name() {
			m.rename(ev, names[fmt.Sprintf("%d,%d", a.Type, a.Config)])
		}
	}
}

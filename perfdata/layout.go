package perfdata

import (
	"fmt"
	"math/bits"
)

// Limits on a recording's events. A machine with 4096 CPUs stays below them
// with a thousand events.
const (
	maxEvents = 1 << 16
	maxIDs    = 1 << 22
)

// A layout says where an event's records keep their ID and time. A place of 0
// means that they lack the field.
type layout struct {
	event *Event

	sampleID, sampleTime   int // from the start of a sample
	trailerID, trailerTime int // back from the end of any other record
	trailer                SampleType
	trailerSize            int
	sampleWords            int // how many fields of one word start a sample
	branchCounters         bool
	period                 uint64 // of samples that do not state one
}

func newLayout(ev *Event) *layout {
	t := ev.Attr.SampleType
	size := func(fields SampleType) int { return 8 * bits.OnesCount64(uint64(t&fields)) }
	l := &layout{event: ev, branchCounters: ev.Attr.BranchSampleType&BranchCounters != 0}
	l.period, l.sampleWords = ev.Attr.fixedPeriod(), size(sampleWords)/8
	switch {
	case t&SampleIdentifier != 0:
		l.sampleID = recordHeaderSize
	case t&SampleID != 0:
		l.sampleID = recordHeaderSize + size(SampleIP|SampleTID|SampleTime|SampleAddr)
	}
	if ev.Attr.Flags&AttrSampleIDAll == 0 {
		// Mappings then have no times. Sorting only the samples would move
		// them past later mappings, so file order is the best there is.
		return l
	}
	l.trailer = t & (SampleTID | SampleTime | SampleID | SampleStreamID | SampleCPU | SampleIdentifier)
	l.trailerSize = size(l.trailer)
	switch {
	case t&SampleIdentifier != 0:
		l.trailerID = 8
	case t&SampleID != 0:
		l.trailerID = size(SampleID | SampleStreamID | SampleCPU)
	}
	if t&SampleTime != 0 {
		l.sampleTime = recordHeaderSize + size(SampleIdentifier|SampleIP|SampleTID)
		l.trailerTime = l.trailerSize - size(SampleTID)
	}
	return l
}

// fixedPeriod returns the period of an event whose samples do not state one. The
// kernel turns a clock's frequency into a period (perf_swevent_init_hrtimer).
// That of other events varies, and perf takes the frequency in its place.
func (a *Attr) fixedPeriod() uint64 {
	clock := a.Type == EventSoftware && (a.Config == SoftwareCPUClock || a.Config == SoftwareTaskClock)
	if clock && a.Flags&AttrFreq != 0 && a.SamplePeriod != 0 {
		return 1e9 / a.SamplePeriod
	}
	return a.SamplePeriod
}

// id returns the ID to write for a record whose header holds id.
func (l *layout) id(id uint64) uint64 {
	if id == 0 && len(l.event.IDs) > 0 {
		return l.event.IDs[0]
	}
	return id
}

// decodeTrailer decodes a struct sample_id.
func (l *layout) decodeTrailer(c *cursor, h *RecordHeader) {
	t := l.trailer
	if t&SampleTID != 0 {
		h.PID, h.TID = c.id(), c.id()
	}
	if t&SampleTime != 0 {
		h.Time = c.u64()
	}
	if t&SampleID != 0 {
		h.EventID = c.u64()
	}
	if t&SampleStreamID != 0 {
		h.StreamID = c.u64()
	}
	if t&SampleCPU != 0 {
		h.CPU = c.id()
		c.u32()
	}
	if t&SampleIdentifier != 0 {
		h.EventID = c.u64()
	}
}

func (l *layout) encodeTrailer(e *encoder, h *RecordHeader) {
	t := l.trailer
	if t&SampleTID != 0 {
		e.ids(h.PID, h.TID)
	}
	if t&SampleTime != 0 {
		e.u64(h.Time)
	}
	if t&SampleID != 0 {
		e.u64(l.id(h.EventID))
	}
	if t&SampleStreamID != 0 {
		e.u64(h.StreamID)
	}
	if t&SampleCPU != 0 {
		e.ids(h.CPU, 0)
	}
	if t&SampleIdentifier != 0 {
		e.u64(l.id(h.EventID))
	}
}

// An eventTable finds the event of a record.
type eventTable struct {
	order
	layouts []*layout
	byID    map[uint64]*layout
	ids     int  // how many IDs the events list
	mixed   bool // the events keep their times in different places

	stackSize int // of the largest stack dump

	// recent spares a map lookup for each sample. The kernel counts IDs up,
	// so their low bits spread well.
	recent [512]struct {
		id     uint64
		layout *layout
	}
}

func newEventTable(o order, events []*Event) (*eventTable, error) {
	t := &eventTable{order: o, byID: make(map[uint64]*layout)}
	for _, ev := range events {
		if err := t.add(ev); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (t *eventTable) add(ev *Event) error {
	t.ids += len(ev.IDs)
	if len(t.layouts) == maxEvents || t.ids > maxIDs {
		return fmt.Errorf("more than %d events or %d event IDs", maxEvents, maxIDs)
	}
	l := newLayout(ev)
	t.layouts = append(t.layouts, l)
	for _, id := range ev.IDs {
		if id != 0 && t.byID[id] == nil {
			t.byID[id] = l
		}
	}
	if ev.Attr.SampleType&SampleStackUser != 0 {
		t.stackSize = max(t.stackSize, int(min(ev.Attr.SampleStackUser, maxRecordSize)))
	}
	first := t.layouts[0]
	t.mixed = t.mixed || l.sampleTime != first.sampleTime || l.trailerTime != first.trailerTime
	return nil
}

// setGroups notes that all events of a group have branch counters if one has.
func (t *eventTable) setGroups(groups []Group) {
	next := 0 // groups are in order and do not overlap
	for _, g := range groups {
		if g.Leader < next || g.Members < 0 || g.Members > len(t.layouts)-g.Leader {
			continue
		}
		next = g.Leader + g.Members
		counters := false
		for _, l := range t.layouts[g.Leader:next] {
			counters = counters || l.branchCounters
		}
		for _, l := range t.layouts[g.Leader:next] {
			l.branchCounters = counters
		}
	}
}

// find returns the layout of a kernel record. It returns nil if there are no
// events, or for a sample whose ID no event has.
func (t *eventTable) find(typ Type, rec []byte) *layout {
	if len(t.layouts) == 0 {
		return nil
	}
	first := t.layouts[0]
	if len(t.layouts) == 1 {
		return first
	}
	at := first.sampleID
	if typ != TypeSample {
		at = len(rec) - first.trailerID
	}
	if at < recordHeaderSize || at+8 > len(rec) {
		return first
	}
	id := t.get64(rec[at:])
	if id == 0 { // perf made the record up
		return first
	}
	slot := &t.recent[id%uint64(len(t.recent))]
	if slot.id == id {
		return slot.layout
	}
	if l := t.byID[id]; l != nil {
		slot.id, slot.layout = id, l
		return l
	}
	if typ == TypeSample && len(t.byID) > 0 {
		return nil
	}
	// perf opens events for BPF side-band records that it does not list.
	return first
}

// time returns the time by which a kernel record is ordered, or 0 if it takes
// effect at once.
func (t *eventTable) time(typ Type, rec []byte) uint64 {
	if len(t.layouts) == 0 {
		return 0
	}
	l := t.layouts[0]
	if t.mixed {
		l = t.find(typ, rec)
		if l == nil {
			return 0
		}
	}
	at := l.sampleTime
	if typ != TypeSample {
		at = len(rec) - l.trailerTime
	}
	if at < recordHeaderSize || at+8 > len(rec) {
		return 0
	}
	if time := t.get64(rec[at:]); time != 1<<64-1 {
		return time
	}
	return 0
}

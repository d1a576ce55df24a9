package otlp

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	commonpb "go.opentelemetry.io/proto/slim/otlp/common/v1"
	pb "go.opentelemetry.io/proto/slim/otlp/profiles/v1development"
	resourcepb "go.opentelemetry.io/proto/slim/otlp/resource/v1"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/events"
	"github.com/perfsym/perfsym/internal/records"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

// A message is one ProfilesData: a dictionary, and the profiles that share it.
type message struct {
	opts *Options
	dict *dictionary
	data *pb.ProfilesData // set by finish

	events   events.Table
	profiles []*profile // by the number of the event
	own      []*profile // by the index in Options.Values

	samples     int64  // before merging
	merged      int    // after it, in all profiles
	first, last uint64 // their times

	profileMemo batch.Memo[*profile] // by event
	threadMemo  batch.Memo[[]int32]  // the attributes
	stack       []int32
	attributes  []int32
	key         []byte
}

// A profile holds the samples of one type.
type profile struct {
	samples []*pb.Sample
	byKey   map[string]*pb.Sample // by stack and attributes

	counts  bool // its values are numbers of samples, not sums of periods
	count   uint64
	periods uint64
	unnamed int64 // frames
}

// The attributes that a sample may have of itself.
const (
	keyPID  = "process.pid"
	keyTID  = "thread.id"
	keyComm = "thread.name"
	keyWait = "perfsym.wait"
)

var sampleKeys = []string{keyPID, keyTID, keyComm, keyWait}

func newMessage(o *Options) *message {
	m := &message{opts: o, dict: newDictionary(o.NoInline)}
	for range o.Values {
		m.own = append(m.own, new(profile))
	}
	return m
}

// profileOf returns the profile of an event.
func (m *message) profileOf(e *perfdata.Event) *profile {
	n := m.events.Number(e)
	if n == len(m.profiles) {
		m.profiles = append(m.profiles, &profile{counts: events.IsClock(e)})
	}
	return m.profiles[n]
}

// add adds rows of b until m is full, and returns the rest.
func (m *message) add(b *batch.Batch, rows []batch.Row, tags relay.Tags, l limits) []batch.Row {
	profiles, locations := m.profileMemo.Events(b), m.dict.frameMemo.Frames(b)
	for i := range rows {
		if m.dict.size >= l.bytes || m.merged >= l.samples {
			return rows[i:]
		}
		row := &rows[i]
		if profiles[row.Event] == nil {
			profiles[row.Event] = m.profileOf(b.Events[row.Event])
		}

		var unnamed int64
		m.stack = m.stack[:0]
		for _, id := range b.Stack(row) {
			at := &locations[id]
			if at.index == 0 {
				*at = m.dict.location(b, id)
			}
			m.stack = append(m.stack, at.index)
			unnamed += int64(at.unnamed)
		}
		stack := m.dict.stack(m.stack)
		m.setAttributes(b, row, tags.Labels)
		m.key = appendKey(binary.AppendUvarint(m.key[:0], uint64(stack)), m.attributes)

		p, value := profiles[row.Event], int64(min(row.Period, math.MaxInt64))
		if p.counts {
			value = 1
		}
		m.count(p, stack, value, unnamed)
		p.count, p.periods = p.count+1, p.periods+row.Period
		for i, v := range tags.Values {
			if v != 0 {
				m.count(m.own[i], stack, v, unnamed)
			}
		}

		m.samples++
		if row.Time != 0 && row.Time < records.MaxTime {
			m.first, m.last = min(cmp.Or(m.first, row.Time), row.Time), max(m.last, row.Time)
		}
	}
	return nil
}

// setAttributes sets m.attributes to those of a row.
func (m *message) setAttributes(b *batch.Batch, row *batch.Row, own []symbolize.Label) {
	d := m.dict
	ofThread := &m.threadMemo.Threads(b)[row.Thread]
	if *ofThread == nil {
		t := b.Threads[row.Thread]
		if t.PID >= 0 {
			*ofThread = append(*ofThread, d.number(keyPID, int64(t.PID)))
		}
		if t.TID >= 0 {
			*ofThread = append(*ofThread, d.number(keyTID, int64(t.TID)))
		}
		if t.Comm != "" {
			*ofThread = append(*ofThread, d.text(keyComm, t.Comm))
		}
	}
	m.attributes = append(m.attributes[:0], *ofThread...)
	if row.Wait != 0 {
		m.attributes = append(m.attributes, d.text(keyWait, row.Wait.String()))
	}
	for _, l := range own {
		m.attributes = append(m.attributes, d.attribute(attribute{l.Key, l.Text, l.Unit, l.Number}))
	}
}

// count adds value to the sample of p that has m.key.
func (m *message) count(p *profile, stack int32, value, unnamed int64) {
	s := p.byKey[string(m.key)]
	if s == nil {
		if p.byKey == nil {
			p.byKey = make(map[string]*pb.Sample)
		}
		s = &pb.Sample{StackIndex: stack, AttributeIndices: slices.Clone(m.attributes), Values: []int64{0}}
		p.byKey[string(m.key)], p.samples = s, append(p.samples, s)
		m.merged++
		m.dict.size += len(m.key) + binary.MaxVarintLen64 + 2*framing
	}
	if sum := s.Values[0] + value; sum < s.Values[0] && value > 0 {
		s.Values[0] = math.MaxInt64
	} else {
		s.Values[0] = sum
	}
	p.unnamed += unnamed
}

// A header is what is known of a message only once it is full.
type header struct {
	info          *perfdata.Info
	start, length uint64
	lost          int64
	allEvents     bool // events without samples get profiles too
}

// finish sets m.data.
func (m *message) finish(h header) {
	d := m.dict
	var list []*pb.Profile
	add := func(p *profile, typ, unit string) *pb.Profile {
		list = append(list, &pb.Profile{
			SampleType: d.valueType(typ, unit), Samples: p.samples, TimeUnixNano: h.start, DurationNano: h.length,
			AttributeIndices: []int32{d.number("perfsym.lost_samples", h.lost), d.number("perfsym.unnamed_frames", p.unnamed)},
		})
		return list[len(list)-1]
	}

	for _, e := range h.info.Events {
		if h.allEvents && !events.IsDummy(e) {
			m.profileOf(e)
		}
	}
	for _, n := range m.events.Order(h.info) {
		e, p := m.events.First[n], m.profiles[n]
		typ, unit := sampleType(e)
		out := add(p, typ, unit)
		out.AttributeIndices = append(out.AttributeIndices, d.text("perfsym.event", events.Name(e)))
		if p.counts {
			out.PeriodType, out.Period = d.valueType("cpu", "nanoseconds"), p.period(e)
		}
	}
	for i, v := range m.opts.Values {
		if h.allEvents || len(m.own[i].samples) > 0 {
			add(m.own[i], v.Name, cmp.Or(v.Unit, "count"))
		}
	}

	resource := []*commonpb.KeyValue{{Key: "service.name", Value: textValue(cmp.Or(m.opts.Service, "unknown_service"))}}
	if host := h.info.Hostname; host != "" {
		resource = append(resource, &commonpb.KeyValue{Key: "host.name", Value: textValue(host)})
	}
	m.data = &pb.ProfilesData{Dictionary: d.tables, ResourceProfiles: []*pb.ResourceProfiles{{
		Resource:      &resourcepb.Resource{Attributes: resource},
		ScopeProfiles: []*pb.ScopeProfiles{{Scope: &commonpb.InstrumentationScope{Name: "github.com/perfsym/perfsym"}, Profiles: list}},
	}}}
}

func sampleType(e *perfdata.Event) (typ, unit string) {
	switch {
	case events.IsClock(e):
		return "samples", "count"
	case events.IsWait(e) && e.Name == events.Wall:
		return "wall", "nanoseconds"
	case events.IsWait(e):
		return "off_cpu", "nanoseconds"
	}
	return events.Name(e), "count"
}

// period returns the nanoseconds that a sample of the clock e stands for. It is
// the mean, since a clock that is only read along with another event has no
// period of its own.
func (p *profile) period(e *perfdata.Event) int64 {
	if p.count == 0 || p.periods == 0 {
		return int64(events.FixedPeriod(e))
	}
	return int64(min(p.periods/p.count, math.MaxInt64))
}

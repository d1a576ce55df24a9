// Package pprof gathers samples into a profile, and encodes it as pprof's
// protocol buffer.
package pprof

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/events"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/perfdata/tracepoint"
	"github.com/perfsym/perfsym/symbolize/export/internal/keyset"
)

// Options configure [Gather].
type Options struct {
	NoInline bool // leave inlined calls out
	NoLabels bool // let all threads share their samples
	Hooks    relay.Hooks
	// Fields names the fields of tracepoints that become labels.
	Fields []string
	Warn   func(error) // not nil

	// At most one of these is set. Package export describes the flavors.
	PGO, PerfToProfile bool
}

// A Profile holds samples and their code, in pieces that are already encoded.
type Profile struct {
	opts Options
	info *perfdata.Info

	events events.Table
	spans  map[*perfdata.Event]*timeSpan
	// The key of a sample is a sequence of varints: the number of its event,
	// that of its labels, and the IDs of its locations.
	samples keyset.Set[weight]
	labels  keyset.Set[struct{}]
	code    codeTables

	eventMemo  batch.Memo[event]
	frameMemo  batch.Memo[uint32] // the ID of a frame's location
	threadMemo batch.Memo[int]    // the number of a thread's labels, plus one

	tags    relay.Tags // of the sample that is being added
	ownSums []int64    // see Profile.sums

	keys    keyset.Group
	scratch []byte
}

type weight struct{ count, period uint64 }

// An event is what a profile keeps for one perf event.
type event struct {
	number int // in Profile.events
	span   *timeSpan
	fields []*tracepoint.Field // those that become labels
}

type timeSpan struct{ first, last uint64 }

func (s *timeSpan) add(time uint64) {
	if time != 0 && (s.first == 0 || time < s.first) {
		s.first = time
	}
	s.last = max(s.last, time)
}

// Gather reads all of src.
func Gather(src batch.Source, o Options) (*Profile, error) {
	p := &Profile{opts: o, spans: make(map[*perfdata.Event]*timeSpan)}
	p.events.Apart = o.PerfToProfile
	p.code.init(o)
	if err := p.read(src); err != nil {
		return nil, err
	}
	p.info = src.Info()
	p.checkFields()
	if o.PGO && !p.code.hasStartLine {
		return nil, errors.New("export: no sampled function has a start line, which PGO needs: " +
			"the profiled Go binary must be at hand, and lines must be read")
	}
	if o.PerfToProfile {
		p.addLost(src.Lost())
	}
	return p, nil
}

func (p *Profile) add(b *batch.Batch) error {
	for rows := range slices.Chunk(b.Rows, keyset.GroupLen) {
		p.spell(b, rows)
		p.samples.AddGroup(&p.keys, func(i, n int, w *weight) {
			w.count++
			w.period += rows[i].Period
			for i, v := range p.tags.Values {
				p.sums(n)[i] += v
			}
		})
	}
	return nil
}

// spell puts the keys of some rows of b in p.keys.
func (p *Profile) spell(b *batch.Batch, rows []batch.Row) {
	byEvent, byThread := p.eventMemo.Events(b), p.threadMemo.Threads(b)
	locations := p.frameMemo.Frames(b)
	for i := range rows {
		row := &rows[i]
		e := &byEvent[row.Event]
		if e.span == nil {
			*e = p.event(b.Events[row.Event])
		}
		e.span.add(row.Time)

		if byThread[row.Thread] == 0 {
			byThread[row.Thread] = p.labelsOf(b.Threads[row.Thread]) + 1
		}
		labels := byThread[row.Thread] - 1
		if row.HasDetail() || row.Wait != 0 {
			labels = p.withDetail(labels, b, row, e.fields)
		}
		if len(p.tags.Labels) > 0 {
			labels = p.withOwn(labels, p.tags.Labels)
		}

		stack := b.Stack(row)
		for p.opts.PGO && len(stack) > 1 && b.Frame(stack[0]).Mode == perfdata.ModeKernel {
			stack = stack[1:]
		}
		key := startKey(p.keys.B, e.number, labels)
		for _, id := range stack {
			if locations[id] == 0 {
				locations[id] = p.code.location(b, id)
			}
			key = binary.AppendUvarint(key, uint64(locations[id]))
		}
		p.keys.B = key
		p.keys.End()
	}
}

func (p *Profile) event(e *perfdata.Event) event {
	if p.spans[e] == nil {
		p.spans[e] = new(timeSpan)
	}
	return event{p.events.Number(e), p.spans[e], p.opts.fieldsOf(e)}
}

// startKey appends the key of a sample, up to its locations.
func startKey(b []byte, event, labels int) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(b, uint64(event)), uint64(labels))
}

// addLost counts lost samples for the default event. They have no period.
func (p *Profile) addLost(n int64) {
	order := p.events.Order(p.info)
	if n <= 0 || len(order) == 0 {
		return
	}
	mapping := p.code.mapping(&maps.Map{Size: 1, DSO: &maps.DSO{Path: "[lost]", Kind: maps.Anon}}).id
	location := p.code.addLocation(appendFields(nil, field{locationMapping, uint64(mapping)}), mapping)
	key := startKey(nil, p.defaultEvent(order), p.labelsOf(new(maps.Thread)))
	_, w := p.samples.Add(binary.AppendUvarint(key, uint64(location)))
	w.count += uint64(n)
}

package stream

import (
	"cmp"
	"container/heap"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/perfsym/perfsym/internal/records"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/perfdata/armspe"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// An SPESample is an operation that Arm's Statistical Profiling Extension
// sampled. Of the embedded Sample, only the header, IP and Period are set.
type SPESample struct {
	perfdata.Sample
	Op armspe.Record
	// SourceName is the name of Op.Source on the CPU that ran the operation.
	// It is empty if the record has no source.
	SourceName string
}

// An speSource adds the records of Arm SPE traces to the others, by time.
//
// A CPU's trace is written only when its buffer has filled, so it comes after
// the records of its time, by any distance. An input that can be read twice
// has its traces collected first. On a stream the other records wait until each
// trace has caught up with them, or until too many wait.
type speSource struct {
	*input

	units    speUnits
	threads  speThreads
	traces   map[int]*speTrace // by the number of their buffer
	ready    speHeap           // the traces whose next record is decoded
	complete bool              // no more trace bytes will come
	unsure   []*speTrace       // those that may hold back padding

	held     []waitingRecord // from held[first] on
	first    int
	heldSize int
	borrowed bool  // the last of held is still in the memory of data
	err      error // what follows held

	sample SPESample
	now    uint64 // the time of the last other record given out
	late   int64
}

type waitingRecord struct {
	perfdata.Record
	size int
}

const (
	maxHeldBytes = 64 << 20
	maxTraces    = 1 << 14
)

// start begins the merge, and collects the traces if it can.
func (m *speSource) start(info *perfdata.AuxtraceInfo) error {
	if len(m.data.Info().Events) == 0 {
		return errors.New("symbolize: the SPE trace belongs to no event")
	}
	m.units = parseSPEInfo(info.Priv, m.data.Info())
	if m.Reopen == nil {
		return nil
	}
	data, err := m.Reopen(&perfdata.Options{FileOrder: true})
	if err != nil {
		return err
	}
	defer data.Close()
	var latest uint64
	for rec, err := range data.All() {
		if err != nil {
			break // the main reading reports it
		}
		latest = max(latest, rec.Header().Time)
		if err := cmp.Or(m.ctx.Err(), m.takeTrace(rec, latest)); err != nil {
			return err
		}
	}
	m.complete = true
	return m.flushTraces()
}

// takeTrace keeps rec if it is part of a trace or sets the clock. All that such
// a part describes happened by the time written.
func (m *speSource) takeTrace(rec perfdata.Record, written uint64) error {
	if clock, ok := rec.(*perfdata.TimeConv); ok {
		m.clock = *clock
	}
	aux, ok := rec.(*perfdata.Auxtrace)
	if !ok || len(aux.Data) == 0 {
		return nil
	}
	t := m.traces[aux.Index]
	if t == nil {
		if len(m.traces) == maxTraces {
			return fmt.Errorf("symbolize: offset %#x: more than %d SPE traces", aux.Offset, maxTraces)
		}
		t = &speTrace{index: aux.Index, cpu: aux.CPU, unit: m.units.of(aux.CPU), store: &m.store}
		m.traces[aux.Index] = t
	}
	if !t.unsure {
		m.unsure = append(m.unsure, t)
	}
	if err := t.add(aux, written); err != nil {
		return err
	}
	return m.wake(t)
}

// wake decodes the next record of t, if t had run out.
func (m *speSource) wake(t *speTrace) error {
	if t.next != nil {
		return nil
	}
	if err := t.advance(&m.clock); err != nil || t.next == nil {
		return err
	}
	heap.Push(&m.ready, t)
	return nil
}

// flushTraces stops waiting to learn where the traces' last pieces end.
func (m *speSource) flushTraces() error {
	for _, t := range m.unsure {
		t.unsure = false
		if err := m.wake(t); err != nil {
			return err
		}
	}
	m.unsure = m.unsure[:0]
	return nil
}

// Next returns the earliest of the records and the traces' operations.
func (m *speSource) Next() (perfdata.Record, error) {
	for {
		// Only the next of the other records shows that none is due first.
		if m.first == len(m.held) && m.err == nil {
			if err := m.read(); err != nil {
				return nil, err
			}
			continue
		}
		due := uint64(math.MaxUint64)
		if m.first < len(m.held) {
			due = m.held[m.first].Header().Time
		}
		switch caughtUp := m.units.traces > 0 && len(m.ready) >= max(m.units.traces, len(m.traces)); {
		case due == 0:
			return m.release(), nil
		case m.complete || caughtUp:
		case m.err == nil && m.heldSize < m.maxHeld:
			if err := m.read(); err != nil {
				return nil, err
			}
			continue
		default:
			if err := m.flushTraces(); err != nil {
				return nil, err
			}
		}
		switch {
		case len(m.ready) > 0 && (m.ready[0].order < due || m.first == len(m.held)):
			return m.decoded()
		case m.first < len(m.held):
			return m.release(), nil
		}
		m.finish()
		return nil, m.err
	}
}

// read takes in one more record of the input.
func (m *speSource) read() error {
	if err := m.ctx.Err(); err != nil {
		return err
	}
	if m.borrowed && m.first < len(m.held) {
		last := &m.held[len(m.held)-1]
		last.Record = perfdata.Clone(last.Record)
	}
	m.borrowed = false
	rec, err := m.data.Next()
	if err != nil {
		m.err = err
		return nil
	}
	if !m.complete {
		if err := m.takeTrace(rec, math.MaxUint64); err != nil {
			return err
		}
	}
	switch rec := rec.(type) {
	case *perfdata.Auxtrace:
		return nil
	case *perfdata.Aux:
		const truncated = 1 // PERF_AUX_FLAG_TRUNCATED
		if rec.Flags&truncated != 0 {
			m.Warn(miss.WarnLost, "", errTraceTruncated)
		}
	}
	if 2*m.first >= len(m.held) {
		n := copy(m.held, m.held[m.first:])
		clear(m.held[n:])
		m.held, m.first = m.held[:n], 0
	}
	size := records.Size(rec)
	m.held, m.heldSize, m.borrowed = append(m.held, waitingRecord{rec, size}), m.heldSize+size, true
	return nil
}

var errTraceTruncated = errors.New("an SPE buffer filled up, so the trace has gaps; record with a larger one (-m ,PAGES) or a longer period (-c)")

// release gives out the first held record.
func (m *speSource) release() perfdata.Record {
	w := m.held[m.first]
	m.held[m.first] = waitingRecord{}
	m.first++
	m.heldSize -= w.size
	m.now = max(m.now, w.Header().Time)
	m.threads.note(w.Record)
	return w.Record
}

// decoded gives out the earliest record of the traces.
func (m *speSource) decoded() (perfdata.Record, error) {
	t, s := m.ready[0], &m.sample
	s.Op, s.SourceName, s.IP = *t.next, "", t.next.PC
	if t.next.Has&armspe.HasSource != 0 {
		s.SourceName = t.next.Source.Name(t.unit.midr)
	}
	s.Event, s.CPU, s.Time, s.Mode, s.Period = t.unit.event, t.cpu, t.time, perfdata.ModeUser, 1
	if t.next.EL != 0 {
		s.Mode = perfdata.ModeKernel
	}
	if attr := &s.Event.Attr; attr.Flags&perfdata.AttrFreq == 0 {
		s.Period = max(1, attr.SamplePeriod)
	}
	m.threads.assign(s, t.tid, m.Warn)
	if s.Time != 0 && s.Time < m.now {
		m.late++
	}

	if err := t.advance(&m.clock); err != nil {
		return nil, err
	}
	if t.next == nil {
		heap.Pop(&m.ready)
	} else {
		heap.Fix(&m.ready, 0)
	}
	return s, nil
}

// finish warns of what the traces lacked.
func (m *speSource) finish() {
	var damaged, untimed int64
	for _, t := range m.traces {
		damaged, untimed = damaged+t.damaged(), untimed+t.untimed
	}
	// A cut recording has a warning of its own, and is likely to cut a record.
	if damaged > 0 && (m.err == io.EOF || damaged > 1) {
		m.Warn(miss.WarnDamage, "", fmt.Errorf("%d SPE records are cut or damaged", damaged))
	}
	if untimed > 0 {
		m.Warn(miss.WarnTrace, "", fmt.Errorf("%d SPE records have no time, so they are named from mappings that may have changed since; record with ts_enable=1", untimed))
	}
	if m.late > 0 {
		m.Warn(miss.WarnOrder, "", fmt.Errorf("%d SPE records came too late to be put in time order, so their names may be wrong; save the stream and read the file", m.late))
	}
}

// An speHeap orders traces by their next record.
type speHeap []*speTrace

func (h speHeap) Len() int      { return len(h) }
func (h speHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *speHeap) Push(t any)   { *h = append(*h, t.(*speTrace)) }

func (h speHeap) Less(i, j int) bool {
	return h[i].order < h[j].order || h[i].order == h[j].order && h[i].index < h[j].index
}

func (h *speHeap) Pop() any {
	t := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return t
}

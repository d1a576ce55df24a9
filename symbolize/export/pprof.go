package export

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/google/pprof/profile"

	"github.com/perfsym/perfsym/internal/events"
	"github.com/perfsym/perfsym/internal/ptrmap"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

// PprofOptions configure [Pprof] and [WritePprof]. Nil and zero mean the
// defaults.
type PprofOptions struct {
	_ [0]func()

	Flavor Flavor
	// NoInline leaves inlined calls out. The enclosing function keeps its
	// file and line, which are then those of the outermost call.
	NoInline bool
	// NoLabels leaves the labels out, so that all threads share their samples.
	NoLabels bool
}

// A Flavor says whom a profile is for. More flavors may be added.
type Flavor int

// The flavors of profile.
const (
	// Standard has two sample types for each event: NAME_sample, a count, and
	// NAME_event, the sum of the periods. The default is the latter of the first
	// event that has samples. Samples have the labels pid, tid and comm, and
	// those of an Arm SPE trace one more for each detail.
	Standard Flavor = iota

	// PGO is for "go build -pgo". It has one event, chosen as by [Folded], in
	// the sample type samples/count; a clock also gets cpu/nanoseconds. Time
	// in the kernel goes to the user code that entered it. There are no
	// labels. It is an error if no function has a start line.
	PGO

	// PerfToProfile follows Google's converter of that name. It differs from
	// Standard in that each core type's event and each dummy has sample types
	// of its own, all in the unit count; the last event with samples is the
	// default; and there are no labels. If the source has a Summary method like
	// that of [symbolize.Reader], lost samples are counted in a mapping "[lost]".
	PerfToProfile
)

// Pprof returns the samples of src as a profile.
//
// Each mapping has its build ID and is marked as symbolized. Processes that map
// the same part of a file share one mapping, at the address that was seen
// first, and all functions of a jitdump or perf map share one too. A caller's
// address is its return address minus one. The profile has a start time only if
// the recording ties its clock to the wall clock, as perf record -k does.
func Pprof(src symbolize.Source, o *PprofOptions) (*profile.Profile, error) {
	p, err := newProfiler(src, o)
	if err != nil {
		return nil, err
	}
	var encoded bytes.Buffer
	if err := p.encode(&encoded); err != nil {
		return nil, err
	}
	return profile.ParseUncompressed(encoded.Bytes())
}

// WritePprof writes the profile that [Pprof] would return, gzipped. It takes a
// fraction of the time and memory of Pprof and [profile.Profile.Write].
func WritePprof(w io.Writer, src symbolize.Source, o *PprofOptions) error {
	p, err := newProfiler(src, o)
	if err != nil {
		return err
	}
	z := newGzipWriter(w)
	err = p.encode(z)
	if closeErr := z.Close(); err == nil {
		err = closeErr
	}
	return err
}

// A profiler gathers a profile, in pieces that are already encoded.
type profiler struct {
	PprofOptions
	info *perfdata.Info

	events events.Table
	spans  map[*perfdata.Event]*timeSpan
	// The key of a sample is a sequence of varints: the number of its event,
	// that of its labels, and the IDs of its locations.
	samples keySet[weight]
	labels  keySet[struct{}]
	threads ptrmap.Map[maps.Thread, int]
	frames  ptrmap.Map[symbolize.Frame, uint32] // to the ID of a location
	code    codeTables

	key, scratch []byte
}

type weight struct{ count, period uint64 }

type timeSpan struct{ first, last uint64 }

// newProfiler gathers all of src.
func newProfiler(src symbolize.Source, o *PprofOptions) (*profiler, error) {
	p := &profiler{spans: make(map[*perfdata.Event]*timeSpan)}
	if o != nil {
		p.PprofOptions = *o
	}
	if p.Flavor < Standard || p.Flavor > PerfToProfile {
		return nil, errors.New("export: unknown flavor of profile")
	}
	p.NoLabels = p.NoLabels || p.Flavor != Standard
	p.events.Apart = p.Flavor == PerfToProfile
	p.code.init(p.NoInline, p.Flavor == PGO)

	if err := relay.Run(src, relay.Sink{Use: p.add}); err != nil {
		return nil, err
	}
	p.info = src.Info()
	if p.Flavor == PGO && !p.code.hasStartLine {
		return nil, errors.New("export: no sampled function has a start line, which PGO needs: " +
			"the profiled Go binary must be at hand, and lines must be read")
	}
	if s, ok := src.(interface{ Summary() symbolize.Summary }); ok && p.Flavor == PerfToProfile {
		p.addLost(s.Summary().Lost)
	}
	return p, nil
}

func (p *profiler) add(samples []relay.Sample) error {
	var (
		event *perfdata.Event
		span  *timeSpan
	)
	for i := range samples {
		s := &samples[i]
		if s.Event != event {
			event = s.Event
			if span = p.spans[event]; span == nil {
				span = new(timeSpan)
				p.spans[event] = span
			}
		}
		if s.Time != 0 && (span.first == 0 || s.Time < span.first) {
			span.first = s.Time
		}
		span.last = max(span.last, s.Time)

		frames := s.Stack.Frames
		for p.Flavor == PGO && len(frames) > 1 && frames[0].Mode == perfdata.ModeKernel {
			frames = frames[1:]
		}
		labels := p.labelsOf(s.Thread)
		if s.SPE != nil && !p.NoLabels {
			labels = p.withSPELabels(labels, s.SPE)
		}
		w := p.sample(s.Event, labels, frames)
		w.count++
		w.period += s.Period
	}
	return nil
}

// sample returns the weight of the profile's sample with the given properties.
func (p *profiler) sample(e *perfdata.Event, labels int, frames []*symbolize.Frame) *weight {
	key := binary.AppendUvarint(p.key[:0], uint64(p.events.Number(e)))
	key = binary.AppendUvarint(key, uint64(labels))
	for _, f := range frames {
		id, ok := p.frames.Get(f)
		if !ok {
			id = p.code.location(f)
			p.frames.Put(f, id)
		}
		key = binary.AppendUvarint(key, uint64(id))
	}
	p.key = key
	_, w := p.samples.add(key)
	return w
}

// addLost counts lost samples for the default event. They have no period.
func (p *profiler) addLost(n int64) {
	order := p.events.Order(p.info)
	if n <= 0 || len(order) == 0 {
		return
	}
	lost := &symbolize.Frame{Map: &maps.Map{Size: 1, DSO: &maps.DSO{Path: "[lost]", Kind: maps.Anon}}}
	p.sample(p.events.First[p.defaultEvent(order)], p.labelsOf(new(maps.Thread)), []*symbolize.Frame{lost}).count += uint64(n)
}

// labelsOf returns the number of the encoded labels of t.
func (p *profiler) labelsOf(t *maps.Thread) int {
	n, ok := p.threads.Get(t)
	if ok {
		return n
	}
	b := p.scratch[:0]
	if !p.NoLabels {
		if t.Comm != "" {
			b = appendMessage(b, sampleLabel,
				field{labelKey, p.code.str("comm")}, field{labelStr, p.code.str(t.Comm)})
		}
		b = p.appendIDLabel(p.appendIDLabel(b, "pid", t.PID), "tid", t.TID)
	}
	p.scratch = b
	n, _ = p.labels.add(b)
	p.threads.Put(t, n)
	return n
}

func (p *profiler) appendIDLabel(b []byte, name string, id int) []byte {
	if id < 0 {
		return b
	}
	key := p.code.str(name)
	if id == 0 {
		// pprof drops a zero that has no unit. The key is the unit it assumes.
		return appendMessage(b, sampleLabel, field{labelKey, key}, field{labelUnit, key})
	}
	return appendMessage(b, sampleLabel, field{labelKey, key}, field{labelNum, uint64(id)})
}

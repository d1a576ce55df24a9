package otlp_test

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/internal/events"
	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/fixture/otlptest"
	"github.com/perfsym/perfsym/internal/fixture/samples"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/objfile"
	"github.com/perfsym/perfsym/symbolize/otlp"
)

var (
	clock = &perfdata.Event{Name: "cpu-clock", Attr: perfdata.Attr{
		Type: perfdata.EventSoftware, Config: perfdata.SoftwareCPUClock, Flags: perfdata.AttrFreq, SamplePeriod: 100,
	}}
	worker = &maps.Thread{PID: 40, TID: 41, Comm: "worker"}
	app    = &maps.Map{Start: 0x55000, Size: 0x100000, Offset: 0x1000, DSO: &maps.DSO{Path: "/bin/app", BuildID: "\xab\xcd"}}
)

func frame(m *maps.Map, addr uint64, name string, lines ...objfile.Line) *symbolize.Frame {
	return &symbolize.Frame{Addr: addr, Map: m, Symbol: &objfile.Symbol{Name: name, Mangled: name}, Lines: lines}
}

func sample(e *perfdata.Event, period uint64, frames ...*symbolize.Frame) symbolize.Sample {
	return symbolize.Sample{Event: e, Thread: worker, Period: period, Leaf: frames[0], Stack: &symbolize.Stack{Frames: frames}}
}

// distinct returns n samples of the clock, each in a function of its own whose
// name has at least the given length.
func distinct(n, nameLen int) *samples.List {
	list := &samples.List{Events: []*perfdata.Event{clock}}
	for i := range n {
		list.Samples = append(list.Samples, sample(clock, 1e7, frame(app, app.Start+uint64(i), fmt.Sprintf("f%0*d", nameLen, i))))
	}
	return list
}

func written(t *testing.T, src symbolize.Source, o *otlp.Options) []otlptest.Profile {
	t.Helper()
	var b bytes.Buffer
	if err := otlp.Write(&b, src, o); err != nil {
		t.Fatal(err)
	}
	profiles, err := otlptest.Decode(b.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	return profiles
}

func TestEachEventIsAProfile(t *testing.T) {
	var (
		big, little = &perfdata.Event{Name: "cpu_core/cycles/"}, &perfdata.Event{Name: "cpu_atom/cycles/"}
		idle        = &perfdata.Event{Name: "instructions"}
		dummy       = &perfdata.Event{Name: "dummy", Attr: perfdata.Attr{Type: perfdata.EventSoftware, Config: perfdata.SoftwareDummy}}
		offCPU      = events.NewWait(events.OffCPU)
		moved       = &maps.Map{Start: 0x900000, Size: app.Size, Offset: app.Offset, DSO: app.DSO}

		main   = frame(app, 0x55125, "main")
		hash   = frame(app, 0x55210, "lookup", objfile.Line{Func: "hash", File: "h.h", Line: 3}, objfile.Line{Func: "lookup", File: "m.c", Line: 22})
		read   = frame(&maps.Map{Start: 1 << 63, Size: 1 << 63, DSO: &maps.DSO{Path: "[kernel.kallsyms]_text", Kind: maps.Kernel}}, 1<<63+4, "sys_read")
		script = frame(&maps.Map{Start: 0x7000, Size: 16, DSO: &maps.DSO{Path: "jit-1.dump", Kind: maps.JIT}}, 0x7004, "js:\xff")
		stray  = &symbolize.Frame{Addr: 0x10, Reason: symbolize.Unmapped}
	)
	main.Caller, read.Mode = true, perfdata.ModeKernel
	slept := sample(offCPU, 5000, read)
	slept.Wait = symbolize.Slept
	got := written(t, &samples.List{Events: []*perfdata.Event{dummy, clock, big, little, idle, offCPU}, Samples: []symbolize.Sample{
		sample(big, 300, script, stray), sample(little, 400, script, stray), slept, sample(big, math.MaxUint64, main), sample(big, 1, main),
		sample(clock, 1e7, hash, main), sample(clock, 1e7, frame(moved, 0x900210, "lookup", hash.Lines...), main),
	}}, &otlp.Options{Service: "shop"})

	const (
		thread = "process.pid=40 thread.id=41 thread.name=worker"
		inApp  = " /bin/app process.executable.build_id.gnu=abcd profile.frame.type=native"
	)
	attributes := func(unnamed int, event string) string {
		return fmt.Sprintf("service.name=shop perfsym.lost_samples=0 perfsym.unnamed_frames=%d perfsym.event=%s", unnamed, event)
	}
	want := []otlptest.Profile{
		{Type: "samples/count", Period: "10000000 cpu/nanoseconds", Attributes: attributes(0, "cpu-clock"), Samples: []otlptest.Sample{
			{Value: 2, Attributes: thread, Stack: []string{"hash h.h:3 lookup m.c:22 0x1210" + inApp, "main :0 0x1124" + inApp}},
		}},
		{Type: "cycles/count", Attributes: attributes(2, "cycles"), Samples: []otlptest.Sample{
			{Value: 700, Attributes: thread, Stack: []string{
				`js:\xff :0 0x7004 jit-1.dump profile.frame.type=jit`, "0x10 profile.frame.type=native perfsym.reason=unmapped",
			}},
			{Value: math.MaxInt64, Attributes: thread, Stack: []string{"main :0 0x1124" + inApp}},
		}},
		{Type: "instructions/count", Attributes: attributes(0, "instructions")},
		{Type: "off_cpu/nanoseconds", Attributes: attributes(0, "off-cpu"), Samples: []otlptest.Sample{
			{Value: 5000, Attributes: thread + " perfsym.wait=slept", Stack: []string{"sys_read :0 0x4 [kernel.kallsyms] profile.frame.type=kernel"}},
		}},
	}
	for i := range got {
		got[i].Start, got[i].Length = 0, 0
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestOwnLabelsAndValues(t *testing.T) {
	main := frame(app, 0x55125, "main")
	src := &samples.List{Samples: []symbolize.Sample{sample(clock, 1, main), sample(clock, 2, main), sample(clock, 30, main)}}
	var got []string
	for _, p := range written(t, src, &otlp.Options{
		Labels: func(s *symbolize.Sample) []symbolize.Label {
			return []symbolize.Label{{Key: "tens", Number: int64(s.Period / 10), Unit: "ms"}, {Key: "thread.id", Text: "mine"}}
		},
		Values: []symbolize.Value{{Name: "energy", Unit: "J", Of: func(s *symbolize.Sample) int64 { return int64(s.Period % 10) }}},
	}) {
		for _, s := range p.Samples {
			got = append(got, fmt.Sprint(p.Type, " ", s.Value, strings.TrimPrefix(s.Attributes, "process.pid=40 thread.id=41 thread.name=worker")))
		}
	}
	if want := []string{"samples/count 2 tens=0ms", "samples/count 1 tens=3ms", "energy/J 3 tens=0ms"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// recording has a sample of one unmapped frame at 1 s and at 3.5 s of a clock
// that began at the Unix time 100 s, and a loss at 3 s.
func recording(t *testing.T, wall uint64) *symbolize.Reader {
	info := fixture.Info(true)
	info.Clock = perfdata.Clock{ID: 1, Wall: wall}
	lost := &perfdata.Lost{RecordHeader: perfdata.RecordHeader{Time: 3e9}, Count: 9}
	data := fixture.Recording(t, info, fixture.Sample(1e9, 7, 0x10), lost, fixture.Sample(3.5e9, 7, 0x10))
	r, err := symbolize.NewReader(t.Context(), bytes.NewReader(data), nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	return r
}

func TestTimesAndCounts(t *testing.T) {
	var got []string
	add := func(src symbolize.Source) {
		for _, p := range written(t, src, nil) {
			got = append(got, fmt.Sprint(p.Start/1e6, p.Length/1e6, strings.Fields(p.Attributes)[1:3], " ", p.Period))
		}
	}
	add(recording(t, 100e9))
	for w, err := range recording(t, 100e9).Windows(time.Second) {
		if err != nil {
			t.Fatal(err)
		}
		add(w)
	}
	want := []string{
		"101000 2500 [perfsym.lost_samples=9 perfsym.unnamed_frames=2] 1000 cpu/nanoseconds",
		"101000 1000 [perfsym.lost_samples=0 perfsym.unnamed_frames=1] 1000 cpu/nanoseconds",
		"102000 1000 [perfsym.lost_samples=0 perfsym.unnamed_frames=0] 1000 cpu/nanoseconds",
		"103000 500 [perfsym.lost_samples=9 perfsym.unnamed_frames=1] 1000 cpu/nanoseconds",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestRecordingWithoutAClockHasJustEnded(t *testing.T) {
	before := uint64(time.Now().UnixNano())
	p := written(t, recording(t, 0), nil)[0]
	if last := p.Start + p.Length - 1; last < before || last > uint64(time.Now().UnixNano()) {
		t.Errorf("the last sample is at %d, and the call began at %d", last, before)
	}
}

func TestSummedWaitsDoNotStretchAProfile(t *testing.T) {
	src := distinct(3, 1)
	src.Samples[0].Time, src.Samples[1].Time, src.Samples[2].Time = 1e9, 3e9, 0xffffffff<<32
	before := uint64(time.Now().UnixNano())
	if p := written(t, src, nil)[0]; p.Length != 2e9+1 || p.Start+p.Length < before {
		t.Errorf("the profile starts at %d and lasts %d ns; the call began at %d", p.Start, p.Length, before)
	}
}

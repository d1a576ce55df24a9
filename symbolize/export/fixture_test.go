package export_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// A source gives the samples that next makes, until that returns an error.
type source struct {
	info perfdata.Info
	next func() (*symbolize.Sample, error)
}

func (s *source) Info() *perfdata.Info             { return &s.info }
func (s *source) Next() (*symbolize.Sample, error) { return s.next() }

// list returns a source of the samples. Like a Reader, it reuses its Sample.
func list(events []*perfdata.Event, samples ...symbolize.Sample) *source {
	var current symbolize.Sample
	return &source{info: perfdata.Info{Events: events}, next: func() (*symbolize.Sample, error) {
		if len(samples) == 0 {
			return nil, io.EOF
		}
		current, samples = samples[0], samples[1:]
		return &current, nil
	}}
}

func sample(e *perfdata.Event, t *maps.Thread, period uint64, frames ...*symbolize.Frame) symbolize.Sample {
	return symbolize.Sample{Event: e, Thread: t, CPU: -1, Period: period, Leaf: frames[0], Stack: &symbolize.Stack{Frames: frames}}
}

func hardware(name string) *perfdata.Event {
	return &perfdata.Event{Name: name, Attr: perfdata.Attr{Flags: perfdata.AttrFreq, SamplePeriod: 4000}}
}

func frame(m *maps.Map, addr uint64, name string, offset uint64, lines ...objfile.Line) *symbolize.Frame {
	return &symbolize.Frame{Addr: addr, Map: m, Symbol: &objfile.Symbol{Name: name, Mangled: name}, Offset: offset, Lines: lines}
}

func caller(f *symbolize.Frame) *symbolize.Frame {
	f.Caller = true
	return f
}

// A small program: main calls lookup, which has hash inlined and may enter the
// kernel.
var (
	clock = &perfdata.Event{Name: "cpu-clock", Attr: perfdata.Attr{
		Type: perfdata.EventSoftware, Config: perfdata.SoftwareCPUClock,
		Flags: perfdata.AttrFreq, SamplePeriod: 1000, SampleType: perfdata.SampleCallchain,
	}}
	dummy     = &perfdata.Event{Name: "dummy:HG", Attr: perfdata.Attr{Type: perfdata.EventSoftware, Config: perfdata.SoftwareDummy}}
	onlyClock = []*perfdata.Event{clock}

	worker = &maps.Thread{PID: 40, TID: 41, Comm: "worker"}
	idle   = &maps.Thread{Comm: "swapper"}

	appMap    = &maps.Map{Start: 0x55000, Size: 0x3000, Offset: 0x1000, DSO: &maps.DSO{Path: "/bin/app", BuildID: "\xab\xcd"}}
	libMap    = &maps.Map{Start: 0x7f000, Size: 0x1000, DSO: &maps.DSO{Path: "/lib/libz.so.1"}}
	kernelMap = &maps.Map{Start: 0xffffffff81000000, Size: 1 << 24, Offset: 0xffffffff81000000, DSO: &maps.DSO{Path: "[kernel.kallsyms]_text", Kind: maps.Kernel}}

	inMain = caller(frame(appMap, 0x55125, "main", 0x25,
		objfile.Line{Func: "main", Mangled: "main", File: "main.c", Line: 9, StartLine: 5}))
	inHash = frame(appMap, 0x55210, "lookup", 0x10,
		objfile.Line{Func: "hash", Mangled: "_Z4hashv", File: "hash.h", Line: 3, Column: 7, StartLine: 2},
		objfile.Line{Func: "lookup", Mangled: "lookup", File: "main.c", Line: 22, StartLine: 20})
	inKernel = &symbolize.Frame{
		Addr: 0xffffffff81000104, Map: kernelMap, Mode: perfdata.ModeKernel,
		Symbol: &objfile.Symbol{Name: "sys_read", Mangled: "sys_read"}, Offset: 4,
	}
	inLib    = &symbolize.Frame{Addr: 0x7f010, Map: libMap, Reason: symbolize.NoFile}
	unmapped = &symbolize.Frame{Addr: 0x10, Caller: true, Reason: symbolize.Unmapped}
)

// A format is one of the functions that write.
type format struct {
	name  string
	write func(io.Writer, symbolize.Source) error
}

var formats = []format{
	{"Script", func(w io.Writer, s symbolize.Source) error { return export.Script(w, s, nil) }},
	{"JSON", func(w io.Writer, s symbolize.Source) error { return export.JSON(w, s, nil) }},
	{"Folded", func(w io.Writer, s symbolize.Source) error { return export.Folded(w, s, nil) }},
	{"WritePprof", func(w io.Writer, s symbolize.Source) error { return export.WritePprof(w, s, nil) }},
}

func text(t testing.TB, write func(io.Writer) error) string {
	t.Helper()
	var b bytes.Buffer
	if err := write(&b); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func mustPprof(t testing.TB, src symbolize.Source, o *export.PprofOptions) *profile.Profile {
	t.Helper()
	p, err := export.Pprof(src, o)
	if err == nil {
		err = p.CheckValid()
	}
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// random returns n samples, the same at each call, over the given number of
// frames. As in a real recording, a few frames are in most stacks.
func random(n, distinct int) []symbolize.Sample {
	rng := rand.New(rand.NewPCG(1, 2))
	frames := make([]*symbolize.Frame, distinct)
	for i := range frames {
		name := fmt.Sprintf("pkg/path.(*Type).Method%d", i/8)
		frames[i] = frame(appMap, appMap.Start+uint64(i), name, uint64(i%8), objfile.Line{Func: name, File: "file.go", Line: i + 1})
	}
	zipf := rand.NewZipf(rng, 1.2, 4, uint64(distinct-1))
	samples := make([]symbolize.Sample, n)
	for i := range samples {
		stack := make([]*symbolize.Frame, 1+rng.IntN(28))
		for j := range stack {
			stack[j] = frames[zipf.Uint64()]
		}
		samples[i] = sample(clock, worker, 1+rng.Uint64N(9), stack...)
		samples[i].Time = uint64(i+1) * 1000
	}
	return samples
}

package report_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/cmd/internal/report"
	"github.com/perfsym/perfsym/internal/fixture/samples"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// program has a recursive function, walk, with step inlined in it. Its frames
// have lines only if the options say that they are needed.
func program(o report.Options) *samples.List {
	app, lib := &maps.Map{DSO: &maps.DSO{Path: "/bin/app"}}, &maps.Map{DSO: &maps.DSO{Path: "/lib/libz.so"}}
	frame := func(m *maps.Map, name string, lines ...objfile.Line) *symbolize.Frame {
		if !o.NeedsLines() {
			lines = nil
		}
		return &symbolize.Frame{Map: m, Symbol: &objfile.Symbol{Name: name}, Lines: lines}
	}
	main := frame(app, "main", objfile.Line{File: "a.c", Line: 9})
	walk := frame(app, "walk", objfile.Line{Func: "step", File: "a.h", Line: 2}, objfile.Line{File: "a.c", Line: 5})
	deflate := frame(lib, "deflate_with_a_long_name")
	core, atom := &perfdata.Event{Name: "cpu_core/cycles/"}, &perfdata.Event{Name: "cpu_atom/cycles/"}
	l := &samples.List{Events: []*perfdata.Event{core, atom}}
	add := func(e *perfdata.Event, tid int, period uint64, frames ...*symbolize.Frame) {
		l.Samples = append(l.Samples, symbolize.Sample{
			Event: e, Thread: &maps.Thread{TID: tid, Comm: "app"}, Period: period, Stack: &symbolize.Stack{Frames: frames},
		})
	}
	add(core, 1, 30, walk, walk, walk, main)
	add(atom, 2, 20, walk, main)
	add(core, 1, 40, deflate, walk, main)
	add(core, 2, 10, &symbolize.Frame{})
	return l
}

func TestWrite(t *testing.T) {
	for name, test := range map[string]struct {
		o    report.Options
		want string
	}{
		"default": {report.Options{}, `
  Total     Self  Samples  Symbol                    File
 90.00%   50.00%        2  walk                      /bin/app
 90.00%    0.00%        0  main                      /bin/app
 90.00%    0.00%        0  step (inlined)            /bin/app
 40.00%   40.00%        1  deflate_with_a_long_name  /lib/libz.so
 10.00%   10.00%        1  [unknown]                 [unknown]
`},
		"no children, narrow screen": {report.Options{NoChildren: true, Top: 2, Screen: console.Screen{Width: 40, Height: 24}}, `
   Self  Samples  Symbol         File
 50.00%        2  walk           app
 40.00%        1  deflat…g_name  libz.so
(1 more row)
`},
		"line": {report.Options{By: report.Keys{report.Line}}, `
  Total     Self  Samples  Line
 90.00%   50.00%        2  a.h:2
 90.00%    0.00%        0  a.c:5
 90.00%    0.00%        0  a.c:9
 50.00%   50.00%        2  [unknown]
`},
		"line, no inline": {report.Options{By: report.Keys{report.Line}, NoInline: true, NoChildren: true}, `
   Self  Samples  Line
 50.00%        2  [unknown]
 50.00%        2  a.c:5
`},
		"thread and file": {report.Options{By: report.Keys{report.Thread, report.File}}, `
  Total     Self  Samples  Thread  File
 70.00%   30.00%        1  1:app   /bin/app
 40.00%   40.00%        1  1:app   /lib/libz.so
 20.00%   20.00%        1  2:app   /bin/app
 10.00%   10.00%        1  2:app   [unknown]
`},
		"command": {report.Options{By: report.Keys{report.Command}}, `
   Self  Samples  Command
100.00%        4  app
`},
	} {
		var got strings.Builder
		if err := report.Write(&got, program(test.o), test.o); err != nil {
			t.Fatal(err)
		}
		want := "cycles: 4 samples, 100 events" + test.want
		if diff := cmp.Diff(strings.Split(want, "\n"), strings.Split(got.String(), "\n")); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestATableForEachEvent(t *testing.T) {
	o := report.Options{By: report.Keys{report.Command}}
	src := program(o)
	clock := &perfdata.Event{Name: "cpu-clock", Attr: perfdata.Attr{Type: perfdata.EventSoftware}}
	src.Events = append([]*perfdata.Event{clock}, src.Events...)
	src.Samples[3].Event, src.Samples[3].Period = clock, 1_500_000_000
	var got strings.Builder
	if err := report.Write(&got, src, o); err != nil {
		t.Fatal(err)
	}
	const want = `cpu-clock: 1 sample, 1.500 s
   Self  Samples  Command
100.00%        1  app

cycles: 3 samples, 90 events
   Self  Samples  Command
100.00%        3  app
`
	if got.String() != want {
		t.Errorf("got:\n%swant:\n%s", &got, want)
	}
}

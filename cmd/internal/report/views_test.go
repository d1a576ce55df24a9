package report_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/cmd/internal/report"
	"github.com/perfsym/perfsym/internal/events"
	"github.com/perfsym/perfsym/internal/fixture/samples"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/perfdata/tracepoint"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

func checkText(t *testing.T, name, want, got string) {
	t.Helper()
	if diff := cmp.Diff(strings.Split(want, "\n"), strings.Split(got, "\n")); diff != "" {
		t.Errorf("%s (-want +got):\n%s", name, diff)
	}
}

func stacks(t *testing.T, text string) (s report.Stacks) {
	if err := s.Set(text); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestViews(t *testing.T) {
	for name, test := range map[string]struct {
		o    report.Options
		want string
	}{
		"callers": {report.Options{Callers: "walk", NoInline: true}, `
  Total  Samples  Callers
 90.00%        3  walk
 60.00%        2    main
 30.00%        1    walk
 30.00%        1      walk
 30.00%        1        main
`},
		"callees": {report.Options{Callees: "main", Limit: 35}, `
  Total     Self  Samples  Callees
 90.00%    0.00%        3  main
 90.00%    0.00%        3    walk
 90.00%   20.00%        3      step (inlined)
 40.00%   40.00%        1        deflate_with_a_long_name
`},
		"chosen rows keep their shares": {report.Options{Files: []string{"app"}, Symbols: []string{"main", "deflate_with_a_long_name"}}, `
  Total     Self  Samples  Symbol  File
 90.00%    0.00%        0  main    /bin/app
`},
		"folded": {report.Options{By: report.Keys{report.Command}, NoChildren: true, NoInline: true, Stacks: stacks(t, "folded,15,caller,period")}, `
    Self  Samples  Command
 100.00%        4  app
40 main;walk;deflate_with_a_long_name
30 main;walk;walk;walk
20 main;walk
`},
		"limit": {report.Options{By: report.Keys{report.Symbol}, NoChildren: true, Limit: 45}, `
   Self  Samples  Symbol
 50.00%        2  walk
(2 more rows)
`},
	} {
		var got strings.Builder
		if err := report.Write(&got, program(test.o), test.o); err != nil {
			t.Fatal(err)
		}
		checkText(t, name, "cycles: 4 samples, 100 events"+test.want, got.String())
	}
}

func TestAskingForWhatIsNotThere(t *testing.T) {
	for want, o := range map[string]report.Options{
		"these have it in their names: walk": {Callers: "wal"},
		"record with -d":                     {By: report.Keys{report.Data}},
		"--all-cgroups":                      {By: report.Keys{report.Symbol, report.Cgroup}},
		"record with -b":                     {Branches: true},
		`has a field "fd"`:                   {By: report.Keys{"field:fd"}},
	} {
		if err := report.Write(new(strings.Builder), program(o), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

var (
	cycles = &perfdata.Event{Name: "cycles"}
	git    = &maps.Map{DSO: &maps.DSO{Path: "/usr/bin/git"}}
)

func named(name string) *symbolize.Frame {
	return &symbolize.Frame{Map: git, Symbol: &objfile.Symbol{Name: name}}
}

func at(f *symbolize.Frame) symbolize.Sample {
	return symbolize.Sample{Event: cycles, Thread: new(maps.Thread), Period: 10, Stack: &symbolize.Stack{Frames: []*symbolize.Frame{f}}}
}

func TestATreeWithoutStacksSaysSo(t *testing.T) {
	for fields, want := range map[perfdata.SampleType]bool{perfdata.SampleIP: true, perfdata.SampleCallchain: false} {
		s := at(named("malloc"))
		s.Event = &perfdata.Event{Name: "cycles", Attr: perfdata.Attr{SampleType: fields}}
		warned := false
		o := report.Options{Callers: "malloc", Warn: func(err error) { warned = strings.Contains(err.Error(), "record with -g") }}
		if err := report.Write(new(strings.Builder), &samples.List{Samples: []symbolize.Sample{s}}, o); err != nil || warned != want {
			t.Errorf("samples with %v: got the error %v and a warning: %v; want a warning: %v", fields, err, warned, want)
		}
	}
}

func TestJSONOfOtherKeys(t *testing.T) {
	const odd = "<a href=\"\x1b\n\">"
	s := at(&symbolize.Frame{Map: git, Reason: symbolize.Stripped, Start: 0x2ab160})
	s.Event = &perfdata.Event{Name: "probe", Format: &tracepoint.Format{}}
	s.Wait, s.Cgroup, s.Data, s.CPU = symbolize.Preempted, "/"+odd, named("counter"), 3
	o := report.Options{JSON: true, NoChildren: true}
	if err := o.By.Set("sym,wait,cgroup,data,cpu"); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := report.Write(&out, &samples.List{Samples: []symbolize.Sample{s, s}}, o); err != nil {
		t.Fatal(err)
	}
	var got map[string]any
	if err := json.Unmarshal([]byte(out.String()), &got); err != nil {
		t.Fatal(err)
	}
	want := map[string]any{
		"event": "probe", "symbol": "[git+0x2ab160]", "wait": "preempted", "cgroup": "/" + odd, "data": "counter", "cpu": "3",
		"samples": 2.0, "self": 20.0, "self_percent": 100.0,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestBranches(t *testing.T) {
	f, g := named("f"), named("g\x1b")
	f.Addr, g.Addr = 1, 2
	s := at(f)
	s.Branches = []symbolize.Branch{{From: f, To: g, Cycles: 3, Mispredicted: true}, {From: g, To: f, Cycles: 1}, {From: f, To: g, Cycles: 4}, {From: f, To: g, Cycles: 2}}
	var got strings.Builder
	if err := report.Write(&got, &samples.List{Samples: []symbolize.Sample{s}}, report.Options{Branches: true, By: report.Keys{report.Symbol}}); err != nil {
		t.Fatal(err)
	}
	checkText(t, "branches", `cycles: 1 sample, 10 events
  Share  Branches  Mispredicted  Cycles  From symbol  To symbol
 75.00%         3        33.33%     3.0  f            g\x1b
 25.00%         1         0.00%     1.0  g\x1b        f
`, got.String())

	var warning error
	o := report.Options{Branches: true, Symbols: []string{"none"}, Warn: func(err error) { warning = err }}
	if err := report.Write(&got, &samples.List{Samples: []symbolize.Sample{s}}, o); err != nil || warning == nil {
		t.Errorf("a choice of no branch gives the error %v and the warning %v; want only a warning", err, warning)
	}
}

func TestDiffTellsChangeFromNoise(t *testing.T) {
	count := func(file string, counts map[string]int) *report.Counts {
		var l samples.List
		for name, n := range counts {
			f := named(name)
			f.Map = &maps.Map{DSO: &maps.DSO{Path: file}}
			for range n {
				l.Samples = append(l.Samples, at(f))
			}
		}
		c, err := report.Count(&l, report.Options{NoChildren: true}.ForDiff())
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	// Three standard deviations of 400 against 430 samples are 86 samples, and
	// of 2 against none 4.
	before := count("/old/app", map[string]int{"parse": 598, "hash": 400, "gone": 2})
	after := count("/new/app-2", map[string]int{"parse": 70, "hash": 430})
	var got strings.Builder
	if err := report.WriteDiff(&got, before, after, true); err != nil {
		t.Fatal(err)
	}
	checkText(t, "diff", `cycles: before 1000 samples, 10000 events; after 500 samples, 5000 events
Before   After   Change   Before  After  Change   Symbol
59.80%  14.00%  -45.80%     5980    700   -5280   parse
40.00%  86.00%  +46.00%     4000   4300    +300~  hash
 0.20%   0.00%   -0.20%~      20      0     -20~  gone
(~ marks a change that sampling noise explains)
`, got.String())
	if err := report.WriteDiff(&got, before, count("/app", nil), false); err == nil {
		t.Error("no error for recordings without a common event")
	}
}

func TestARowThatFewSamplesMissIsNoise(t *testing.T) {
	count := func(period uint64, rare, all int) *report.Counts {
		var l samples.List
		for i := range all {
			s := at(named(map[bool]string{true: "rare", false: "rest"}[i < rare]))
			s.Period = period
			l.Samples = append(l.Samples, s)
		}
		c, err := report.Count(&l, report.Options{NoChildren: true, JSON: true, Symbols: []string{"rare"}}.ForDiff())
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	// 100 samples all miss a share of 1 % with a chance of 37 %, and one of 20 % next to never.
	for rare, want := range map[int]string{
		20:  `"share_is_noise":true,"weight_is_noise":true`,
		400: `"share_is_noise":false,"weight_is_noise":false`,
	} {
		var got strings.Builder
		if err := report.WriteDiff(&got, count(10, rare, 2000), count(200, 0, 100), false); err != nil || !strings.Contains(got.String(), want) {
			t.Errorf("%d samples of 2000 against 0 of 100: got %s, %v; want %s", rare, &got, err, want)
		}
	}
}

func TestDiffMatchesWhatABuildChanges(t *testing.T) {
	count := func(stack ...*symbolize.Frame) *report.Counts {
		s := at(nil)
		s.Stack.Frames = stack
		c, err := report.Count(&samples.List{Samples: []symbolize.Sample{s}}, report.Options{}.ForDiff())
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	optimized := named("walk.isra.0")
	optimized.Lines = []objfile.Line{{Func: "step"}, {Func: "walk"}}
	before := count(named("step"), named("walk"), named("JS:*main /old/a.js:1:14"))
	after := count(optimized, named("JS:*main /new/a.js:7:14"))
	var got strings.Builder
	if err := report.WriteDiff(&got, before, after, false); err != nil {
		t.Fatal(err)
	}
	checkText(t, "diff", `cycles: before 1 sample, 10 events; after 1 sample, 10 events
 Before    After  Change   Before  After  Change   Symbol
100.00%  100.00%  +0.00%~      10     10      +0~  JS:*main (a.js)
100.00%  100.00%  +0.00%~      10     10      +0~  step
100.00%  100.00%  +0.00%~      10     10      +0~  walk
(~ marks a change that sampling noise explains)
`, got.String())
}

// diffOfTwo compares one sample of 1 s with one of 4 s.
func diffOfTwo(t *testing.T, before, after *perfdata.Event) (string, error) {
	count := func(e *perfdata.Event, period uint64) *report.Counts {
		s := at(named("lock"))
		s.Event, s.Period = e, period
		c, err := report.Count(&samples.List{Samples: []symbolize.Sample{s}}, report.Options{NoChildren: true}.ForDiff())
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	var got strings.Builder
	err := report.WriteDiff(&got, count(before, 1e9), count(after, 4e9), false)
	return got.String(), err
}

func TestALongerWaitIsNoNoise(t *testing.T) {
	got, err := diffOfTwo(t, events.NewWait(events.OffCPU), events.NewWait(events.OffCPU))
	if err != nil || !strings.Contains(got, "+3.000s") || strings.Contains(got, "~") {
		t.Errorf("got %q, %v; want +3.000s with no mark", got, err)
	}
}

func TestDiffMatchesEventsHoweverSpelled(t *testing.T) {
	event := func(name string, typ perfdata.EventType, config uint64) *perfdata.Event {
		e := &perfdata.Event{Name: name, Attr: perfdata.Attr{Type: typ, Config: config}}
		if strings.HasSuffix(name, ":u") {
			e.Attr.Flags = perfdata.AttrExcludeKernel
		}
		return e
	}
	const hw, sw, tp = perfdata.EventHardware, perfdata.EventSoftware, perfdata.EventTracepoint
	for _, tt := range []struct {
		before, after *perfdata.Event
		match         bool
	}{
		{event("cpu-clock:ppp", sw, 0), event("cpu-clock", sw, 0), true},
		{event("task-clock", sw, 1), event("cpu-clock", sw, 0), true},
		{event("cpu_core/cycles/P", hw, 4<<32), event("cycles", hw, 0), true},
		{event("cycles:u", hw, 0), event("cycles", hw, 0), false},
		{event("instructions", hw, 1), event("cycles", hw, 0), false},
		{event("cpu-clock", sw, 0), event("cycles", hw, 0), false},
		{event("sched:sched_switch", tp, 300), event("sched:sched_waking", tp, 300), false},
	} {
		if _, err := diffOfTwo(t, tt.before, tt.after); (err == nil) != tt.match {
			t.Errorf("%s and %s: got %v, want a match: %v", tt.before.Name, tt.after.Name, err, tt.match)
		}
	}
}

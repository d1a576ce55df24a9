package export_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/google/pprof/profile"

	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export"
)

func at(time uint64, s symbolize.Sample) symbolize.Sample {
	s.Time = time
	return s
}

func TestPprof(t *testing.T) {
	again := *inHash
	src := list([]*perfdata.Event{dummy, clock},
		at(5000, sample(clock, idle, 7, inKernel)),
		at(6000, sample(clock, worker, 10, inHash, inMain)),
		at(7000, sample(clock, worker, 20, &again, inMain)),
		at(9000, sample(clock, &maps.Thread{PID: -1, TID: -1, Comm: ":-1"}, 1, inLib, unmapped)))
	src.info.Version, src.info.Cmdline = "6.1", []string{"perf", "record", "-g"}
	src.info.Clock = perfdata.Clock{Wall: 1_700_000_000_000_000_000, Time: 4000}

	app := &profile.Mapping{
		ID: 2, Start: 0x55000, Limit: 0x58000, Offset: 0x1000, File: "/bin/app", BuildID: "abcd",
		HasFunctions: true, HasFilenames: true, HasLineNumbers: true, HasInlineFrames: true,
	}
	kernel := &profile.Mapping{
		ID: 1, Start: 0xffffffff81000000, Limit: 0xffffffff82000000, Offset: 0xffffffff81000000,
		File: "[kernel.kallsyms]_text", KernelRelocationSymbol: "_text", HasFunctions: true,
	}
	lib := &profile.Mapping{ID: 3, Start: 0x7f000, Limit: 0x80000, File: "/lib/libz.so.1", HasFunctions: true}
	fn := []*profile.Function{
		{ID: 1, Name: "sys_read", SystemName: "sys_read"},
		{ID: 2, Name: "hash", SystemName: "_Z4hashv", Filename: "hash.h", StartLine: 2},
		{ID: 3, Name: "lookup", SystemName: "lookup", Filename: "main.c", StartLine: 20},
		{ID: 4, Name: "main", SystemName: "main", Filename: "main.c", StartLine: 5},
		{ID: 5, Name: "[libz.so.1]"},
		{ID: 6, Name: "[unknown]"},
	}
	loc := []*profile.Location{
		{ID: 1, Mapping: kernel, Address: 0xffffffff81000104, Line: []profile.Line{{Function: fn[0]}}},
		{ID: 2, Mapping: app, Address: 0x55210, Line: []profile.Line{{Function: fn[1], Line: 3, Column: 7}, {Function: fn[2], Line: 22}}},
		{ID: 3, Mapping: app, Address: 0x55124, Line: []profile.Line{{Function: fn[3], Line: 9}}},
		{ID: 4, Mapping: lib, Address: 0x7f010, Line: []profile.Line{{Function: fn[4]}}},
		{ID: 5, Address: 0xf, Line: []profile.Line{{Function: fn[5]}}},
	}
	want := &profile.Profile{
		SampleType:        []*profile.ValueType{{Type: "cpu-clock_sample", Unit: "count"}, {Type: "cpu-clock_event", Unit: "nanoseconds"}},
		DefaultSampleType: "cpu-clock_event",
		PeriodType:        &profile.ValueType{Type: "cpu-clock_event", Unit: "nanoseconds"},
		Period:            1000000,
		TimeNanos:         1_700_000_000_000_001_000,
		DurationNanos:     4000,
		Comments:          []string{"perf-version:6.1", "perf-command:perf record -g"},
		Mapping:           []*profile.Mapping{app, kernel, lib},
		Function:          fn,
		Location:          loc,
		Sample: []*profile.Sample{
			{
				Location: loc[:1], Value: []int64{1, 7}, Label: map[string][]string{"comm": {"swapper"}},
				NumLabel: map[string][]int64{"pid": {0}, "tid": {0}}, NumUnit: map[string][]string{"pid": {"pid"}, "tid": {"tid"}},
			},
			{
				Location: loc[1:3], Value: []int64{2, 30}, Label: map[string][]string{"comm": {"worker"}},
				NumLabel: map[string][]int64{"pid": {40}, "tid": {41}},
			},
			{Location: loc[3:], Value: []int64{1, 1}, Label: map[string][]string{"comm": {":-1"}}},
		},
	}
	opts := cmp.Options{cmpopts.EquateEmpty(), cmpopts.IgnoreUnexported(profile.Profile{}, profile.ValueType{},
		profile.Sample{}, profile.Mapping{}, profile.Location{}, profile.Line{}, profile.Function{})}
	if diff := cmp.Diff(want, mustPprof(t, src, nil), opts); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// outline returns the sample types of p, the default starred, and its samples.
func outline(p *profile.Profile) []string {
	var types []string
	for _, st := range p.SampleType {
		if types = append(types, st.Type+"/"+st.Unit); st.Type == p.DefaultSampleType {
			types[len(types)-1] += "*"
		}
	}
	lines := []string{strings.Join(types, " ")}
	for _, s := range p.Sample {
		line := fmt.Sprint(s.Value, s.Label["comm"])
		for _, loc := range s.Location {
			for _, l := range loc.Line {
				line += fmt.Sprintf(" %s:%d", l.Function.Name, l.Line)
			}
			if len(loc.Line) == 0 {
				line += " " + loc.Mapping.File
			}
		}
		lines = append(lines, line)
	}
	return lines
}

type lossySource struct{ *source }

func (lossySource) Summary() symbolize.Summary { return symbolize.Summary{Lost: 9} }

func TestPprofOptions(t *testing.T) {
	core, atom, silent := hardware("cpu_core/cycles/P"), hardware("cpu_atom/cycles/P"), hardware("misses")
	hybrid := func() symbolize.Source {
		return lossySource{list([]*perfdata.Event{silent, core, atom, dummy},
			sample(atom, worker, 3, inMain), sample(core, worker, 5, inMain))}
	}
	program := func() symbolize.Source {
		return list([]*perfdata.Event{clock, core},
			sample(core, worker, 1, inMain),
			sample(clock, worker, 10, inHash, inMain), sample(clock, idle, 20, inKernel, inHash, inMain), sample(clock, idle, 40, inKernel))
	}
	for _, test := range []struct {
		name string
		src  symbolize.Source
		o    export.PprofOptions
		want []string
	}{
		{"core types are one event", hybrid(), export.PprofOptions{}, []string{
			"misses_sample/count misses_event/count cycles:P_sample/count cycles:P_event/count*",
			"[0 0 2 8] [worker] main:9",
		}},
		{"PerfToProfile", hybrid(), export.PprofOptions{Flavor: export.PerfToProfile}, []string{
			"misses_sample/count misses_event/count cpu_core/cycles/P_sample/count cpu_core/cycles/P_event/count " +
				"cpu_atom/cycles/P_sample/count cpu_atom/cycles/P_event/count* dummy:HG_sample/count dummy:HG_event/count",
			"[0 0 0 0 1 3 0 0] [] main:9",
			"[0 0 1 5 0 0 0 0] [] main:9",
			"[0 0 0 0 9 0 0 0] [] [lost]",
		}},
		{"PGO", program(), export.PprofOptions{Flavor: export.PGO}, []string{
			"samples/count cpu/nanoseconds*",
			"[2 30] [] hash:3 lookup:22 main:9",
			"[1 40] [] sys_read:0",
		}},
		{"PGO without a clock", hybrid(), export.PprofOptions{Flavor: export.PGO}, []string{"samples/count*", "[2] [] main:9"}},
		{"NoInline and NoLabels", list(onlyClock, sample(clock, worker, 1, inHash), sample(clock, idle, 2, inHash)),
			export.PprofOptions{NoInline: true, NoLabels: true}, []string{
				"cpu-clock_sample/count cpu-clock_event/nanoseconds*",
				"[2 3] [] lookup:22",
			}},
		{"no samples", list([]*perfdata.Event{dummy, silent}), export.PprofOptions{}, []string{"misses_sample/count misses_event/count*"}},
		{"no events", list(nil), export.PprofOptions{}, []string{""}},
	} {
		if diff := cmp.Diff(test.want, outline(mustPprof(t, test.src, &test.o))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", test.name, diff)
		}
	}
}

func TestPGONeedsStartLines(t *testing.T) {
	_, err := export.Pprof(list(onlyClock, sample(clock, worker, 1, inLib)), &export.PprofOptions{Flavor: export.PGO})
	if err == nil || !strings.Contains(err.Error(), "start line") {
		t.Errorf("got error %v, want one about start lines", err)
	}
}

func TestPprofSharesMappings(t *testing.T) {
	moved := *appMap // the same file in another process
	moved.Start += 0x100000
	there := *inMain
	there.Map, there.Addr = &moved, inMain.Addr+0x100000
	jitted := func(start uint64, name string) symbolize.Sample {
		m := &maps.Map{Start: start, Size: 0x20, DSO: &maps.DSO{Path: "/tmp/jit-40.dump", Kind: maps.JIT}}
		return sample(clock, worker, 1, frame(m, start+4, name, 4))
	}
	p := mustPprof(t, list(onlyClock,
		sample(clock, worker, 1, inMain), sample(clock, worker, 1, &there),
		jitted(0x9000, "old"), jitted(0x8000, "low"), jitted(0x9000, "new")), nil)

	var got []string
	for _, l := range p.Location {
		m, fn := l.Mapping, l.Line[0].Function
		got = append(got, fmt.Sprintf("%x %s/%s in %d %x-%x", l.Address, fn.Name, fn.SystemName, m.ID, m.Start, m.Limit))
	}
	want := []string{"55124 main/main in 1 55000-58000", "9004 old/ in 2 8000-9020", "8004 low/ in 2 8000-9020", "9004 new/ in 2 8000-9020"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestPprofMainBinaryIsTheBusiest(t *testing.T) {
	shell := frame(&maps.Map{Start: 0x1000, Size: 0x1000, DSO: &maps.DSO{Path: "/bin/sh"}}, 0x1000, "main", 0)
	var samples []symbolize.Sample
	for _, f := range []*symbolize.Frame{shell, inLib, inLib, inLib, inMain, inMain} {
		samples = append(samples, sample(clock, worker, 1, f))
	}
	if got := mustPprof(t, list(onlyClock, samples...), nil).Mapping[0].File; got != "/bin/app" {
		t.Errorf("the first mapping is %s, want /bin/app", got)
	}
}

func TestPprofDurationSkipsGapsBetweenRecordings(t *testing.T) {
	a, b, c := hardware("cycles"), hardware("cycles"), hardware("cycles")
	var samples []symbolize.Sample
	for e, times := range map[*perfdata.Event][]uint64{a: {100, 200}, b: {150, 250}, c: {9000, 9007}} {
		samples = append(samples, at(times[0], sample(e, worker, 1, inMain)), at(times[1], sample(e, worker, 1, inMain)))
	}
	if p := mustPprof(t, list(nil, samples...), nil); p.DurationNanos != 157 || p.TimeNanos != 0 {
		t.Errorf("time %d and duration %d, want 0 and 157", p.TimeNanos, p.DurationNanos)
	}
}

func TestWritePprofOfManyBlocks(t *testing.T) {
	samples := random(40000, 5000)
	written := bytes.NewBufferString(text(t, func(w io.Writer) error { return export.WritePprof(w, list(onlyClock, samples...), nil) }))
	z, err := gzip.NewReader(written)
	if err != nil {
		t.Fatal(err)
	}
	z.Multistream(false) // not every reader goes on to a second member
	plain, err := io.ReadAll(z)
	if err != nil || written.Len() > 0 || len(plain) < 3*512<<10 {
		t.Fatalf("unzipped %d bytes, left %d, error %v; want one member of several blocks", len(plain), written.Len(), err)
	}
	p, err := profile.ParseData(plain) // checks that it is valid
	if err != nil {
		t.Fatal(err)
	}

	got := make(map[string]uint64)
	for _, s := range p.Sample {
		names := s.Label["comm"]
		for _, loc := range slices.Backward(s.Location) {
			names = append(names, loc.Line[0].Function.Name)
		}
		got[strings.Join(names, ";")] += uint64(s.Value[1])
	}
	if !cmp.Equal(periodsByStack(samples), got) {
		t.Error("the profile's stacks differ from the samples'")
	}
	var a, b bytes.Buffer
	if p.WriteUncompressed(&a) != nil || mustPprof(t, list(onlyClock, samples...), nil).WriteUncompressed(&b) != nil || !bytes.Equal(a.Bytes(), b.Bytes()) {
		t.Error("WritePprof and Pprof differ")
	}
}

func TestPprofMappingsHoldTheirLocations(t *testing.T) {
	trampoline := *inKernel
	trampoline.Addr = 0xfffffe0000006010
	p := mustPprof(t, list(onlyClock, sample(clock, worker, 1, inKernel, &trampoline)), nil)
	var got []string
	for _, l := range p.Location {
		got = append(got, fmt.Sprintf("%x %s in %s %x-%x", l.Address, l.Line[0].Function.Name, l.Mapping.File, l.Mapping.Start, l.Mapping.Limit))
	}
	want := []string{
		"ffffffff81000104 sys_read in [kernel.kallsyms]_text ffffffff81000000-ffffffff82000000",
		"fffffe0000006010 sys_read in [kernel.kallsyms] fffffe0000006000-fffffe0000007000",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestPprofOfManyEvents(t *testing.T) {
	// Event i has one sample, of period i+1.
	source := func(n int) symbolize.Source {
		var events []*perfdata.Event
		var samples []symbolize.Sample
		for i := range n {
			events = append(events, hardware(fmt.Sprint("e", i)))
			samples = append(samples, sample(events[i], worker, uint64(i+1), inMain))
		}
		return list(events, samples...)
	}
	for n, types := range map[int]int{300: 600, 5000: 2*(1<<24/5000) + 2} {
		if n > 300 && testing.Short() {
			continue
		}
		p := mustPprof(t, source(n), nil)
		if len(p.SampleType) != types || len(p.Sample) != n {
			t.Fatalf("%d events give %d sample types and %d samples, want %d and %d", n, len(p.SampleType), len(p.Sample), types, n)
		}
		for i, s := range p.Sample {
			column := slices.IndexFunc(s.Value, func(v int64) bool { return v != 0 })
			name := strings.TrimSuffix(p.SampleType[column].Type, "_sample")
			if name == "other" {
				name = strings.Join(s.Label["event"], "")
			}
			if name != fmt.Sprint("e", i) || s.Value[column] != 1 || s.Value[column+1] != int64(i+1) {
				t.Fatalf("of %d events, sample %d is %v of %s", n, i, s.Value[column:column+2], name)
			}
		}
	}
}

func TestPprofLabelsOfWaitsGroupsAndFields(t *testing.T) {
	wake, woken := traced(t)
	grouped := sample(clock, worker, 1, inMain)
	grouped.Cgroup = "/shop"
	samples := []symbolize.Sample{
		wait(symbolize.Slept, 70, inMain), wait(symbolize.Preempted, 5, inMain), grouped, woken(-3, 1<<63, "a\xff"), woken(0, 9, "b"),
	}
	fields := []string{"pid", "big", "type", "typo", "big"}
	for _, test := range []struct {
		o    export.PprofOptions
		want []string
	}{
		{export.PprofOptions{}, []string{"map[wait:[slept]] map[]", "map[wait:[preempted]] map[]", "map[cgroup:[/shop]] map[]", "map[] map[]"}},
		{export.PprofOptions{NoLabels: true, Fields: fields}, []string{
			"map[] map[]", "map[] map[]",
			`map[big:[9223372036854775808] type:[a\xff]] map[field:pid:[-3]]`, "map[type:[b]] map[big:[9] field:pid:[0]]",
		}},
	} {
		var warnings []string
		test.o.Warn = func(err error) { warnings = append(warnings, err.Error()) }
		p := mustPprof(t, list([]*perfdata.Event{offCPU, clock, wake}, samples...), &test.o)
		var got []string
		for _, s := range p.Sample {
			delete(s.Label, "comm")
			delete(s.NumLabel, "pid")
			delete(s.NumLabel, "tid")
			got = append(got, fmt.Sprint(s.Label, s.NumLabel))
		}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
		if st := p.SampleType[1]; st.Type != "off-cpu_event" || st.Unit != "nanoseconds" || p.DefaultSampleType != st.Type {
			t.Errorf("the waits are in %s/%s, and the default is %s", st.Type, st.Unit, p.DefaultSampleType)
		}
		if typo := len(warnings) == 1 && strings.Contains(warnings[0], `"typo"`); typo != (test.o.Fields != nil) {
			t.Errorf("the fields %q give the warnings %q", test.o.Fields, warnings)
		}
	}
}

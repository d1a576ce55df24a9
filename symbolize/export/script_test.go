package export_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export"
)

// The layouts are those of perf 6.1. The command's tests compare with perf itself.
func TestScript(t *testing.T) {
	cycles, misses := hardware("cycles"), hardware("cache-misses")
	jit := &maps.Map{Start: 0x9000, Size: 0x20, DSO: &maps.DSO{Path: "/tmp/perf-40.map", Kind: maps.JIT}}
	chain := sample(clock, worker, 1000000, inKernel, inHash, frame(jit, 0x9004, "JS:*f a.js:1", 4), inLib, inMain, unmapped)
	chain.Time = 287_872_209_999
	first, second := sample(cycles, worker, 7, inHash), sample(misses, idle, 12345678901, inKernel)
	first.CPU, first.Time = 3, 1_000_001_000
	second.CPU, second.Time = 1024, 123456_000_000_000

	for _, test := range []struct {
		name string
		src  *source
		o    *export.ScriptOptions
		want string
	}{
		{"chain", list(onlyClock, chain), nil, "" +
			"worker    41   287.872209:    1000000 cpu-clock: \n" +
			"\tffffffff81000104 sys_read+0x4 ([kernel.kallsyms])\n" +
			"\t            1210 hash+0x10 (inlined)\n" +
			"\t            1210 lookup+0x10 (/bin/app)\n" +
			"\t            9004 JS:*f a.js:1+0x4 (/tmp/perf-40.map)\n" +
			"\t              10 [unknown] (/lib/libz.so.1)\n" +
			"\t            1125 main+0x25 (/bin/app)\n" +
			"\t              10 [unknown] ([unknown])\n\n"},
		{"chain of one, NoInline", list(onlyClock, sample(clock, worker, 1, inHash)), &export.ScriptOptions{NoInline: true}, "" +
			"worker    41     0.000000:          1 cpu-clock: \n" +
			"\t            1210 lookup+0x10 (/bin/app)\n\n"},
		{"no chains", list([]*perfdata.Event{cycles, misses}, first, second), nil, "" +
			"          worker    41 [003]     1.000001:          7       cycles:             55210 lookup+0x10 (/bin/app)\n" +
			"         swapper     0 [1024] 123456.000000: 12345678901 cache-misses:  ffffffff81000104 sys_read+0x4 ([kernel.kallsyms])\n"},
		{"no samples", list(onlyClock), nil, ""},
	} {
		got := text(t, func(w io.Writer) error { return export.Script(w, test.src, test.o) })
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", test.name, diff)
		}
	}
}

func TestJSON(t *testing.T) {
	named := sample(clock, worker, 5, inHash, inMain)
	named.Time, named.CPU = 1<<63+1, 2
	unnamed := sample(clock, &maps.Thread{PID: -1, TID: -1, Comm: ":-1"}, 1, inLib, unmapped)
	unnamed.Stack.Truncated = true
	const (
		head = `{"event":"cpu-clock","comm":"worker","time":9223372036854775809,"pid":40,"tid":41,"cpu":2,"period":5,` +
			`"ip":"0x55210","dso":"/bin/app","symbol":"lookup","file":"hash.h","line":3,"stack":[`
		inlined = `{"ip":"0x55210","dso":"/bin/app","symbol":"hash","file":"hash.h","line":3,"inlined":true},`
		rest    = `{"ip":"0x55210","dso":"/bin/app","symbol":"lookup","file":"main.c","line":22},` +
			`{"ip":"0x55125","dso":"/bin/app","symbol":"main","file":"main.c","line":9}]}` + "\n" +
			`{"event":"cpu-clock","comm":":-1","time":0,"pid":-1,"tid":-1,"cpu":-1,"period":1,` +
			`"ip":"0x7f010","dso":"/lib/libz.so.1","reason":"no-file","truncated":true,"stack":[` +
			`{"ip":"0x7f010","dso":"/lib/libz.so.1","reason":"no-file"},{"ip":"0x10","dso":"[unknown]","reason":"unmapped"}]}` + "\n"
	)
	for noInline, want := range map[bool]string{false: head + inlined + rest, true: head + rest} {
		got := text(t, func(w io.Writer) error {
			return export.JSON(w, list(onlyClock, named, unnamed), &export.JSONOptions{NoInline: noInline})
		})
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("NoInline %v (-want +got):\n%s", noInline, diff)
		}
	}
}

func TestScriptOfMoreTextThanItCaches(t *testing.T) {
	var frames []*symbolize.Frame
	var lines []string
	for i := range 400 {
		name := strings.Repeat(fmt.Sprintf("%03d.", i), 50*i) // up to 80 kB; 16 MB in all
		frames = append(frames, frame(libMap, libMap.Start, name, 0))
		lines = append(lines, fmt.Sprintf("\t%16x %s+0x0 (/lib/libz.so.1)\n", 0, name))
	}
	s := sample(clock, worker, 1, frames...)
	want := "worker    41     0.000000:          1 cpu-clock: \n" + strings.Join(lines, "") + "\n"
	if got := text(t, func(w io.Writer) error { return export.Script(w, list(onlyClock, s, s), nil) }); got != want+want {
		t.Errorf("the %d bytes differ from the %d expected", len(got), 2*len(want))
	}
}

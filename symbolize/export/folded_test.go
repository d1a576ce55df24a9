package export_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export"
)

func TestFolded(t *testing.T) {
	again := *inHash // the same function at another address, under another pointer
	again.Addr++
	program := func() *source {
		return list(onlyClock,
			sample(clock, worker, 10, inHash, inMain),
			sample(clock, worker, 20, inLib, unmapped),
			sample(clock, worker, 30, &again, inMain),
			sample(clock, worker, 40, inMain),
			sample(clock, idle, 50, inKernel))
	}
	core, atom, misses, silent := hardware("cpu_core/cycles/"), hardware("cpu_atom/cycles/"), hardware("misses"), hardware("silent")

	for _, test := range []struct {
		name string
		src  *source
		o    *export.FoldedOptions
		want string
	}{
		{"counts", program(), nil,
			"swapper;sys_read 1\nworker;[unknown];[libz.so.1] 1\nworker;main 1\nworker;main;lookup;hash 2\n"},
		{"periods, NoInline", program(), &export.FoldedOptions{Period: true, NoInline: true},
			"swapper;sys_read 50\nworker;[unknown];[libz.so.1] 20\nworker;main 40\nworker;main;lookup 40\n"},
		{"the first listed event with samples, on all core types", list([]*perfdata.Event{dummy, silent, core, atom, misses},
			sample(dummy, worker, 1, inLib), sample(misses, worker, 1, inKernel),
			sample(atom, worker, 1, inMain), sample(core, worker, 1, inMain)), nil,
			"worker;main 2\n"},
		{"no samples", list(onlyClock), nil, ""},
	} {
		got := text(t, func(w io.Writer) error { return export.Folded(w, test.src, test.o) })
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", test.name, diff)
		}
	}
}

// periodsByStack sums samples in the plainest way.
func periodsByStack(samples []symbolize.Sample) map[string]uint64 {
	sums := make(map[string]uint64)
	for _, s := range samples {
		names := []string{s.Thread.Comm}
		for _, f := range slices.Backward(s.Stack.Frames) {
			names = append(names, f.Name())
		}
		sums[strings.Join(names, ";")] += s.Period
	}
	return sums
}

func TestFoldedAgreesWithAMap(t *testing.T) {
	samples := random(20000, 3000)
	var want []string
	for stack, sum := range periodsByStack(samples) {
		want = append(want, fmt.Sprintf("%s %d", stack, sum))
	}
	byNames := strings.NewReplacer(" ", "\x00", ";", "\x01")
	for i := range want {
		want[i] = byNames.Replace(want[i])
	}
	slices.Sort(want)
	got := text(t, func(w io.Writer) error {
		return export.Folded(w, list(onlyClock, samples...), &export.FoldedOptions{Period: true})
	})
	if byNames.Replace(got) != strings.Join(want, "\n")+"\n" {
		t.Errorf("the %d lines differ from the %d expected", strings.Count(got, "\n"), len(want))
	}
}

// Lines that share a start are written in another way once it is very long.
func TestFoldedLongLines(t *testing.T) {
	long := strings.Repeat("x", 30_000)
	a, b := frame(appMap, 0x55100, "a"+long, 0), frame(appMap, 0x55200, "b"+long, 0)
	src := list(onlyClock,
		sample(clock, worker, 1, b, a, a, a, a, a),
		sample(clock, worker, 1, a, a, a, a, a),
		sample(clock, worker, 1, b, a, a, a),
		sample(clock, worker, 1, a, a),
		sample(clock, worker, 1, b, a))
	got := text(t, func(w io.Writer) error { return export.Folded(w, src, nil) })
	const want = "worker;a;a 1\nworker;a;a;a;a;a 1\nworker;a;a;a;a;a;b 1\nworker;a;a;a;b 1\nworker;a;b 1\n"
	if diff := cmp.Diff(want, strings.NewReplacer("a"+long, "a", "b"+long, "b").Replace(got)); diff != "" {
		t.Errorf("with the names shortened (-want +got):\n%.2000s", diff)
	}
}

func TestFoldedWarnsWhenCountsMislead(t *testing.T) {
	faults := hardware("faults")
	// Nine samples of period 10 in one stack, and one in another.
	uneven := func(period uint64) []symbolize.Sample {
		return append(slices.Repeat([]symbolize.Sample{sample(faults, worker, 10, inMain)}, 9), sample(faults, worker, period, inLib))
	}
	for _, test := range []struct {
		name         string
		samples      []symbolize.Sample
		period       bool
		want, warned string
	}{
		{"uneven", uneven(810), false, "worker;[libz.so.1] 1\nworker;main 9\n", "up to 80 percentage points"},
		{"nearly even", uneven(13), false, "worker;[libz.so.1] 1\nworker;main 9\n", ""},
		{"weighed", uneven(810), true, "worker;[libz.so.1] 810\nworker;main 90\n", ""},
		{"alike in each stack", []symbolize.Sample{
			sample(faults, worker, 1, inMain), sample(faults, worker, 99, inMain), sample(faults, worker, 50, inLib),
		}, false, "worker;[libz.so.1] 1\nworker;main 2\n", ""},
		{"waits", []symbolize.Sample{wait(symbolize.Slept, 1000, inMain), wait(symbolize.Slept, 1, inLib)}, false,
			"worker;[libz.so.1] 1\nworker;main 1000\n", ""},
	} {
		var warned string
		o := &export.FoldedOptions{Period: test.period, Warn: func(err error) { warned = err.Error() }}
		got := text(t, func(w io.Writer) error { return export.Folded(w, list(nil, test.samples...), o) })
		if got != test.want || !strings.Contains(warned, test.warned) || test.warned == "" && warned != "" {
			t.Errorf("%s: got %q and the warning %q, want %q and %q", test.name, got, warned, test.want, test.warned)
		}
	}
}

// The numbers of many names take more room, and many lines are sorted on several cores.
func TestFoldedOrdersManyNames(t *testing.T) {
	const names = 40_000
	root := frame(appMap, 0x55000, "main", 0)
	var samples []symbolize.Sample
	var want strings.Builder
	for i := range uint64(names) {
		f := frame(appMap, 0x56000+i, fmt.Sprintf("f%05d", i*7919%names), 0) // each once, as 7919 is prime
		samples = append(samples, sample(clock, worker, 1, f, f, root, root, root, root), sample(clock, worker, 1, f, root, root, root, root))
		fmt.Fprintf(&want, "worker;main;main;main;main;f%05[1]d 1\nworker;main;main;main;main;f%05[1]d;f%05[1]d 1\n", i)
	}
	got := text(t, func(w io.Writer) error { return export.Folded(w, list(onlyClock, samples...), nil) })
	if got != want.String() {
		t.Errorf("the %d lines differ from the %d expected", strings.Count(got, "\n"), 2*names)
	}
}

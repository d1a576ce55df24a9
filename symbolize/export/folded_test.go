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

package symbolize_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/internal/fixture/samples"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

// recordWork builds testdata/unwind/work.c with no frame pointers, and records
// it with dumps of the given size at the given depth.
func recordWork(t *testing.T, compile string, size, depth int) string {
	testenv.LinuxAMD64(t)
	dir := t.TempDir()
	args := append(strings.Fields(compile), "-O2", "-fomit-frame-pointer", "-o", filepath.Join(dir, "work"), "testdata/unwind/work.c")
	testenv.Run(t, "", testenv.Tool(t, args[0]), args[1:]...)
	return testenv.Record(t, dir, "-F", "2999", "-m", "32M", "--call-graph", fmt.Sprint("dwarf,", size), "./work", strconv.Itoa(depth))
}

// An unwoundStack is the user part of a sample's stack.
type unwoundStack struct {
	pid       int
	frames    []*symbolize.Frame
	names     string // leaf first, with a space before and after each
	truncated bool
	kernel    bool // the sample has kernel frames too
}

func unwoundStacks(t *testing.T, name string) (stacks []unwoundStack, warnings []string) {
	return unwoundWithin(t, name, 0)
}

func unwoundWithin(t *testing.T, name string, memory int64) (stacks []unwoundStack, warnings []string) {
	warn := func(w symbolize.Warning) {
		if w.Kind == symbolize.WarnStack {
			warnings = append(warnings, w.String())
		}
	}
	r := samples.Open(t, name, &symbolize.Options{NoLines: true, MemoryLimit: memory, Warn: warn})
	for s := range samples.All(t, r) {
		u := unwoundStack{pid: s.Thread.PID, names: " ", truncated: s.Stack.Truncated, kernel: s.Leaf.Mode == perfdata.ModeKernel}
		for _, f := range s.Stack.Frames {
			if f.Mode == perfdata.ModeUser {
				u.frames, u.names = append(u.frames, f), u.names+f.Name()+" "
			}
		}
		stacks = append(stacks, u)
	}
	return stacks, warnings
}

func countStacks(stacks []unwoundStack, parts ...string) int {
	n := 0
	for _, s := range stacks {
		if !slices.ContainsFunc(parts, func(p string) bool { return !strings.Contains(s.names, p) }) {
			n++
		}
	}
	return n
}

// fromFirstToLast returns the stacks of each process from its first that matches
// to its last.
func fromFirstToLast(stacks []unwoundStack, matches func(unwoundStack) bool) (run []unwoundStack) {
	since := make(map[int][]unwoundStack) // the last match
	for _, s := range stacks {
		if between, begun := since[s.pid]; matches(s) {
			run, since[s.pid] = append(append(run, between...), s), nil
		} else if begun {
			since[s.pid] = append(between, s)
		}
	}
	return run
}

func TestUnwindAgreesWithPerf(t *testing.T) {
	for _, compile := range []string{"gcc", "gcc -static", "gcc -fuse-ld=mold", "clang-19", "clang-19 -fuse-ld=lld"} {
		t.Run(compile, func(t *testing.T) {
			data := recordWork(t, compile, 16384, 2)
			stacks, _ := unwoundStacks(t, data)
			inMain := func(s unwoundStack) bool { return strings.Contains(s.names, " descend ") }
			run := fromFirstToLast(stacks, inMain) // before it the dynamic linker runs, and after it the kernel
			whole := countStacks(run, " main ", " _start ")
			if len(run) < 200 || whole < len(run)*99/100 {
				t.Errorf("%d of %d stacks reach main and _start", whole, len(run))
			}
			for _, s := range run {
				if inMain(s) && s.truncated == strings.HasSuffix(s.names, " _start ") {
					t.Errorf("Truncated is %v for%s", s.truncated, s.names)
				}
			}
			for _, parts := range [][]string{{" compare ", " sort descend descend descend main "}, {" spin handler ", " interrupted descend "}} {
				if countStacks(run, parts...) == 0 {
					t.Errorf("no stack has %q", parts)
				}
			}
			if !slices.ContainsFunc(run, func(s unwoundStack) bool {
				return len(s.frames) > 0 && s.frames[0].Map != nil && s.frames[0].Map.DSO.Path == "[vdso]" && strings.Contains(s.names, " tell_time descend ")
			}) {
				t.Error("no stack leads out of the vDSO")
			}
			if slices.ContainsFunc(run, func(s unwoundStack) bool { return s.kernel }) &&
				!slices.ContainsFunc(run, func(s unwoundStack) bool { return s.kernel && inMain(s) }) {
				t.Error("no kernel chain goes on into the user stack")
			}

			compared := compareWithPerf(t, data, stacks)
			t.Logf("%d of %d stacks are whole; perf reaches main in %d", whole, len(run), compared)
			if compile == "gcc" && compared < len(run)/2 {
				t.Error("too few to compare")
			}
		})
	}
}

// compareWithPerf checks the user frames of the samples in which perf reaches
// main, and returns their number.
func compareWithPerf(t *testing.T, data string, stacks []unwoundStack) (compared int) {
	out := testenv.Run(t, "", "perf", "script", "-i", data, "--no-inline", "--max-stack", "1000", "-F", "tid,ip,sym")
	samples := strings.Split(strings.TrimSpace(out), "\n\n")
	if len(samples) != len(stacks) {
		t.Fatalf("%d samples, but perf has %d", len(stacks), len(samples))
	}
	for i, text := range samples {
		if !strings.Contains(text, " main\n") {
			continue
		}
		var theirs []uint64 // offsets in the files, those of callers less one
		for _, line := range strings.Split(text, "\n")[1:] {
			if off, _ := strconv.ParseUint(strings.Fields(line)[0], 16, 64); off < 1<<63 {
				theirs = append(theirs, off)
			}
		}
		ours := stacks[i].frames
		if compared++; len(ours) < len(theirs) || !slices.EqualFunc(ours[:len(theirs)], theirs, func(f *symbolize.Frame, off uint64) bool {
			return f.Map != nil && f.Addr-f.Map.Start+f.Map.Offset-off <= 1
		}) {
			t.Errorf("sample %d is%sbut perf has %s", i, stacks[i].names, text)
		}
	}
	return compared
}

func TestSmallDumpSuggestsLargerOne(t *testing.T) {
	stacks, warnings := unwoundStacks(t, recordWork(t, "gcc", 4096, 400))
	for _, s := range stacks {
		if strings.Contains(s.names, " sort descend ") && (!s.truncated || !strings.HasSuffix(s.names, " descend ")) {
			t.Errorf("Truncated is %v for%s", s.truncated, s.names)
		}
	}
	if countStacks(stacks, " sort descend ") == 0 || len(warnings) == 0 || !strings.Contains(warnings[0], "--call-graph dwarf,8192") {
		t.Errorf("the warnings are %q", warnings)
	}
}

// Stacks this deep are unwound in parallel. A stream is not.
func TestUnwindIsTheSameOnAnyCores(t *testing.T) {
	data := recordWork(t, "gcc", 16384, 100)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	one, _ := unwoundStacks(t, data)
	if n := countStacks(one, " sort"+strings.Repeat(" descend", 101)+" main "); n < 20 {
		t.Errorf("%d stacks have all their frames", n)
	}
	compareWithPerf(t, data, one)
	runtime.GOMAXPROCS(8)
	many, _ := unwoundStacks(t, data)
	same := func(a, b unwoundStack) bool {
		return a.names == b.names && a.truncated == b.truncated &&
			slices.EqualFunc(a.frames, b.frames, func(f, g *symbolize.Frame) bool { return f.Addr == g.Addr && f.Caller == g.Caller })
	}
	if !slices.EqualFunc(one, many, same) {
		t.Error("one core and eight give different stacks")
	}
	if tight, _ := unwoundWithin(t, data, 100<<10); !slices.EqualFunc(one, tight, same) {
		t.Error("a memory limit gives different stacks")
	}
}

func TestUnwindStrippedGo(t *testing.T) {
	testenv.LinuxAMD64(t)
	dir := t.TempDir()
	testenv.Run(t, "", testenv.Tool(t, "go"), "build", "-ldflags=-s -w", "-o", filepath.Join(dir, "work"), "testdata/unwind/work.go")
	stacks, _ := unwoundStacks(t, testenv.Record(t, dir, "-F", "2999", "-m", "32M", "--call-graph", "dwarf", "./work"))
	const whole = " main.spin main.work main.main runtime.main runtime.goexit "
	if n := countStacks(stacks, whole); n < 20 {
		t.Errorf("%d stacks are%s", n, whole)
	}
	for _, s := range stacks {
		switch {
		case strings.HasPrefix(s.names, " main.spin ") && (s.names != whole || s.truncated),
			strings.Contains(s.names, " main.work ") && !s.truncated && !strings.HasSuffix(s.names, " runtime.goexit "),
			strings.HasSuffix(s.names, " runtime.systemstack ") && !s.truncated:
			t.Errorf("Truncated is %v for%s", s.truncated, s.names)
		}
	}
}

func TestUnwindPythonJIT(t *testing.T) {
	testenv.LinuxAMD64(t)
	const script = pythonSpin + `def middle(n):
    if n: middle(n - 1)
    else: spin()
def outer(): middle(2)
outer()
`
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "nest.py"), []byte(script), 0o666); err != nil {
		t.Fatal(err)
	}
	stacks, _ := unwoundStacks(t, testenv.Record(t, dir, "-k", "mono", "-F", "499", "-m", "32M", "--call-graph", "dwarf,16384",
		testenv.Tool(t, "python3.15"), "-X", "perf_jit", "nest.py"))
	checked := 0
	for _, s := range stacks {
		var calls []string
		for _, f := range s.frames {
			if name, ok := strings.CutPrefix(f.Name(), "py::"); ok {
				calls = append(calls, name[:strings.IndexByte(name, ':')])
				defer os.Remove(f.Map.DSO.Path)
			}
		}
		if len(calls) > 0 && calls[0] == "spin" {
			checked++
			if diff := cmp.Diff([]string{"spin", "middle", "middle", "middle", "outer", "<module>"}, calls); diff != "" || s.truncated {
				t.Fatalf("Truncated is %v; Python frames (-want +got):\n%s", s.truncated, diff)
			}
		}
	}
	if checked < 20 {
		t.Errorf("%d samples in spin", checked)
	}
}

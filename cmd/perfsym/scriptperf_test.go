package main

import (
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
)

// perf61 returns the path of perf, whose text is ours only in that version.
func perf61(t *testing.T) string {
	t.Helper()
	testenv.LinuxAMD64(t)
	perf := testenv.Tool(t, "perf")
	if version := testenv.Run(t, ".", perf, "--version"); !strings.HasPrefix(version, "perf version 6.1.") {
		testenv.Missing(t, "the test needs perf 6.1, not %s", version)
	}
	return perf
}

func buildCalls(t *testing.T) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "calls")
	testenv.Run(t, ".", testenv.Tool(t, "gcc", "clang"), "-O0", "-g", "-fno-stack-protector", "-nostdlib", "-static",
		"-Wl,--eh-frame-hdr", "-o", program, "testdata/calls.c")
	return program
}

// sameAsPerf compares what script prints for a command line with what perf does,
// less what matches a documented difference. It returns our text.
func sameAsPerf(t *testing.T, perf, in, line, differs string) string {
	t.Helper()
	args := append(strings.Fields(line), "-i", in)
	lines := func(text string) []string {
		return strings.Split(regexp.MustCompile("(?m)"+differs).ReplaceAllString(text, ""), "\n")
	}
	ours := succeed(t, args...).stdout
	got, want := lines(ours), lines(testenv.Run(t, ".", perf, args...))
	if len(got) != len(want) || len(want) < 3 {
		t.Errorf("%s: got %d lines; perf has %d", line, len(got), len(want))
	}
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Errorf("%s, line %d:\n got %q\nperf %q", line, i+1, got[i], want[i])
			break
		}
	}
	return ours
}

const (
	// headerDiffers matches the comments of --header that are left out, or shorter.
	headerDiffers = `^# (?:captured on|header version|data |feat |event |pmu |missing |\w+ info available|.*capabilities|contains |bpf_|btf |clockid|reference time|time of|sample duration).*\n`
	// madeUpDiffers matches the IDs before the kernel's map, which perf's own recordings leave 0.
	madeUpDiffers = `^ +swapper +-?\d+ `
	allEvents     = " --show-mmap-events --show-task-events --show-switch-events --show-lost-events"
)

// dwarfDiffers matches what differs in the unwound stacks of a program from
// buildCalls: the addresses of frames, since perf takes 1 from a caller's; the
// callers of a function that is at its ret, which perf loses; and the unmapped
// address of a sample in exec, whose copy of the stack is empty.
func dwarfDiffers(t *testing.T, program string) string {
	t.Helper()
	f, err := elf.Open(program)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	syms, _ := f.Symbols()
	var rets []string
	for _, s := range syms {
		if elf.ST_TYPE(s.Info) == elf.STT_FUNC {
			rets = append(rets, fmt.Sprintf(`%s\+%#x`, s.Name, s.Size-1))
		}
	}
	return `^\t *[0-9a-f]+ (?:` + strings.Join(rets, "|") + `) .*\n(?:\t.*\n)*|^\t.* \(\[unknown\]\)\n|^\t *[0-9a-f]+|\+0x[0-9a-f]+`
}

func TestScriptKnowsPerfFlags(t *testing.T) {
	perf61(t)
	checkKnowsPerfFlags(t, "script")
}

func TestCommandLinesOfOtherTools(t *testing.T) {
	perf, program := perf61(t), buildCalls(t)
	for _, tt := range []struct {
		tool, record string
		scripts      []string
		differs      string
	}{
		{"cargo-flamegraph", "-F 997 --call-graph dwarf,16384 -g", []string{"script --force", "script --force --no-inline"}, dwarfDiffers(t, program)},
		// Its -a would record other processes, and gives the CPU.
		{"FlameGraph", "-F 999 --sample-cpu -g --", []string{"script", "script --header", "script -F comm,pid,tid,cpu,time,event,ip,sym,dso,trace"}, headerDiffers},
		{"Firefox Profiler", "-g -F 999", []string{"script -F +pid"}, ""},
		{"llvm-profgen", "-g", []string{"script --show-mmap-events -F comm,pid", "script --show-mmap-events -F ip,brstack"}, ""},
	} {
		t.Run(tt.tool, func(t *testing.T) {
			record := append(strings.Fields(tt.record), program)
			ours := filepath.Join(t.TempDir(), "perf.data")
			theirs := testenv.Record(t, t.TempDir(), record...)
			succeed(t, append([]string{"record", "-N", "-e", "cpu-clock", "-o", ours}, record...)...)
			for _, line := range tt.scripts {
				sameAsPerf(t, perf, theirs, line, tt.differs)
				sameAsPerf(t, perf, ours, line, madeUpDiffers+"|"+tt.differs)
			}
		})
	}
}

func TestScriptFlagsMatchPerf(t *testing.T) {
	perf, program := perf61(t), buildCalls(t)
	in := testenv.Record(t, t.TempDir(), "-g", "--sample-cpu", "--switch-events", "-F", "2000", program)
	for _, line := range []string{
		"--ns -F +pid,-period", "-G", "--hide-call-graph --fields=tid,ip,sym", "--max-stack 2 --inline -f", "--max-stack 0",
		"-F pid,cpu,period", "-F sw:event,ip,dso -F hw:comm", "-F comm -F +time", "-G -F +srcline", "-c calls,x -C " + fmt.Sprint("0-", runtime.NumCPU()-1),
		"-S leaf,middle", "--dsos calls", allEvents, allEvents + " -F +pid -G", allEvents + " --comms none --time 1,2",
		"--show-task-events -F tid", "--show-mmap-events --pid 1",
	} {
		sameAsPerf(t, perf, in, "script "+line, "")
	}
	if out := succeed(t, "script", "-i", in, "--show-mmap-events", "-C", "999").stdout; out != "" {
		t.Errorf("-C passed the records of other CPUs:\n%s", out)
	}

	faults := filepath.Join(t.TempDir(), "perf.data")
	testenv.Run(t, ".", perf, "record", "-N", "-o", faults, "-e", "page-faults:u", "-c", "1", "-d", program)
	sameAsPerf(t, perf, faults, "script -F addr", "")
	if out := sameAsPerf(t, perf, faults, "script -F addr,ip,sym", `^ *\w+ \S+`); !strings.Contains(out, " sink ") { // perf names nothing in .bss
		t.Errorf("no fault on the variable sink:\n%s", out)
	}
}

func TestBranchesMatchPerf(t *testing.T) {
	perf := perf61(t)
	file, text := fixture.ELF(t, "01234567890123456789", "loop")
	path, info := tempFile(t, "prog", file), fixture.Info(false)
	info.Events[0].Attr.SampleType |= perfdata.SampleBranchStack
	const base = 0x400000
	recs := []perfdata.Record{fixture.Exec(1, 10, "prog"), fixture.Mmap(2, 10, base, 0x2000, path)}
	for i := range uint8(16) {
		s := fixture.Sample(1000+uint64(i), 10, base+text+2)
		s.Branches = []perfdata.Branch{
			{From: base + text + 8, To: base + text, Predicted: true, Cycles: uint16(i), Type: i, NewType: 1},
			{From: 0x10, To: base + text + 4, Mispredicted: i%2 == 0, InTx: i%3 == 0, Abort: i%5 == 0},
		}
		recs = append(recs, s)
	}
	// From a pipe, perf prints a chain's names whatever -F says.
	f, err := os.Create(filepath.Join(t.TempDir(), "perf.data"))
	if err != nil {
		t.Fatal(err)
	}
	w, err := perfdata.NewWriter(f, info, nil)
	for i := 0; i < len(recs) && err == nil; i++ {
		err = w.Write(recs[i])
	}
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(w.Close(), f.Close()); err != nil {
		t.Fatal(err)
	}
	in := f.Name()
	for _, fields := range []string{"ip,brstack", "brstack,dso", "pid,brstacksym,dso", "brstack,brstacksym", "ip,brstack -G"} {
		sameAsPerf(t, perf, in, "script -F "+fields, "")
	}
	if out := sameAsPerf(t, perf, in, "script -F brstacksym", ""); !strings.HasPrefix(out, "loop+0x8/loop+0x0/P/-/-/0/ [unknown]/loop+0x4/M/X/A/0/ \n") {
		t.Errorf("got\n%s", out)
	}
}

func TestTracepointsMatchPerf(t *testing.T) {
	perf := perf61(t)
	record := func(events []string, flags ...string) string {
		dir := t.TempDir()
		const work = `trap : USR1; kill -USR1 $$; cat /etc/passwd >copy; sleep 0.01; rm copy`
		testenv.RunWithTracefs(t, dir, slices.Concat([]string{perf, "record", "-N", "-o", "perf.data", "-e", strings.Join(events, ",")}, flags, []string{"sh", "-c", work})...)
		return filepath.Join(dir, "perf.data")
	}
	events := []string{
		"sched:sched_switch", "sched:sched_process_exec", "sched:sched_process_exit", "raw_syscalls:sys_enter",
		"syscalls:sys_enter_openat", "syscalls:sys_exit_read", "signal:signal_generate", "signal:signal_deliver",
		"kmem:kmalloc", "kmem:kfree", "kmem:mm_page_alloc", "filemap:mm_filemap_add_to_page_cache",
	}
	// Of the names of one kernel function, perf may choose another.
	const aliases = `call_site=[\w.]+\+`
	out := sameAsPerf(t, perf, record(events), "script", aliases)
	for _, want := range append(events, "call_site=load_elf") {
		if !strings.Contains(out, want) {
			t.Errorf("the text lacks %s", want)
		}
	}

	stacks := record([]string{"sched:sched_switch", "sched:sched_process_exit", "cpu-clock"}, "-g", "--kernel-callchains")
	for _, line := range []string{"", "-G", "-F +pid", "-F trace:event,trace,ip,sym", "-F -trace,+period"} {
		sameAsPerf(t, perf, stacks, "script --no-inline "+line, `^\t.*\n`)
	}
}

func TestScriptUsage(t *testing.T) {
	in := fixture.Program(t)
	for line, want := range map[string]outcome{
		"-F +iregs":      {status: exitUsage, stderr: "iregs is not supported"},
		"--json --ns":    {status: exitUsage, stderr: "--ns changes the text"},
		"--max-stack -1": {status: exitUsage, stderr: "negative"},
		"-F +cpu":        {status: exitError, stderr: "--sample-cpu"},
		// Other records are no samples.
		"--show-task-events -c none": {stderr: "filter"},
	} {
		got := execute(t.Context(), nil, append([]string{"script", in}, strings.Fields(line)...)...)
		if got.status != want.status || !strings.Contains(got.stderr, want.stderr) {
			t.Errorf("%s: got status %d and %q, want %d and %q", line, got.status, got.stderr, want.status, want.stderr)
		}
	}
}

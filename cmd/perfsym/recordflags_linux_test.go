package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
)

func needsKernelSamples(t *testing.T) {
	t.Helper()
	if o := execute(t.Context(), nil, "record", "-N", "-o", os.DevNull, "-e", "cpu-clock:k", "true"); o.status != 0 {
		testenv.Missing(t, "the kernel cannot be sampled: %s", o.stderr)
	}
}

// recorded records with the flags and a command, and returns the header and the samples.
func recorded(t *testing.T, data, flags string, command ...string) (info *perfdata.Info, samples []*perfdata.Sample) {
	t.Helper()
	succeed(t, slices.Concat([]string{"record", "-N", "-o", data}, strings.Fields(flags), command)...)
	r, err := perfdata.Open(data, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	for rec, err := range r.All() {
		if err != nil {
			t.Fatal(err)
		}
		if s, ok := perfdata.Clone(rec).(*perfdata.Sample); ok {
			samples = append(samples, s)
		}
	}
	return r.Info(), samples
}

func TestRecordKnowsPerfFlags(t *testing.T) { checkKnowsPerfFlags(t, "record") }

func TestRecordFlagsReachTheKernel(t *testing.T) {
	_, data := recordingDir(t)
	needsKernelSamples(t)
	const levels = perfdata.AttrExcludeUser | perfdata.AttrExcludeKernel | perfdata.AttrExcludeCallchainUser | perfdata.AttrExcludeCallchainKernel
	for flags, want := range map[string]string{
		"-k mono --buildid-mmap --sample-cpu -T -m 8MB": "4000 1 0x0 0x0",
		"-F 1k -k CLOCK_MONOTONIC_RAW":                  "1000 4 0x0 0x0",
		"-k boot --all-user -e cpu-clock:k":             "4000 7 exclude_kernel 0x0",
		"--all-kernel -d":                               "4000 1 exclude_user ADDR|DATA_SRC",
		"-g --user-callchains -W":                       "4000 1 exclude_callchain_kernel WEIGHT",
		"-g --kernel-callchains":                        "4000 1 exclude_callchain_user 0x0",
	} {
		info, _ := recorded(t, data, flags, "true")
		a := info.Events[0].Attr
		got := fmt.Sprint(a.SamplePeriod, a.ClockID, a.Flags&levels, a.SampleType&(perfdata.SampleAddr|perfdata.SampleDataSrc|perfdata.SampleWeight))
		if got != want || info.Clock.ID != a.ClockID || info.Clock.Wall == 0 {
			t.Errorf("%s: got %s and clock %+v, want %s", flags, got, info.Clock, want)
		}
	}
	for flags, want := range map[string]string{
		"--filter a==1 -e cs":     "must follow an -e",
		"-k wall":                 "want mono",
		"-D 10-20":                "--duration sets the end",
		"-D -1":                   "from zero up",
		"-F k":                    "above zero",
		"-j any,up":               `"up" is not one of`,
		"-t 1 -p 1":               "-t does not go with",
		"--all-user --all-kernel": "does not go with",
		"--overwrite":             "perf's --overwrite is not supported; bound a recording",
	} {
		o := execute(t.Context(), nil, slices.Concat([]string{"record", "-o", data}, strings.Fields(flags), []string{"true"})...)
		if o.status != exitUsage || !strings.Contains(o.stderr, want) {
			t.Errorf("%s: got %+v, want %q", flags, o, want)
		}
	}
}

// The lines are those of each tool's guide or source, with the word perf replaced.
func TestRecordCommandLinesOfGuides(t *testing.T) {
	dir, data := recordingDir(t)
	exe := buildRecordWorkload(t, dir)
	t.Chdir(dir)
	for guide, line := range map[string]string{
		"cargo-flamegraph":           "-F 997 --call-graph dwarf,64000 -g -o perf.data PROGRAM",
		"cargo-flamegraph --pid":     "-F 997 --call-graph dwarf,16384 -g -z=1 -o perf.data -p PID",
		"FlameGraph":                 "-F 99 -p PID -g -- cat", // for sleep, which a stall could outlast
		"the Firefox Profiler":       "-g -F 999 PROGRAM",
		"the Firefox Profiler, -k":   "-g -k mono -F 999 -p PID",
		"llvm-profgen":               "-b PROGRAM",
		"llvm-profgen, with context": "-g --call-graph fp -j any,u -c 16009 PROGRAM",
	} {
		t.Run(guide, func(t *testing.T) {
			os.Remove(data)
			var output io.Reader // ends with the process
			if strings.Contains(line, "PID") {
				cmd := exec.Command(exe, "wait")
				cmd.Stdin = untilFilled(data)
				output = startProcess(t, cmd)
				line = strings.Replace(line, "PID", strconv.Itoa(cmd.Process.Pid), 1)
			}
			o := execute(t.Context(), output, append([]string{"record"}, strings.Fields(strings.Replace(line, "PROGRAM", exe, 1))...)...)
			if o.status == 1 && strings.Contains(o.stderr, "this machine cannot record these branches") {
				t.Skip("the flags are taken, but this machine records no branches")
			}
			if counts := leafCounts(t, data); o.status != 0 || counts[exe+" in_main"]+counts[exe+" in_thread"]+counts[exe+" in_child"] == 0 {
				t.Errorf("got %+v and samples in %v", o, counts)
			}
		})
	}
}

func functionsOf(t *testing.T, data, exe string) string {
	var names []string
	for _, leaf := range slices.Sorted(maps.Keys(leafCounts(t, data))) {
		if name, ok := strings.CutPrefix(leaf, exe+" in_"); ok {
			names = append(names, name)
		}
	}
	return strings.Join(names, " ")
}

func TestRecordOnlySomeThreads(t *testing.T) {
	dir, data := recordingDir(t)
	exe := buildRecordWorkload(t, dir)
	recorded(t, data, "--no-inherit", exe)
	if got := functionsOf(t, data, exe); got != "main" {
		t.Errorf("--no-inherit with a command has samples in %q, want main", got)
	}
	for flags, want := range map[string]string{"-t TID": "thread", "-i -p PID": "main thread"} {
		os.Remove(data)
		cmd := exec.Command(exe, "wait")
		cmd.Stdin = untilFilled(data)
		if _, err := startProcess(t, cmd).ReadString('\n'); err != nil {
			t.Fatal(err)
		}
		pid := strconv.Itoa(cmd.Process.Pid)
		threads, err := os.ReadDir("/proc/" + pid + "/task")
		if err != nil {
			t.Fatal(err)
		}
		other := threads[slices.IndexFunc(threads, func(e os.DirEntry) bool { return e.Name() != pid })]
		recorded(t, data, strings.NewReplacer("PID", pid, "TID", other.Name()).Replace(flags))
		if got := functionsOf(t, data, exe); got != want {
			t.Errorf("%s has samples in %q, want %q", flags, got, want)
		}
	}
}

func TestRecordAfterADelay(t *testing.T) {
	_, data := recordingDir(t)
	stop := data + ".stop"
	var stopper sync.WaitGroup
	defer stopper.Wait()
	stopper.Go(func() {
		if err := errors.Join(awaitSample(data), os.WriteFile(stop, nil, 0o666)); err != nil {
			t.Error(err)
		}
	})
	info, samples := recorded(t, data, "-e cpu-clock:u -D 300", "sh", "-c", `until [ -e "$0" ]; do :; done`, stop)
	if len(samples) == 0 {
		t.Fatal("no samples")
	}
	// The header's clock is read before the command starts.
	if after := time.Duration(samples[0].Time - info.Clock.Time); after < 300*time.Millisecond {
		t.Errorf("the first sample comes after %v", after)
	}
	for line := range strings.Lines(succeed(t, "script", "--json", data).stdout) {
		if !strings.Contains(line, `"comm":"sh"`) || strings.Contains(line, `"unmapped"`) {
			t.Fatalf("want only samples of sh, with the mappings that it made earlier; got %s", line)
		}
	}
}

func TestDurationCountsFromTheEndOfTheDelay(t *testing.T) {
	_, data := recordingDir(t)
	start := time.Now()
	recorded(t, data, "-D 500 --duration 0.1", "sleep", "600")
	if took := time.Since(start); took < 600*time.Millisecond {
		t.Errorf("the recording ended after %v", took)
	}
}

func TestProfileOutlivesARebuild(t *testing.T) {
	for flags, want := range map[string]string{"": "child main thread", "-N": ""} {
		dir, data := recordingDir(t)
		exe := buildRecordWorkload(t, dir)
		succeed(t, slices.Concat([]string{"record", "-o", data}, strings.Fields(flags), []string{exe})...)
		testenv.Run(t, ".", testenv.Tool(t, "cc", "gcc"), "-O2", "-pthread", "-o", exe, "testdata/record.c")
		if got := functionsOf(t, data, exe); got != want {
			t.Errorf("record %s: the functions with names are %q, want %q", flags, got, want)
		}
	}

	dir, data := recordingDir(t)
	t.Setenv("PERF_BUILDID_DIR", data) // no directory
	if o := succeed(t, "record", "-o", data, buildRecordWorkload(t, dir)); strings.Count(o.stderr, "warning: dropped build-ID cache") != 1 {
		t.Errorf("with a cache that cannot be written, got %+v", o)
	}
}

func TestCacheKeepsTheCopyWithSymbols(t *testing.T) {
	for _, order := range [][]string{{".stripped", ""}, {"", ".stripped"}} {
		dir, _ := recordingDir(t)
		exe := buildRecordWorkload(t, dir)
		testenv.Run(t, dir, testenv.Tool(t, "strip"), "-o", exe+".stripped", exe)
		for _, suffix := range order {
			succeed(t, "record", "-o", exe+suffix+".data", exe+suffix)
		}
		if err := os.Remove(exe); err != nil {
			t.Fatal(err)
		}
		if got, want := functionsOf(t, exe+".data", exe), "child main thread"; got != want {
			t.Errorf("after the runs %q, the functions with names are %q, want %q", order, got, want)
		}
	}
}

func TestPerfReadsGroupsAndDataAddresses(t *testing.T) {
	_, data := recordingDir(t)
	const script = "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done"
	_, samples := recorded(t, data, "-e faults:u -c 1 -d", "sh", "-c", script)
	var want []string
	for _, s := range samples {
		want = append(want, strconv.FormatUint(s.Addr, 16))
	}
	for _, perf := range testenv.Perfs(t) {
		if got := strings.Fields(testenv.Run(t, "", perf, "script", "-i", data, "-F", "addr")); len(got) == 0 || got[0] == "0" || !slices.Equal(got, want) {
			t.Errorf("%s finds the addresses %s, want %s", perf, got, want)
		}
	}

	o := execute(t.Context(), nil, "record", "-No", data, "-e", "{cpu-clock,faults}:uS", "sh", "-c", script)
	if strings.Contains(o.stderr, "before Linux 6.12") {
		t.Skip(o.stderr)
	}
	ours := strings.Count(succeed(t, "script", "--event", "faults", data).stdout, "\n")
	for _, perf := range testenv.Perfs(t) {
		out := testenv.Run(t, "", perf, "script", "-i", data, "-F", "event")
		// All faults come at the start, so most of the leader's samples count none.
		if faults := strings.Count(out, "faults"); faults == 0 || faults != ours || strings.Count(out, "cpu-clock") <= faults {
			t.Errorf("%s finds %d samples of faults, and we %d, in:\n%s", perf, faults, ours, out)
		}
	}
}

func TestPerfReadsTracepoints(t *testing.T) {
	dir, data := recordingDir(t)
	perfsym := filepath.Join(dir, "perfsym")
	testenv.Run(t, ".", testenv.Tool(t, "go"), "build", "-o", perfsym, ".")

	for _, output := range []string{data, "-"} {
		stream := testenv.RunWithTracefs(t, "", perfsym, "record", "-o", output, "-e", "sched:sched_process_ex*",
			"-e", "syscalls:sys_exit_write", "--filter", "ret > 2", "--filter", "ret < 5",
			"sh", "-c", "echo 1; echo 12; echo 123; echo 1234")
		if output == "-" {
			testenv.WriteFile(t, data, []byte(stream))
		}
		for _, perf := range testenv.Perfs(t) {
			out := testenv.Run(t, "", perf, "script", "-i", data, "-F", "event,trace")
			lines := strings.Split(strings.TrimSpace(out), "\n")
			want := []string{"sched:sched_process_exec: filename=", "sys_exit_write: 0x3", "sys_exit_write: 0x4", "sched:sched_process_exit: comm=sh"}
			if !slices.EqualFunc(lines, want, strings.Contains) {
				t.Errorf("-o %s: %s prints\n%swant lines with %q", output, perf, out, want)
			}
		}
	}
}

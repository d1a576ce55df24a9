package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/pprof/profile"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
)

// recordingDir returns a new directory, in which the test can record, and the
// path of perf.data in it. It gives the test a build-ID cache of its own.
func recordingDir(t *testing.T) (dir, data string) {
	testenv.PerfEvents(t)
	t.Setenv("PERF_BUILDID_DIR", t.TempDir())
	dir = t.TempDir()
	return dir, filepath.Join(dir, "perf.data")
}

func buildRecordWorkload(t *testing.T, dir string) string {
	exe := filepath.Join(dir, "workload")
	testenv.Run(t, ".", testenv.Tool(t, "cc", "gcc"), "-O0", "-pthread", "-o", exe, "testdata/record.c")
	return exe
}

// leafCounts returns the samples of a recording by "DSO SYMBOL".
func leafCounts(t *testing.T, data string) map[string]int {
	t.Helper()
	counts := make(map[string]int)
	for line := range strings.Lines(succeed(t, "script", "--json", "--no-lines", data).stdout) {
		var s struct{ DSO, Symbol string }
		if err := json.Unmarshal([]byte(line), &s); err != nil {
			t.Fatal(err)
		}
		counts[s.DSO+" "+s.Symbol]++
	}
	return counts
}

// compareLeavesWithPerf checks the samples of each function of exe, and of each
// other file. There, symbols have aliases, which the two may choose differently.
func compareLeavesWithPerf(t *testing.T, data, exe string) {
	t.Helper()
	add := func(counts map[string]int, dso, symbol string, n int) {
		if dso != exe || !strings.HasPrefix(symbol, "in_") {
			symbol = ""
		}
		counts[dso+" "+symbol] += n
	}
	want, got := make(map[string]int), make(map[string]int)
	for line := range strings.Lines(testenv.Run(t, "", testenv.Tool(t, "perf"), "script", "-i", data, "-G", "--no-inline", "-F", "ip,sym,dso")) {
		f := strings.Fields(line)
		add(want, strings.Trim(f[len(f)-1], "()"), f[1], 1)
	}
	for leaf, n := range leafCounts(t, data) {
		dso, symbol, _ := strings.Cut(leaf, " ")
		add(got, dso, symbol, n)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("samples (-perf +perfsym):\n%s", diff)
	}
	for _, symbol := range []string{"in_main", "in_thread", "in_child"} {
		if want[exe+" "+symbol] == 0 {
			t.Errorf("perf finds no sample in %s: %v", symbol, want)
		}
	}
}

func TestPerfReadsARecordedCommand(t *testing.T) {
	dir, data := recordingDir(t)
	exe := buildRecordWorkload(t, dir)
	for _, flags := range []string{"-g", "-z -e cpu-clock,faults -c 500000", "--call-graph dwarf,1024 -F 999 -m 1M"} {
		succeed(t, slices.Concat([]string{"record", "-o", data}, strings.Fields(flags), []string{"--", "sh", "-c", exe + "; true"})...)
		compareLeavesWithPerf(t, data, exe)
	}
	stacks := testenv.Run(t, "", testenv.Tool(t, "perf"), "script", "-i", data, "--no-inline", "-F", "ip,sym")
	if _, callers, _ := strings.Cut(stacks, " in_thread\n"); !strings.HasSuffix(strings.SplitN(callers, "\n", 2)[0], " thread") {
		t.Errorf("perf does not unwind from in_thread to thread:\n%.500s", callers)
	}
}

// untilFilled is an empty input that ends when the named file has bytes.
type untilFilled string

func (name untilFilled) Read([]byte) (int, error) {
	for range 3000 {
		if fi, err := os.Stat(string(name)); err == nil && fi.Size() > 0 {
			return 0, io.EOF
		}
		time.Sleep(10 * time.Millisecond)
	}
	return 0, os.ErrDeadlineExceeded
}

func TestPerfReadsAnAttach(t *testing.T) {
	dir, data := recordingDir(t)
	exe := buildRecordWorkload(t, dir)
	cmd := exec.Command(exe, "wait")
	cmd.Stdin = untilFilled(data)
	ready := startProcess(t, cmd)
	if _, err := ready.ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	succeed(t, "record", "-g", "-o", data, "-p", strconv.Itoa(cmd.Process.Pid))
	compareLeavesWithPerf(t, data, exe)
}

// startProcess starts cmd in a process group of its own, which ends with the
// test, and returns its output.
func startProcess(t testing.TB, cmd *exec.Cmd) *bufio.Reader {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	cmd.Stdout, cmd.SysProcAttr = w, &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if cmd.ProcessState == nil { // else the group's ID may be another's by now
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
			_ = cmd.Wait()
		}
		r.Close()
	})
	return bufio.NewReader(r)
}

const hotScript = `
function hotLoop(n) { let x = 0; for (let i = 0; i < n; i++) x = (x * 31 + i) | 0; return x }
function work() { for (let i = 0; i < 100; i++) hotLoop(500000) }
`

func jitSamples(t *testing.T, data string) (n int) {
	for leaf, count := range leafCounts(t, data) {
		if strings.Contains(leaf, "hotLoop") {
			n += count
		}
	}
	return n
}

func TestRecordFindsJavaScriptFunctions(t *testing.T) {
	dir, data := recordingDir(t)
	node := testenv.Tool(t, "node", "nodejs")
	t.Chdir(dir) // for the jitdump
	succeed(t, "record", "-g", node, "--perf-prof", "--no-turbo-inlining", "-e", hotScript+"work()")
	if n := jitSamples(t, data); n == 0 {
		t.Errorf("as a command: no sample in hotLoop: %v", leafCounts(t, data))
	}

	// This jitdump is mapped, and the code compiled, before the recording starts.
	data = filepath.Join(dir, "attach.data")
	cmd := exec.Command(node, "--perf-prof", "--no-turbo-inlining", "-e", hotScript+`work(); console.log(); process.stdin.on("end", work).resume()`)
	cmd.Stdin = untilFilled(data)
	if _, err := startProcess(t, cmd).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	succeed(t, "record", "-o", data, "-p", strconv.Itoa(cmd.Process.Pid))
	if n := jitSamples(t, data); n == 0 {
		t.Errorf("on attach: no sample in hotLoop: %v", leafCounts(t, data))
	}
}

func TestRecordPassesOnTheExitStatus(t *testing.T) {
	_, data := recordingDir(t)
	for script, want := range map[string]int{"exit 0": 0, "exit 42": 42, "kill -TERM $$": 128 + 15} {
		got := execute(t.Context(), nil, "record", "-qo", data, "sh", "-c", "echo out; "+script)
		if got != (outcome{want, "out\n", ""}) {
			t.Errorf("%s: got %+v, want status %d", script, got, want)
		}
	}
	if got := execute(t.Context(), nil, "record", "-o", data, "--duration", "0.05", "sleep", "600"); got.status != 0 || !strings.Contains(got.stderr, "0 lost") {
		t.Errorf("with --duration, got %+v", got)
	}
}

func TestRecordKeepsTheOldOutput(t *testing.T) {
	dir, data := recordingDir(t)
	ran := filepath.Join(dir, "ran")
	if err := os.WriteFile(data, []byte("first"), 0o666); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		args   string
		status int
		stderr string
	}{
		{"", 2, "nothing to record"},
		{"-F 0 touch " + ran, 2, "above zero"},
		{"-F 9 -c 9 touch " + ran, 2, "-F does not go with -c"},
		{"--call-graph lbr touch " + ran, 2, "dwarf,SIZE"},
		{"-z=23 touch " + ran, 2, "from 1 to 22"},
		{"-m 2G touch " + ran, 2, "at most 1G"},
		{"--duration -1 touch " + ran, 2, "above zero"},
		{"-C x touch " + ran, 2, "range such as 0-3"},
		{"-p 5000000 -C 65000", 2, "-p does not go with"},
		{"-p 5000000", 1, "process 5000000: no such process"},
		{"-e cylces touch " + ran, 1, `"cylces"`},
		{"-o " + dir + "/none/out touch " + ran, 1, "creating " + dir + "/none/out"},
		{"no-such-command", 1, `"no-such-command": executable file not found`},
	} {
		got := execute(t.Context(), nil, append([]string{"record", "-o", data}, strings.Fields(test.args)...)...)
		if got.status != test.status || !strings.Contains(got.stderr, test.stderr) {
			t.Errorf("%s: got %+v, want status %d and %q", test.args, got, test.status, test.stderr)
		}
		if files, _ := os.ReadDir(dir); len(files) != 1 || string(testenv.ReadFile(t, data)) != "first" {
			t.Fatalf("%s: the directory now has %v", test.args, files)
		}
	}
	succeed(t, "record", "-o", data, "true")
	if old := testenv.ReadFile(t, data+".old"); string(old) != "first" || !bytes.HasPrefix(testenv.ReadFile(t, data), []byte("PERFILE2")) {
		t.Errorf("perf.data.old holds %q", old)
	}
	if fi, err := os.Stat(data); err != nil || fi.Mode() != 0o600 {
		t.Errorf("the recording is %v, %v; want it to be private", fs.FormatFileInfo(fi), err)
	}
}

func TestRecordEndsTheCommandIfItCannotWrite(t *testing.T) {
	testenv.PerfEvents(t)
	got := execute(t.Context(), nil, "record", "-Nqo", "/dev/full", "sleep", "600")
	if got.status != 1 || strings.Count(got.stderr, "no space left") != 1 {
		t.Errorf("got %+v", got)
	}
}

// awaitSample reads a recording that is being made until it has a sample.
func awaitSample(data string) error {
	for range 3000 {
		if r, err := perfdata.Open(data, nil); err == nil {
			for rec := range r.All() {
				if _, ok := rec.(*perfdata.Sample); ok {
					r.Close()
					return nil
				}
			}
			r.Close()
		}
		time.Sleep(10 * time.Millisecond)
	}
	return errors.New("no sample has been written")
}

func TestRecordAsAProcess(t *testing.T) {
	dir, _ := recordingDir(t)
	perfsym := filepath.Join(dir, "perfsym")
	testenv.Run(t, ".", testenv.Tool(t, "go"), "build", "-o", perfsym, ".")
	const forever = "while :; do :; done"
	record := func(t *testing.T, flags ...string) (cmd *exec.Cmd, data string) {
		data = filepath.Join(t.TempDir(), "perf.data")
		cmd = exec.Command(perfsym, slices.Concat([]string{"record", "-o", data}, flags, []string{"sh", "-c", forever})...)
		startProcess(t, cmd)
		testenv.Check(t, awaitSample(data))
		return cmd, data
	}

	for name, test := range map[string]struct {
		sign, status int
		signal       syscall.Signal
	}{
		"Ctrl-C reaches the command too": {-1, 130, syscall.SIGINT},
		"SIGTERM to the recorder alone":  {+1, 0, syscall.SIGTERM},
	} {
		t.Run(name, func(t *testing.T) {
			cmd, data := record(t)
			if err := syscall.Kill(test.sign*cmd.Process.Pid, test.signal); err != nil {
				t.Fatal(err)
			}
			if err := cmd.Wait(); cmd.ProcessState.ExitCode() != test.status {
				t.Errorf("the recorder ended with %v, want status %d", err, test.status)
			}
			if got := succeed(t, "folded", "--strict", data); !strings.HasPrefix(got.stdout, "sh;") {
				t.Errorf("got %+v", got)
			}
		})
	}

	for _, flag := range []string{"-g", "-z"} {
		t.Run("SIGKILL with "+flag, func(t *testing.T) {
			cmd, data := record(t, flag)
			if err := syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL); err != nil {
				t.Fatal(err)
			}
			_ = cmd.Wait()
			if got := succeed(t, "folded", data); !strings.HasPrefix(got.stdout, "sh;") || !strings.Contains(got.stderr, "killed") {
				t.Errorf("got %+v", got)
			}
		})
	}

	t.Run("a pipe is read while the command runs", func(t *testing.T) {
		cmd := exec.Command(perfsym, "record", "-o", "-", "sh", "-c", "echo not a record; "+forever)
		script := exec.Command(perfsym, "script", "-i", "-")
		script.Stdin = startProcess(t, cmd)
		if line, err := startProcess(t, script).ReadString('\n'); err != nil || strings.Fields(line)[0] != "sh" {
			t.Errorf("got %q, %v", line, err)
		}
		if err := syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL); err != nil { // ends the copying to script
			t.Fatal(err)
		}
	})

	t.Run("a closed pipe ends the command", func(t *testing.T) {
		const script = `exec 3>&1; { "$0" record -qo - sh -c "$1" 2>&3; echo status $? >&3; } | head -c 8 >/dev/null`
		cmd := exec.Command("sh", "-c", script, perfsym, forever)
		out, err := io.ReadAll(startProcess(t, cmd))
		if err != nil || !strings.HasSuffix(string(out), "broken pipe\nstatus 1\n") {
			t.Errorf("got %q, %v", out, err)
		}
	})

	t.Run("record into pprof", func(t *testing.T) {
		exe := buildRecordWorkload(t, dir)
		p, err := profile.ParseData([]byte(testenv.Run(t, dir, "sh", "-c", `"$0" record -g -o - "$1" | "$0" pprof -i -`, perfsym, exe)))
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range []string{"in_main", "in_thread", "in_child"} {
			if !slices.ContainsFunc(p.Function, func(f *profile.Function) bool { return f.Name == name }) {
				t.Errorf("the profile lacks %s", name)
			}
		}
	})
}

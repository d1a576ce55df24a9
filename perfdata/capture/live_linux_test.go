package capture

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
)

// These tests use the running kernel, on processes that they start.

const spin = `i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done`

func live(t *testing.T, o Options) (*Stream, *perfdata.Reader) {
	t.Helper()
	testenv.PerfEvents(t)
	s, err := Start(t.Context(), &o)
	testenv.Check(t, err)
	return s, readerOf(t, s)
}

// toEnd returns the records of a recording that ends by itself.
func toEnd(t *testing.T, s *Stream, r *perfdata.Reader) []perfdata.Record {
	t.Helper()
	<-s.done
	return rest(t, s, r)
}

func monotonic(t *testing.T) uint64 {
	var now unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &now); err != nil {
		t.Fatal(err)
	}
	return uint64(now.Nano())
}

func TestCommandIsRecordedFromItsExecWithItsChildren(t *testing.T) {
	cmd := exec.Command("sh", "-c", "("+spin+"); "+spin+"; exit 3")
	before := monotonic(t)
	s, r := live(t, Options{Cmd: cmd, Events: []string{"cpu-clock"}, CallGraph: FramePointers})
	// What else this process runs meanwhile is not recorded.
	if err := exec.Command("sh", "-c", spin).Run(); err != nil {
		t.Fatal(err)
	}
	records := toEnd(t, s, r)
	after := monotonic(t)
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 3 {
		t.Errorf("the command ended with %v, want status 3", err)
	}

	pid := cmd.Process.Pid
	comms, forks := only[*perfdata.Comm](records), only[*perfdata.Fork](records)
	if len(comms) != 1 || !comms[0].Exec || comms[0].Name != "sh" || comms[0].PID != pid || len(forks) != 1 {
		t.Fatalf("want one exec and one fork, got %+v and %+v", comms, forks)
	}
	counts := map[int]int{}
	for _, sample := range only[*perfdata.Sample](records) {
		counts[sample.PID]++
		if sample.Time < before || sample.Time > after || len(sample.Callchain) < 2 {
			t.Fatalf("want a call chain and a time from %d to %d, got %+v", before, after, sample)
		}
		mapped := sample.Mode != perfdata.ModeUser
		for _, m := range only[*perfdata.Mmap](records) {
			mapped = mapped || sample.IP-m.Addr < m.Len && m.Time <= sample.Time && m.BuildID != ""
		}
		if !mapped {
			t.Fatalf("no earlier mapping with a build ID holds %#x", sample.IP)
		}
	}
	if len(counts) != 2 || counts[pid] == 0 || counts[forks[0].PID] == 0 {
		t.Errorf("samples by process: %v; want some for %d and %d only", counts, pid, forks[0].PID)
	}
}

func TestAttachEndsWhenTheProcessExits(t *testing.T) {
	cmd := exec.Command("sh", "-c", "echo; read go; "+spin)
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = cmd.Wait() }()
	defer stdin.Close()
	if _, err := io.ReadFull(stdout, make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	s, r := live(t, Options{PIDs: []int{cmd.Process.Pid}, Events: []string{"cpu-clock:u"}, CallGraph: DWARF, StackSize: 1001})
	stdin.Close()
	samples := only[*perfdata.Sample](toEnd(t, s, r))
	if len(samples) == 0 {
		t.Fatal("no samples")
	}
	if got := samples[0]; got.PID != cmd.Process.Pid || len(got.UserRegs.Values) < 16 || len(got.UserStack) != 1008 {
		t.Errorf("got process %d, %d registers and %d bytes of stack", got.PID, len(got.UserRegs.Values), len(got.UserStack))
	}
}

// Two events that count the same thing show that a period means what it says.
func TestPeriodsOfTwoEventsInOneRing(t *testing.T) {
	cmd := exec.Command("sh", "-c", "true")
	s, r := live(t, Options{Cmd: cmd, Events: []string{"faults:u,faults/period=4/u"}, Period: 1})
	defer func() { _ = cmd.Wait() }()
	sums, cpus := map[string]int{}, map[int]bool{}
	for _, sample := range only[*perfdata.Sample](toEnd(t, s, r)) {
		sums[sample.Event.Name] += int(sample.Period)
		cpus[sample.CPU] = true
	}
	// Each CPU may end part of the way through a period.
	if all, some := sums["faults:u"], sums["faults/period=4/u"]; some == 0 || some > all || all-some >= 4*len(cpus) {
		t.Errorf("the periods add up to %v on %d CPUs", sums, len(cpus))
	}
}

func TestSysctlIsReadWhole(t *testing.T) {
	// The kernel allows no value below 301.
	if got, ok := sysctl(linux{}, "pid_max"); !ok || got < 301 {
		t.Errorf("kernel.pid_max is %d", got)
	}
}

func TestCommandDoesNotRunAfterARefusal(t *testing.T) {
	cmd := exec.Command("true")
	if _, err := Start(t.Context(), &Options{Cmd: cmd, Events: []string{"software/config=0xffff/"}}); err == nil || cmd.Process != nil {
		t.Errorf("got error %v and process %v", err, cmd.Process)
	}
}

// TestUnprivileged runs itself again as the user nobody, with no allowance of
// locked memory but that of perf_event_mlock_kb.
func TestUnprivileged(t *testing.T) {
	if level, _ := sysctl(linux{}, "perf_event_paranoid"); level != 2 {
		t.Skipf("kernel.perf_event_paranoid is %d, not 2", level)
	}
	const child = "PERFSYM_TEST_UNPRIVILEGED"
	if os.Getenv(child) == "" {
		exe, err := os.ReadFile("/proc/self/exe")
		if err != nil {
			t.Fatal(err)
		}
		dir := t.TempDir()
		cmd := exec.Command(filepath.Join(dir, "test"), "-test.run=^TestUnprivileged$", "-test.v")
		if err := errors.Join(os.Chmod(filepath.Dir(dir), 0o755), os.Chmod(dir, 0o755), os.WriteFile(cmd.Path, exe, 0o755)); err != nil {
			t.Fatal(err)
		}
		cmd.Dir, cmd.Env = dir, []string{child + "=1", "PATH=/usr/bin:/bin", "PERFSYM_NO_SKIP=" + os.Getenv("PERFSYM_NO_SKIP")}
		if os.Getuid() == 0 {
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		} else if strings.Contains(string(out), "--- SKIP") {
			t.Skipf("%s", out)
		}
		return
	}

	if err := unix.Setrlimit(unix.RLIMIT_MEMLOCK, new(unix.Rlimit)); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("sh", "-c", spin)
	s, r := live(t, Options{Cmd: cmd, Events: []string{"cpu-clock"}, CallGraph: FramePointers, RingSize: maxRingSize})
	defer func() { _ = cmd.Wait() }()
	modes := map[perfdata.Mode]int{}
	for _, sample := range only[*perfdata.Sample](toEnd(t, s, r)) {
		modes[sample.Mode]++
	}
	if name := r.Info().Events[0].Name; name != "cpu-clock:u" || len(modes) != 1 || modes[perfdata.ModeUser] == 0 {
		t.Errorf("event %s has samples in modes %v", name, modes)
	}
	if got := droppedNames(s); !strings.HasPrefix(got, "kernel,") || !strings.HasSuffix(got, "ring size") {
		t.Errorf("dropped %q", got)
	}
	_, err := Start(t.Context(), &Options{Cmd: exec.Command("true"), Events: []string{"cpu-clock:k"}})
	if !errors.Is(err, fs.ErrPermission) || !strings.Contains(fmt.Sprint(err), "kernel.perf_event_paranoid is 2") {
		t.Errorf("got %v for the kernel alone", err)
	}
}

func TestOverflowOfARealRingIsCounted(t *testing.T) {
	cmd := exec.Command("sh", "-c", `read go; i=0; while [ $i -lt 50 ]; do sh -c true; i=$((i+1)); done`)
	stdin, _ := cmd.StdinPipe()
	s, r := live(t, Options{Cmd: cmd, Events: []string{"faults:u"}, Period: 1, RingSize: 1})
	s.queue.mu.Lock() // stalls the recorder
	stdin.Close()
	err := cmd.Wait()
	s.queue.mu.Unlock()
	if err != nil {
		t.Fatal(err)
	}
	if strings.Contains(droppedNames(s), "read_format") {
		t.Skip("this kernel does not count the last losses")
	}
	records := toEnd(t, s, r)
	var want int64
	for _, l := range only[*perfdata.Lost](records) {
		want += int64(l.Count)
	}
	// The kernel's own count includes faults that it takes on the user's behalf.
	usage := cmd.ProcessState.SysUsage().(*syscall.Rusage)
	if got := s.Stats(); got.Lost == 0 || got.Lost != want || float64(got.Samples+got.Lost) < float64(usage.Minflt)/2 {
		t.Errorf("%d samples and %d lost of about %d faults; the stream has %d lost", got.Samples, got.Lost, usage.Minflt, want)
	}
}

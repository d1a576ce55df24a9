package symbolize_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/symbolize"
)

// twoPrograms returns a directory with the programs app and other, whose time goes
// to the functions ran and never, at one address.
func twoPrograms(t *testing.T) string {
	dir := t.TempDir()
	for file, function := range map[string]string{"app": "ran", "other": "never"} {
		source := fmt.Sprintf("volatile long n; void %[1]s(void) { while (++n < 40000000); } int main(void) { %[1]s(); }", function)
		if err := os.Rename(compileC(t, dir, source, "-Wl,--build-id"), filepath.Join(dir, file)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// recordShell records a shell command in dir with perf, which fills the cache
// dir/cache if asked to.
func recordShell(t *testing.T, dir string, cache bool, command string) string {
	t.Helper()
	data := testenv.Record(t, dir, "true") // skips if perf cannot record
	args := []string{"--buildid-dir", dir + "/cache", "record", "-e", "cpu-clock:u", "-o", data}
	if !cache {
		args = append(args, "-N")
	}
	testenv.Run(t, dir, testenv.Tool(t, "perf"), append(args, "sh", "-c", command)...)
	return data
}

func count(names []string, name string) (n int) {
	for _, s := range names {
		if s == name {
			n++
		}
	}
	return n
}

// perfCount returns how many samples perf names after the function ran.
func perfCount(t *testing.T, dir, data string) int {
	t.Helper()
	n := count(strings.Fields(testenv.Run(t, dir, "perf", "--buildid-dir", dir+"/cache", "script", "-F", "ip,sym", "-i", data)), "ran")
	if n == 0 {
		t.Fatal("perf has no sample in ran")
	}
	return n
}

func TestRecordedBuildKeepsItsNames(t *testing.T) {
	for _, cache := range []bool{false, true} {
		t.Run(fmt.Sprint("cache ", cache), func(t *testing.T) {
			t.Parallel()
			dir := twoPrograms(t)
			testenv.Run(t, dir, "sh", "-c", "cp -p app saved; cp -p app spare; mkdir -p tree$PWD; cp app tree$PWD")
			data := recordShell(t, dir, cache, "./app")
			want := perfCount(t, dir, data)
			for _, change := range []struct{ what, command string }{
				{"unchanged", "true"},
				{"hard-linked", "ln app link"},
				{"touched", "touch app"},
				{"copied back", "cp other app; cp saved app"},
				{"copied back with its time", "cp other app; cp -p saved app"},
				{"reinstalled", "cp -p saved new; mv new app"},
				{"moved back", "mv spare app"},
			} {
				testenv.Check(t, testenv.AwaitFileClock(20*time.Millisecond))
				testenv.Run(t, dir, "sh", "-c", change.command)
				for _, how := range readings {
					// The cache must not stand in for the file.
					names, warnings := namesOf(t, data, how, symbolize.Options{NoLines: true})
					if got := count(names, "ran"); got != want {
						t.Errorf("%s, read by %s: %d names, want %d; warnings: %q", change.what, how, got, want, warnings)
					}
				}
			}
			testenv.Run(t, dir, "sh", "-c", "rm app; cp other app")
			names, _ := namesOf(t, data, "name", symbolize.Options{NoLines: true, Root: symbolize.Dir(dir + "/tree")})
			if got := count(names, "ran"); got != want {
				t.Errorf("below a root: %d names, want %d", got, want)
			}
		})
	}
}

func TestRecordingWithoutTimesRaisesNoDoubt(t *testing.T) {
	t.Parallel()
	dir := twoPrograms(t)
	data := testenv.Record(t, dir, "--per-thread", "./app")
	names, warnings := namesOf(t, data, "name", symbolize.Options{NoLines: true})
	doubts := slices.DeleteFunc(warnings, func(w string) bool { return !strings.Contains(w, "/app: ") })
	if want := perfCount(t, dir, data); count(names, "ran") != want || len(doubts) > 0 {
		t.Errorf("%d names, want %d; warnings: %q", count(names, "ran"), want, doubts)
	}
}

func TestRebuiltProgramIsNamedFromTheCache(t *testing.T) {
	t.Parallel()
	dir := twoPrograms(t)
	data := recordShell(t, dir, true, "./app")
	want := perfCount(t, dir, data)
	testenv.Run(t, dir, "sh", "-c", "mv other app; mkdir tree; cp -a cache tree/.debug")
	for what, o := range map[string]symbolize.Options{
		"the cache":           {Finder: buildid.NewCache(dir + "/cache")},
		"the cache in a root": {Root: symbolize.Dir(dir + "/tree")},
	} {
		o.NoLines = true
		if names, warnings := namesOf(t, data, "name", o); count(names, "ran") != want {
			t.Errorf("%s: %d names, want %d; warnings: %q", what, count(names, "ran"), want, warnings)
		}
	}
}

func TestProgramChangedWhilePerfRecorded(t *testing.T) {
	for _, cache := range []bool{false, true} {
		for what, command := range map[string]string{
			"rebuilt":     "./app; rm app; cp other app",
			"upgraded":    "./app; cp -p other new; mv new app",
			"moved over":  "./app; mv other app",
			"overwritten": "./app; sleep 0.3; cp other app",
			"container":   "mkdir host image; mv app image; mv other host/app; unshare -rm sh -c 'mount --bind image host && exec host/app'",
		} {
			t.Run(fmt.Sprint(what, ", cache ", cache), func(t *testing.T) {
				t.Parallel()
				if what == "container" && exec.Command("unshare", "-rm", "true").Run() != nil {
					testenv.Missing(t, "no mount namespace can be made here")
				}
				dir := twoPrograms(t)
				data := recordShell(t, dir, cache, command)
				for _, how := range readings {
					names, warnings := namesOf(t, data, how, symbolize.Options{NoLines: true, Finder: buildid.NewCache(dir + "/cache")})
					warnings = slices.DeleteFunc(warnings, func(w string) bool { return !strings.Contains(w, "/app: ") })
					// Which times and generations there are depends on the machine.
					refused := count(names, "never") == 0 && strings.Contains(strings.Join(warnings, ""), "Options.TrustFiles")
					doubted := strings.Contains(strings.Join(warnings, ""), "may be that of another file")
					if !refused && !doubted {
						t.Errorf("read by %s: %d wrong names, with warnings %q", how, count(names, "never"), warnings)
					}
				}
			})
		}
	}
}

// TestOverlay runs itself again in a mount namespace, with an overlay mounted.
func TestOverlay(t *testing.T) {
	t.Parallel()
	const variable = "PERFSYM_TEST_OVERLAY"
	if dir := os.Getenv(variable); dir != "" {
		for _, data := range []string{"plain.data", "cached.data", "pipe.data"} {
			if names, warnings := namesOf(t, dir+"/"+data, "name", symbolize.Options{NoLines: true}); count(names, "ran") < len(names)/2+1 {
				t.Errorf("%s: names %q; warnings: %q", data, names, warnings)
			}
		}
		return
	}
	dir := twoPrograms(t)
	testenv.Record(t, dir, "true")
	testenv.Run(t, dir, "sh", "-c", "mkdir lower upper work merged; mv app lower")
	const mount = "mount -t overlay overlay -o lowerdir=lower,upperdir=upper,workdir=work merged"
	probe := exec.Command("unshare", "-rm", "sh", "-c", mount+" && perf record -N -e cpu-clock:u -o /dev/null true")
	if probe.Dir = dir; probe.Run() != nil {
		t.Skip("perf cannot record on an overlay here")
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	const record = " && perf --buildid-dir $PWD/cache record -q -e cpu-clock:u "
	script := mount + record + "-N -o plain.data merged/app" + record + "-o cached.data merged/app" + record + "-N -o - merged/app >pipe.data" +
		" && " + variable + `=$PWD "$0" -test.run '^TestOverlay$' >&2`
	testenv.Run(t, dir, "unshare", "-rm", "sh", "-c", script, self)
}

func TestVDSOOfARunning32BitProcess(t *testing.T) {
	dir := t.TempDir()
	// It writes one byte to say that it runs, and then pauses.
	const source = `void _start(void) { __asm__("int $0x80; 1: mov $29, %%eax; int $0x80; jmp 1b" :: "a"(4), "b"(1), "c"(""), "d"(1)); }`
	cmd := exec.Command(compileC(t, dir, source, "-m32", "-fno-pie", "-no-pie", "-nostdlib", "-static"))
	out, err := cmd.StdoutPipe()
	testenv.Check(t, err)
	if err := cmd.Start(); err != nil {
		t.Skipf("this kernel runs no 32-bit programs: %v", err)
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	_, err = out.Read(make([]byte, 1))
	testenv.Check(t, err)
	// The kernel tells each process where __kernel_vsyscall is.
	const atSysinfo = 32
	frames := make([]symbolize.Frame, 1)
	for aux := range slices.Chunk(testenv.ReadFile(t, fmt.Sprintf("/proc/%d/auxv", cmd.Process.Pid)), 8) {
		if binary.LittleEndian.Uint32(aux) == atSysinfo {
			frames[0].Addr = uint64(binary.LittleEndian.Uint32(aux[4:]))
		}
	}
	s := symbolize.NewSymbolizer(nil)
	defer s.Close()
	if err := s.Process(t.Context(), cmd.Process.Pid, frames); frames[0].Name() != "__kernel_vsyscall" {
		t.Errorf("got %s (%v), %v", frames[0].Name(), frames[0].Reason, err)
	}
}

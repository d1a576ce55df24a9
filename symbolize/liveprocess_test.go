package symbolize_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/procmaps"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/jitdump"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

// waiter prints the addresses of a function of its own, of executable anonymous
// memory and of a function of the vDSO, then the time. It maps its argument as
// a runtime maps a jitdump. At a line of input it unmaps the memory.
const waiter = `static void own(void) {}
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
int main(int argc, char **argv) {
	void *code = mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (argc > 1) mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, open(argv[1], O_RDONLY), 0);
	void *vdso = dlsym(dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD), "__vdso_getcpu");
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	printf("%p %p %p %lld\n", own, code, vdso, now.tv_sec * 1000000000LL + now.tv_nsec);
	for (fflush(stdout); getchar() != EOF; puts(""), fflush(stdout)) munmap(code, 4096);
}`

const ownFrame = "own@/src/prog.c:1"

// A child is a running waiter.
type child struct {
	*exec.Cmd
	in                    io.WriteCloser
	out                   *bufio.Reader
	own, code, vdso, time uint64
}

func startChild(t *testing.T, command ...string) *child {
	t.Helper()
	c := &child{Cmd: exec.Command(command[0], command[1:]...)}
	c.in, _ = c.StdinPipe()
	out, _ := c.StdoutPipe()
	if err := c.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.stop)
	c.out = bufio.NewReader(out)
	if _, err := fmt.Fscanln(c.out, &c.own, &c.code, &c.vdso, &c.time); err != nil {
		t.Fatalf("%s: %v", c, err)
	}
	return c
}

func (c *child) stop() {
	c.in.Close()
	_ = c.Wait() // it may have been stopped before
}

func (c *child) names(t *testing.T, s *symbolize.Symbolizer, addrs ...uint64) string {
	t.Helper()
	var frames []symbolize.Frame
	for _, addr := range addrs {
		frames = append(frames, symbolize.Frame{Addr: addr})
	}
	if err := s.Process(t.Context(), c.Process.Pid, frames); err != nil {
		t.Fatal(err)
	}
	return framesText(frames)
}

// comesToName waits for an address to get a name, as files are looked at only
// every few milliseconds.
func (c *child) comesToName(t *testing.T, s *symbolize.Symbolizer, addr uint64, want string) {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Second); c.names(t, s, addr) != want; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("got %s, want %s", c.names(t, s, addr), want)
		}
	}
}

// attach returns a recording of the child's maps, with one sample.
func (c *child) attach(t *testing.T, addr uint64) []perfdata.Record {
	t.Helper()
	pid := c.Process.Pid
	mappings, err := procmaps.Read(pid)
	if err != nil {
		t.Fatal(err)
	}
	var recs []perfdata.Record
	for _, m := range mappings {
		rec := fixture.Mmap(1, pid, m.Start, m.End-m.Start, m.Path)
		rec.PgOff, rec.Inode = m.Offset, m.Inode
		recs = append(recs, rec)
	}
	return append(recs, fixture.Sample(2, pid, addr))
}

func TestSymbolizerProcess(t *testing.T) {
	c, s := startChild(t, compileC(t, t.TempDir(), waiter, "-g")), symbolizerOf(t, symbolize.Options{})
	if got, want := c.names(t, s, c.own, c.code, 8), ownFrame+" ?no-jit-file ?unmapped"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := c.names(t, s, c.vdso); !strings.HasPrefix(got, "__vdso_getcpu") {
		t.Errorf("in the vDSO: %s", got)
	}

	perfMap := fmt.Sprintf("/tmp/perf-%d.map", c.Process.Pid)
	defer os.Remove(perfMap)
	putFile(t, "", perfMap, fmt.Appendf(nil, "%x 10 first\n", c.code))
	c.comesToName(t, s, c.code, "first")
	putFile(t, "", perfMap, fmt.Appendf(nil, "%x 10 first\n%x 10 second\n", c.code, c.code+16))
	c.comesToName(t, s, c.code+16, "second")

	// A map older than the process is that of another with the same PID.
	if err := os.Chtimes(perfMap, time.Time{}, time.Now().Add(-time.Hour)); err != nil {
		t.Fatal(err)
	}
	if got := c.names(t, symbolizerOf(t, symbolize.Options{}), c.code); got != "?no-jit-file" {
		t.Errorf("with a stale perf map: %s", got)
	}

	fmt.Fprintln(c.in)
	if _, err := c.out.ReadString('\n'); err != nil || c.names(t, s, c.code) != "?unmapped" {
		t.Errorf("after munmap: %s, %v", c.names(t, s, c.code), err)
	}
	if c.stop(); !errors.Is(s.Process(t.Context(), c.Process.Pid, nil), fs.ErrNotExist) {
		t.Errorf("after its exit: %v", s.Process(t.Context(), c.Process.Pid, nil))
	}
}

func TestSymbolizerProcessWithJitdump(t *testing.T) {
	dir := t.TempDir()
	header := jitdump.Header{PID: 1}
	dump := putFile(t, dir, "jit-1.dump", fixture.Dump(t, header))
	c, s := startChild(t, compileC(t, dir, waiter), dump), symbolizerOf(t, symbolize.Options{})
	first := []jitdump.Record{fixture.Lines(c.code, "a.js", 0, 8), fixture.Load(c.time, c.code, 16, "first")}
	putFile(t, "", dump, fixture.Dump(t, header, first...))
	c.comesToName(t, s, c.code, "first@a.js:1")
	putFile(t, "", dump, fixture.Dump(t, header, append(first, fixture.Load(c.time+1, c.code, 16, "second"))...))
	c.comesToName(t, s, c.code, "second")
}

func TestDeletedFileOfRunningProcess(t *testing.T) {
	dir := t.TempDir()
	prog := compileC(t, dir, waiter, "-g")
	c := startChild(t, prog)
	before := c.attach(t, c.own)
	if err := os.Rename(putFile(t, dir, "new", makeELF(t, "", "wrong", "wrong").data), prog); err != nil {
		t.Fatal(err)
	}
	after := c.attach(t, c.own)
	if got := c.names(t, symbolizerOf(t, symbolize.Options{}), c.own); got != ownFrame {
		t.Errorf("Process gives %s", got)
	}
	scene{info: localInfo(), records: before, want: []string{ownFrame}}.checkOnDisk(t)
	scene{info: localInfo(), records: after, want: []string{ownFrame}}.checkOnDisk(t)
	// Under another root, this machine's /proc is not the recording's.
	scene{info: localInfo(), files: map[string][]byte{"/empty": nil}, records: after, want: []string{"?no-file"}, warnings: []string{"was deleted"}}.checkOnDisk(t)

	c.stop()
	scene{info: localInfo(), records: before, want: []string{"?changed-file"}, warnings: []string{"not the one"}}.checkOnDisk(t)
	scene{info: localInfo(), records: after, want: []string{"?no-file"}, warnings: []string{"was deleted"}}.checkOnDisk(t)
}

func TestProcessInMountNamespace(t *testing.T) {
	dir, unshare := t.TempDir(), testenv.Tool(t, "unshare")
	prog, inside := compileC(t, dir, waiter, "-g"), filepath.Join(dir, "inside")
	putFile(t, inside, "prog", makeELF(t, "", "wrong", "wrong").data)
	if out, err := exec.Command(unshare, "-rm", "mount", "-t", "tmpfs", "none", inside).CombinedOutput(); err != nil {
		testenv.Missing(t, "cannot mount in a namespace: %v: %s", err, out)
	}
	c := startChild(t, unshare, "-rm", "sh", "-c", `mount -t tmpfs none "$1" && cp "$2" "$1" && cp "$3" "$1" && exec "$1/prog" "$1/jit-1.dump"`,
		"sh", inside, prog, putFile(t, dir, "jit-1.dump", nil))
	dump := fixture.Dump(t, jitdump.Header{PID: 1}, fixture.Load(1, c.code, 16, "jitted"))
	putFile(t, fmt.Sprintf("/proc/%d/root%s", c.Process.Pid, inside), "jit-1.dump", dump)

	if got := c.names(t, symbolizerOf(t, symbolize.Options{}), c.own, c.code); got != ownFrame+" jitted" {
		t.Errorf("Process gives %s", got)
	}
	records := append(c.attach(t, c.own), fixture.Sample(3, c.Process.Pid, c.code))
	scene{info: localInfo(), records: records, want: []string{ownFrame, "jitted"}}.checkOnDisk(t)

	// The PID now stands for a process that maps another file at that path.
	for _, rec := range records {
		if m, ok := rec.(*perfdata.Mmap); ok && m.Path == inside+"/prog" {
			m.Inode += 1 << 40
		}
	}
	scene{info: localInfo(), records: records, want: []string{"?changed-file", "jitted"}, warnings: []string{"not the one"}}.checkOnDisk(t)
}

func TestVDSOOnlyOfTheRecordedKernel(t *testing.T) {
	c := startChild(t, compileC(t, t.TempDir(), waiter))
	var own *perfdata.Mmap
	for _, rec := range c.attach(t, 0) {
		if m, ok := rec.(*perfdata.Mmap); ok && m.Path == "[vdso]" {
			own = m
		}
	}
	release := strings.TrimSpace(string(testenv.ReadFile(t, "/proc/sys/kernel/osrelease")))
	run := func(addr uint64, release, want string, o symbolize.Options, ids ...perfdata.Record) {
		t.Helper()
		o.NoLines = true
		sc := scene{info: localInfo(), opts: o, want: []string{want}}
		sc.info.Release = release
		sc.records = append(ids, fixture.Mmap(1, 1, addr, own.Len, "[vdso]"), fixture.Sample(2, 1, addr+c.vdso-own.Addr))
		switch {
		case addr>>32 == 0:
			sc.warnings = []string{"only to 32-bit processes"}
		case want == "?no-file":
			sc.warnings = []string{"the vDSO of the recorded kernel was not found"}
		}
		sc.checkOnDisk(t)
	}
	var none symbolize.Options
	run(own.Addr, release, "__vdso_getcpu", none)
	run(own.Addr, "2.6.32", "?no-file", none)
	run(0xf7f00000, release, "?no-file", none) // a 32-bit process
	run(own.Addr, release, "?no-file", none, listedID("[vdso]", idOf("v")))
	theirs := makeELF(t, idOf("v"), "theirs", "theirs")
	run(own.Addr, release, "theirs", symbolize.Options{Finder: cacheOf(t, theirs.id, buildid.VDSO, theirs.data)}, listedID("[vdso]", theirs.id))
}

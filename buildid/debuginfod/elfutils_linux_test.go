package debuginfod_test

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/perfsym/perfsym/buildid"
	. "github.com/perfsym/perfsym/buildid/debuginfod"
	"github.com/perfsym/perfsym/internal/testenv"
)

// isolated reports whether the test runs in a network namespace that has only a
// loopback device. If not, it runs the test again in one. Older versions of
// debuginfod cannot be told to keep off other interfaces.
func isolated(t *testing.T) bool {
	const marker = "PERFSYM_TEST_ISOLATED"
	if os.Getenv(marker) != "" {
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
		if err != nil {
			t.Fatal(err)
		}
		defer unix.Close(fd)
		lo, err := unix.NewIfreq("lo")
		if err != nil {
			t.Fatal(err)
		}
		lo.SetUint16(unix.IFF_UP)
		if err := unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo); err != nil {
			t.Fatal(err)
		}
		return true
	}
	cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(cmd.Environ(), marker+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := cmd.CombinedOutput()
	if cmd.Process == nil {
		testenv.Missing(t, "cannot make a network namespace: %v", err)
	}
	if err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Errorf("in the namespace: %v\n%s", err, out)
	}
	return false
}

// startDebuginfod runs elfutils' server over dir until the test ends. It returns
// the server's URL once the server has the file that q names.
func startDebuginfod(t *testing.T, program, dir string, q buildid.Request) string {
	cmd := exec.CommandContext(t.Context(), program, "-F", "-c", "1", "-d", filepath.Join(t.TempDir(), "db"), "-p", "8002", dir)
	cmd.Env = append(cmd.Environ(), "DEBUGINFOD_CACHE_PATH="+t.TempDir())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	const url = "http://127.0.0.1:8002"
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		_, err := fetch(t.Context(), &Client{URLs: []string{url}, CacheDir: t.TempDir()}, q)
		if err == nil {
			return url
		}
		if time.Now().After(deadline) {
			t.Fatalf("the server does not come up: %v", err)
		}
	}
}

func TestElfutils(t *testing.T) {
	testenv.LinuxAMD64(t)
	gcc, theirServer, theirClient := testenv.Tool(t, "gcc"), testenv.Tool(t, "debuginfod"), testenv.Tool(t, "debuginfod-find")
	if !isolated(t) {
		return
	}
	dir := t.TempDir()
	short := id[:16]
	testenv.WriteFile(t, filepath.Join(dir, "a.c"), []byte("int main(void) { return 0; }"))
	testenv.Run(t, dir, gcc, "-g", "-Wl,--build-id=0x"+short.String(), "-o", "a", "a.c")
	program, err := os.ReadFile(filepath.Join(dir, "a"))
	if err != nil {
		t.Fatal(err)
	}
	debug, executable := buildid.Request{ID: short + "\x00\x00\x00\x00", Kind: buildid.Debug}, buildid.Request{ID: short}
	url := startDebuginfod(t, theirServer, dir, executable)

	c := &Client{URLs: []string{url}, CacheDir: t.TempDir()}
	mustFetch(t, c, debug, program)
	if _, err := c.Find(t.Context(), request); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an unknown ID gave %v", err)
	}
	_, err = (&Client{URLs: c.URLs, CacheDir: t.TempDir(), MaxSize: 100}).Find(t.Context(), executable)
	if err == nil || !strings.Contains(err.Error(), "limit of 100 bytes") {
		t.Errorf("a file above MaxSize gave %v", err)
	}

	// Each client uses the files and the misses that the other has cached.
	theirs := func(url, kind string, id buildid.ID) error {
		cmd := exec.Command(theirClient, kind, id.String())
		cmd.Env = append(cmd.Environ(), "DEBUGINFOD_URLS="+url, "DEBUGINFOD_CACHE_PATH="+c.CacheDir)
		return cmd.Run()
	}
	if theirs(url, "executable", short) != nil || theirs(url, "executable", id) == nil {
		t.Fatal("debuginfod-find does not work with its own server")
	}
	unused := serve(t, status(500))
	if theirs(unused.URL, "debuginfo", short) != nil || theirs(unused.URL, "debuginfo", id) == nil {
		t.Error("debuginfod-find does not understand our cache entries")
	}
	ours := &Client{URLs: []string{unused.URL}, CacheDir: c.CacheDir}
	mustFetch(t, ours, executable, program)
	if _, err := ours.Find(t.Context(), buildid.Request{ID: id}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a miss that debuginfod-find cached gave %v", err)
	}
	if asked := unused.asked(); asked != nil {
		t.Errorf("cached answers were asked for again: %q", asked)
	}
}

// Package testenv finds and runs the outside programs that tests compare
// perfsym with, and has the small helpers that the tests of many packages need.
//
// A test whose program is missing skips and says why. When the environment
// variable PERFSYM_NO_SKIP is set, as it is in CI, the test fails instead.
package testenv

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// Missing ends a test that cannot run here, giving the reason.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("PERFSYM_NO_SKIP") != "" {
		t.Fatalf("PERFSYM_NO_SKIP is set, but "+format, args...)
	}
	t.Skipf(format, args...)
}

// Tool returns the path of the first of the named programs that is on PATH.
// It ends the test if there is none, or if the test runs with -short.
func Tool(t testing.TB, names ...string) string {
	t.Helper()
	if testing.Short() {
		t.Skipf("-short: not running %s", names[0])
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	Missing(t, "%s is not installed", strings.Join(names, " or "))
	return ""
}

// LinuxAMD64 ends the test on any other platform.
func LinuxAMD64(t testing.TB) {
	t.Helper()
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		Missing(t, "the test needs linux/amd64")
	}
}

// Run runs a program in dir and returns its standard output. It fails the
// test if the program fails. The program sees no debuginfod servers.
func Run(t testing.TB, dir, name string, args ...string) string {
	t.Helper()
	cmd := exec.Command(name, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "DEBUGINFOD_URLS=", "LC_ALL=C")
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return string(out)
}

var perfWorks = sync.OnceValue(func() error {
	cmd := exec.Command("perf", "record", "-N", "-e", "cpu-clock", "-o", "-", "true")
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%w: %s", err, &stderr)
	}
	return nil
})

// Record runs "perf record -e cpu-clock" with args in dir and returns the
// path of the recording, dir/perf.data. It leaves perf's build-ID cache alone.
func Record(t testing.TB, dir string, args ...string) string {
	t.Helper()
	perf := Tool(t, "perf")
	if err := perfWorks(); err != nil {
		Missing(t, "perf cannot record here: %v", err)
	}
	out := filepath.Join(dir, "perf.data")
	Run(t, dir, perf, append([]string{"record", "-N", "-e", "cpu-clock", "-o", out}, args...)...)
	return out
}

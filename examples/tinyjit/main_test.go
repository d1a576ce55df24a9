package main

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/testenv"
)

func build(t *testing.T) (dir, exe string) {
	testenv.LinuxAMD64(t)
	dir = t.TempDir()
	exe = filepath.Join(dir, "tinyjit")
	testenv.Run(t, ".", testenv.Tool(t, "go"), "build", "-o", exe, ".")
	return dir, exe
}

func TestResults(t *testing.T) {
	dir, exe := build(t)
	// The sum is n(n+1)/2. For n divisible by 4, the xor is n.
	const want = "sum(200000000) = 20000000100000000\nxor(200000000) = 200000000\n"
	if got := testenv.Run(t, dir, exe); got != want {
		t.Errorf("output is %q, want %q", got, want)
	}
}

func TestPerfSeesFunctions(t *testing.T) {
	dir, exe := build(t)
	testenv.Record(t, dir, "-k", "mono", "-F", "500", exe)
	perf := func(args string) string {
		return testenv.Run(t, dir, "perf", append([]string{"--buildid-dir", filepath.Join(dir, "cache")}, strings.Fields(args)...)...)
	}
	perf("inject --jit -i perf.data -o jit.data")
	out := perf("script -i jit.data -F ip,sym,srcline")
	for _, name := range []string{"sum", "xor"} {
		if !regexp.MustCompile(` ` + name + `\n +` + name + `\.tiny:[23]\b`).MatchString(out) {
			t.Errorf("no sample in the loop of %s:\n%s", name, out)
		}
	}
}

package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/testenv"
)

// The program enters the kernel from one place, so each sample there has the
// same user frames, whether the kernel wrote them at once or later.
func TestDeferredChainsOfRealPerf(t *testing.T) {
	testenv.LinuxAMD64(t)
	perfs := testenv.Perfs(t)
	if len(perfs) < 2 {
		testenv.Missing(t, "PERFSYM_NEW_PERF does not name a perf that can defer call chains")
	}
	dir := t.TempDir()
	program, data := filepath.Join(dir, "calls"), filepath.Join(dir, "perf.data")
	testenv.Run(t, ".", testenv.Tool(t, "gcc"), "-O0", "-fno-omit-frame-pointer", "-static", "-nostdlib", "-o", program, "testdata/calls.c")
	out, err := exec.Command(perfs[1], "record", "-N", "-e", "cpu-clock", "-F", "5000", "--call-graph", "fp,defer", "-o", data, program).CombinedOutput()
	if err != nil {
		testenv.Missing(t, "perf cannot record here: %v: %s", err, out)
	}
	deferred := strings.Count(succeed(t, "dump", data).stdout, " CALLCHAIN_DEFERRED event")
	if deferred == 0 {
		t.Skip("this kernel does not defer call chains, or does not let this user sample it")
	}

	// Samples are paragraphs. Those that matter have frames of the kernel above the program's.
	joined := func(script string) (n int) {
		for sample := range strings.SplitSeq(script, "\n\n") {
			kernel, user, ok := strings.Cut(sample, " enter_kernel")
			if ok && strings.Contains(kernel, "\tffffffff") && strings.Contains(user, " middle") && strings.Contains(user, " _start") {
				n++
			}
		}
		return n
	}
	// perf drops the chain of a sample that follows its chain's record.
	want := joined(testenv.Run(t, dir, perfs[1], "script", "-i", data, "-F", "ip,sym"))
	o := succeed(t, "script", "--no-inline", data)
	if got := joined(o.stdout); want == 0 || got < want || got > want+want/10+2 {
		t.Errorf("%d samples in the kernel have the program's frames; for perf, %d do, of %d deferred chains\n%s", got, want, deferred, o.stderr)
	}
}

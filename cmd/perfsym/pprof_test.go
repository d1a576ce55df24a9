package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/testenv"
)

func TestPGOProfileDevirtualizesAHotCall(t *testing.T) {
	testenv.LinuxAMD64(t)
	goTool, dir := testenv.Tool(t, "go"), t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/pgo")); err != nil {
		t.Fatal(err)
	}
	testenv.Run(t, dir, goTool, "build", "-o", "hot", "main.go")
	profile := filepath.Join(dir, "cpu.pgo")
	succeed(t, "pprof", "--pgo", "-o", profile, testenv.Record(t, dir, "-g", "./hot"))

	// The flag -pgo would compile the standard library again for each run of
	// this test. It amounts to this flag for every package.
	const want = "PGO devirtualizing interface call hashers[i % 1024].hash to common.hash"
	for flags, devirtualizes := range map[string]bool{"-m": false, "-m -pgoprofile=" + profile: true} {
		build := exec.Command(goTool, "build", "-gcflags="+flags, "-o", os.DevNull, "main.go")
		build.Dir = dir
		out, err := build.CombinedOutput()
		if err != nil || strings.Contains(string(out), want) != devirtualizes {
			t.Errorf("with %s: error %v, and want %q %v:\n%s", flags, err, want, devirtualizes, out)
		}
	}
	// This is how the flag -pgo reads the profile.
	if edges := testenv.Run(t, dir, goTool, "tool", "preprofile", "-i", profile); !strings.Contains(edges, "main.churn\nmain.(*common).hash\n2 ") {
		t.Errorf("the profile lacks the call at line 2 of churn:\n%s", edges)
	}
}

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/testenv"
)

func TestNamesThisProcess(t *testing.T) {
	testenv.LinuxAMD64(t)
	livepid := filepath.Join(t.TempDir(), "livepid")
	testenv.Run(t, "", testenv.Tool(t, "go"), "build", "-o", livepid, ".")

	pcs := make([]uintptr, 2)
	runtime.Callers(1, pcs)
	got := testenv.Run(t, "", livepid, fmt.Sprint(os.Getpid()), "8", fmt.Sprintf("%x", pcs[0]), fmt.Sprintf("%#x", pcs[1]))

	want := []string{"0x8 has no name: unmapped\n"}
	for frames, more := runtime.CallersFrames(pcs), true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		want = append(want, fmt.Sprintf("%q+%#x in ", f.Function, f.PC+1-f.Entry), fmt.Sprintf("\t%q at %q:%d\n", f.Function, f.File, f.Line))
	}
	for _, text := range want {
		if !strings.Contains(got, text) {
			t.Errorf("the output lacks %q:\n%s", text, got)
		}
	}
}

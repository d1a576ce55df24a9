package inject_test

import (
	"os"
	"slices"
	"testing"

	fx "github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/jitdump"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/inject"
)

// Two runs have one PID, and share a directory for their files.
func TestSecondInjectKeepsTheFirst(t *testing.T) {
	for _, single := range []bool{false, true} {
		shared := t.TempDir()
		names := []string{"first", "second", "first"}
		var outputs []string
		for _, name := range names {
			dir := machine(t, fx.Info(true), []jitdump.Record{fx.Load(2*ms, a, 16, name)}, fx.Sample(3*ms, pid, a))
			out, _ := run(t, dir, inject.Options{JITDirs: []string{dir}, OutDir: shared, SingleELF: single})
			outputs = append(outputs, out)
		}
		for i, out := range outputs {
			if got := ourNames(t, out, &symbolize.Options{}); !slices.Equal(got, names[i:i+1]) {
				t.Errorf("single=%v: output %d names %q, want %s", single, i, got, names[i])
			}
		}
		if files, _ := os.ReadDir(shared); len(files) != 2 {
			t.Errorf("single=%v: got the files %v, want one for each function", single, files)
		}
	}
}

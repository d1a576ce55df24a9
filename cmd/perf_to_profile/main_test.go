package main

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/testenv"
)

func TestGoToolPprofReadsARecording(t *testing.T) {
	goTool, bin := testenv.Tool(t, "go"), t.TempDir()
	testenv.Run(t, ".", goTool, "build", "-o", bin, ".")
	t.Setenv("PATH", bin+string(filepath.ListSeparator)+os.Getenv("PATH"))
	t.Setenv("PPROF_TMPDIR", t.TempDir())
	got := testenv.Run(t, ".", goTool, "tool", "pprof", "-top", fixture.Program(t))
	for _, want := range []string{`Type: cpu-clock_event\n`, `3000 +60.00% .* 3000 +60.00% +lex\n`, `0 +0% .* 5000 +100% +main\n`} {
		if !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("pprof's output lacks %q:\n%s", want, got)
		}
	}
}

func TestOutputIsWrittenInPlace(t *testing.T) {
	in, out := fixture.Program(t), filepath.Join(t.TempDir(), "out")
	old := bytes.Repeat([]byte("old "), 1000)
	if err := os.WriteFile(out, old, 0o666); err != nil {
		t.Fatal(err)
	}
	held, err := os.Open(out)
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()

	for _, test := range []struct {
		args   []string
		status int
		stderr string
	}{
		{[]string{"-i", in, "-o", out}, 1, "use -f"},
		{[]string{"-i", out, "-o", out, "-f"}, 1, out},
		{[]string{"-i", in, "-o", in, "-f"}, 1, "also an input"},
		{[]string{"-i", in + ".missing", "-o", out, "-f"}, 1, ".missing"},
		{[]string{"-i", in}, 2, "-o FILE"},
		{[]string{"-x"}, 2, "-x"},
	} {
		var stderr strings.Builder
		if status := run(t.Context(), test.args, nil, &stderr); status != test.status || !strings.Contains(stderr.String(), test.stderr) {
			t.Errorf("%q: status %d and %q, want %d and %q", test.args, status, &stderr, test.status, test.stderr)
		}
		if now, _ := os.ReadFile(out); !bytes.Equal(now, old) {
			t.Fatalf("%q changed the output", test.args)
		}
	}

	if status := run(t.Context(), []string{"-i", in, "-o", out, "-f", "-j"}, nil, io.Discard); status != 0 {
		t.Fatalf("status %d", status)
	}
	p, err := profile.Parse(held)
	if err != nil {
		t.Fatal(err)
	}
	if len(p.Sample) != 3 || p.SampleType[1].Unit != "count" {
		t.Errorf("want 3 stacks without labels, and the unit count:\n%s", p)
	}
}

func TestFlagsAsForGetopt(t *testing.T) {
	in, out := fixture.Program(t), filepath.Join(t.TempDir(), "out")
	for _, args := range [][]string{
		{"-i" + in, "-o" + out},
		{"-fj", "-i", in, "-o", out},
		{"-jfi", in, "-fo" + out},
		{"-f=true", "--i", in, "-o=" + out}, // as Go's programs take them
	} {
		var stderr strings.Builder
		if status := run(t.Context(), args, nil, &stderr); status != 0 {
			t.Errorf("%q: status %d and %q", args, status, &stderr)
		}
		if fi, err := os.Stat(out); err != nil || fi.Size() == 0 || os.Truncate(out, 0) != nil {
			t.Errorf("%q wrote no profile", args)
		}
	}
}

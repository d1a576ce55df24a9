package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/fixture"
)

func TestReportWithoutChildrenLooksUpNoCallers(t *testing.T) {
	in := fixture.Program(t)
	const want = "cpu-clock: 5 samples, 0.000 s\n   Self  Samples  Symbol\n 60.00%        3  lex\n 20.00%        1  emit\n 20.00%        1  parse\n"
	if got := succeed(t, "report", "--no-children", "--sort", "overhead,symbol", in).stdout; got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}

	// Only a caller lies in the missing library.
	missing := filepath.Join(t.TempDir(), "libgone.so")
	err := os.WriteFile(in, fixture.Recording(t, fixture.Info(false),
		fixture.Mmap(1, 7, 0x1000, 0x1000, missing), fixture.Sample(2, 7, 0x9000, 0x1008)), 0o666)
	if err != nil {
		t.Fatal(err)
	}
	for flag, looked := range map[string]bool{"--no-children": false, "--no-inline": true} {
		if got := succeed(t, "report", flag, in).stderr; strings.Contains(got, missing) != looked {
			t.Errorf("with %s, the messages are:\n%s", flag, got)
		}
	}
}

func TestReportKnowsPerfFlags(t *testing.T) { checkKnowsPerfFlags(t, "report") }

func TestReportAsPerfIsCalled(t *testing.T) {
	name := fixture.Program(t)
	// Scripts make folded stacks with these flags.
	o := execute(t.Context(), nil, "report", "--stdio", "--no-children", "-n", "-g", "folded,0,caller,count", "-s", "comm", "-i", name)
	if want := "  cc\n2 main;parse;lex\n1 main;parse\n"; o.status != 0 || !strings.Contains(o.stdout, want) {
		t.Errorf("status %d, and no %q in:\n%s%s", o.status, want, o.stdout, o.stderr)
	}
	o = execute(t.Context(), nil, "report", "-n", "1", "-i", name)
	if !strings.Contains(o.stdout, "more rows") {
		t.Errorf("-n 1 did not limit the rows:\n%s%s", o.stdout, o.stderr)
	}
}

func TestDiffOfEqualRecordingsIsNoise(t *testing.T) {
	o := execute(t.Context(), nil, "diff", "--sort", "symbol,file", fixture.Program(t), fixture.Program(t))
	if o.status != 0 || strings.Count(o.stdout, "+0.00%~") != 3 || !strings.Contains(o.stdout, "[JIT]") {
		t.Errorf("status %d:\n%s%s", o.status, o.stdout, o.stderr)
	}
}

func TestChoiceOfNoRowIsPointedOut(t *testing.T) {
	in := fixture.Program(t)
	other := tempFile(t, "other.data", fixture.Recording(t, fixture.Info(true), fixture.Sample(2, 7, 0x9000)))
	for _, test := range []struct {
		args []string
		want string // empty for no warning
	}{
		{[]string{"report", "-S", "le", in}, "no row matches --symbols le"},
		{[]string{"report", "-S", "lex", "--dsos", "libz.so", in}, "no row matches --dsos libz.so and --symbols lex"},
		{[]string{"report", "-S", "le,lex", in}, ""},
		{[]string{"diff", "-S", "le", in, other}, "no row matches --symbols le"},
		{[]string{"diff", "-S", "lex", in, other}, ""},
	} {
		got := succeed(t, test.args...).stderr
		if !strings.Contains(got, test.want) || test.want == "" && strings.Contains(got, "no row") {
			t.Errorf("%v: want the warning %q, got:\n%s", test.args, test.want, got)
		}
	}
}

package main

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/testenv"
)

// recordSpinner records a stripped C program, whose stacks need unwinding and
// whose names need the debug file beside it.
func recordSpinner(t *testing.T) (recording, prog string) {
	t.Helper()
	testenv.LinuxAMD64(t)
	dir := filepath.Dir(tempFile(t, "prog.c", []byte(`static volatile unsigned sink;
static inline void step(void) { sink = sink * 3 + 1; }
__attribute__((noinline)) static void spin(void) { for (int i = 0; i < 50000000; i++) step(); }
int main(void) { spin(); return sink == 7; }`)))
	objcopy := testenv.Tool(t, "objcopy")
	testenv.Run(t, dir, testenv.Tool(t, "gcc"), "-O2", "-g", "-Wl,--build-id", "-o", "prog", "prog.c")
	testenv.Run(t, dir, objcopy, "--only-keep-debug", "prog", "prog.debug")
	testenv.Run(t, dir, objcopy, "--strip-all", "--add-gnu-debuglink=prog.debug", "prog")
	return testenv.Record(t, dir, "--call-graph", "dwarf,1024", "-F", "2000", "--", "./prog"), filepath.Join(dir, "prog")
}

func TestEveryCommandTakesAnArchive(t *testing.T) {
	native, prog := recordSpinner(t)
	jit := fixture.Program(t)
	for recording, test := range map[string]struct {
		files []string
		stack string
	}{
		native: {[]string{prog, prog + ".debug"}, ";main;spin;step "},
		jit:    {[]string{filepath.Dir(jit) + "/jit-10.dump"}, "cc;main;parse;lex 2"},
	} {
		code := t.TempDir()
		commands := [][]string{
			{"folded"}, {"folded", "--no-inline"}, {"script", "--json"}, {"script", "--no-lines"}, {"pprof"}, {"report"},
			{"annotate"}, {"dump"}, {"inject", "--jit", "--all", "--out-dir", code},
		}
		results := func(input string) (outputs []string) {
			for _, args := range commands {
				outputs = append(outputs, succeed(t, append(args, "-i", input)...).stdout)
			}
			return outputs
		}
		want := results(recording)
		if !strings.Contains(want[0], test.stack) {
			t.Errorf("no stack has %q:\n%s", test.stack, want[0])
		}
		succeed(t, "archive", recording)
		if again := succeed(t, "archive", "-o", "-", recording).stdout; again != string(testenv.ReadFile(t, recording+".zip")) {
			t.Error("two archives of one recording differ")
		}
		// Another machine has other files at the same paths.
		for _, name := range append(test.files, recording) {
			if err := os.WriteFile(name, testenv.ReadFile(t, "/bin/sh"), 0o666); err != nil {
				t.Fatal(err)
			}
		}
		for i, got := range results(recording + ".zip") {
			if diff := cmp.Diff(want[i], got); diff != "" {
				t.Errorf("%q (-recording +archive):\n%.2000s", commands[i], diff)
			}
		}

		stdin, err := os.Open(recording + ".zip")
		if err != nil {
			t.Fatal(err)
		}
		defer stdin.Close()
		if got := execute(t.Context(), stdin, "folded", "-"); got.stdout != want[0] {
			t.Errorf("from standard input: %+v", got)
		}
		for i, args := range commands {
			pipe := bytes.NewBuffer(testenv.ReadFile(t, recording+".zip"))
			if got := execute(t.Context(), pipe, append(args, "-")...); got.stdout != want[i] {
				t.Errorf("%q from a pipe: status %d, another result, and the messages\n%s", args, got.status, got.stderr)
			}
		}
	}
}

func TestFailedArchiveLeavesNoFile(t *testing.T) {
	input := tempFile(t, "perf.data", []byte("not a recording, but some text"))
	got := execute(t.Context(), nil, "archive", input)
	if left, _ := os.ReadDir(filepath.Dir(input)); got.status != 1 || !strings.Contains(got.stderr, input) || len(left) != 1 {
		t.Errorf("got %+v, and the files %v", got, left)
	}
}

func TestBuildIDAgreesWithPerfAndReadelf(t *testing.T) {
	recording, prog := recordSpinner(t)
	ours := succeed(t, "buildid", "-i", recording).stdout
	for line := range strings.Lines(testenv.Run(t, "", testenv.Tool(t, "perf"), "buildid-list", "-i", recording)) {
		if fields := strings.Fields(line); len(fields) == 2 && !strings.Contains(ours, fields[0]+"\t") {
			t.Errorf("perf lists %q, but we list:\n%s", line, ours)
		}
	}
	id := regexp.MustCompile(`Build ID: (\w+)`).FindStringSubmatch(testenv.Run(t, "", testenv.Tool(t, "readelf"), "-n", prog))[1]
	if want := strings.Join([]string{id, prog, prog, prog + ".debug", "proved", ""}, "\t"); !strings.Contains(ours, want) {
		t.Errorf("no line is %q:\n%s", want, ours)
	}
	if got := execute(t.Context(), nil, "buildid", prog+".none", prog); got.stdout != id+"\t"+prog+"\n" || got.status != 1 {
		t.Errorf("for a missing file and the program: %+v", got)
	}
	os.Remove(prog)
	if got, want := succeed(t, "buildid", recording).stdout, id+"\t"+prog+"\t(no-file)\t-\t-\t-\n"; !strings.Contains(got, want) {
		t.Errorf("no line is %q:\n%s", want, got)
	}
}

func TestAddr2lineFlags(t *testing.T) {
	dir := filepath.Dir(tempFile(t, "f.cc", []byte("volatile int v;\ninline void g() { v = 1; }\nvoid f(int) { g(); }\n")))
	testenv.LinuxAMD64(t)
	testenv.Run(t, dir, testenv.Tool(t, "g++"), "-O1", "-g", "-fcf-protection=none", "-c", "f.cc")
	args := []string{"addr2line", "-afiCsp", "-e", dir + "/f.o"}
	const want = "0x0000000000000000: g() at f.cc:2\n (inlined by) f(int) at f.cc:3\n"
	for _, got := range []outcome{succeed(t, append(args, "0")...), execute(t.Context(), strings.NewReader("0x0\n"), args...)} {
		if got.stdout != want {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}

package main

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/pprof/profile"

	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
)

// An outcome is what a command line gave.
type outcome struct {
	status         int
	stdout, stderr string
}

// execute runs a command line in this process.
func execute(ctx context.Context, stdin io.Reader, args ...string) outcome {
	var stdout, stderr strings.Builder
	status := run(ctx, args, stdin, &stdout, &stderr)
	return outcome{status, stdout.String(), stderr.String()}
}

// succeed runs a command line that must succeed.
func succeed(t *testing.T, args ...string) outcome {
	t.Helper()
	o := execute(t.Context(), strings.NewReader(""), args...)
	if o.status != 0 {
		t.Fatalf("perfsym %q: status %d\n%s", args, o.status, o.stderr)
	}
	return o
}

// tempFile writes a file in a new directory and returns its path.
func tempFile(t *testing.T, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, data, 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

// programStacks are the folded stacks of fixture.Program.
const programStacks = "cc;main;parse 1\ncc;main;parse;lex 2\nld;main;emit 1\nld;main;parse;lex 1\n"

func TestWaysToNameTheInput(t *testing.T) {
	in := fixture.Program(t)
	data := testenv.ReadFile(t, in)
	file, err := os.Open(in)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	t.Chdir(filepath.Dir(in))
	want := outcome{0, programStacks, "perfsym: 5 samples; 100% of frames named\n"}
	for _, test := range []struct {
		stdin io.Reader
		args  []string
	}{
		{nil, nil},
		{nil, []string{"-i", in}},
		{nil, []string{tempFile(t, "mon enregistré.data", data)}},
		{bytes.NewBuffer(data), []string{"-"}},
		{file, []string{"-i", "-", "-o", "-"}},
	} {
		if got := execute(t.Context(), test.stdin, append([]string{"folded"}, test.args...)...); got != want {
			t.Errorf("%q: got %+v, want %+v", test.args, got, want)
		}
	}
}

func TestMistakes(t *testing.T) {
	in := fixture.Program(t)
	text := tempFile(t, "notes.txt", []byte("no recording, just a few words of text\n"))
	for _, test := range []struct {
		args   []string
		status int
		stderr string
	}{
		{[]string{"foldd"}, 2, "folded"},
		{[]string{"folded", "--nope"}, 2, `"perfsym folded --help"`},
		{[]string{"script", in, in}, 2, "one recording"},
		{[]string{"folded", "-", "-"}, 2, "only once"},
		{[]string{"folded", "--pid", "x"}, 2, `"x" is neither`},
		{[]string{"folded", "--time", "10%"}, 2, "START,STOP"},
		{[]string{"report", "--sort", "color"}, 2, "symbol, file"},
		{[]string{"report", "--top", "-1"}, 2, "--top"},
		{[]string{"report", "--callers", "main", "--sort", "thread"}, 2, "shape a table"},
		{[]string{"pprof", "--pgo", "--no-inline"}, 2, "pgo"},
		{[]string{"web", "--http", "8080"}, 2, "--http"},
		{[]string{"folded", in + ".missing"}, 1, ".missing"},
		{[]string{"folded", text}, 1, text + ": "},
		{[]string{"folded", in, "--event", "cycles"}, 1, `no event "cycles"; the recording has cpu-clock`},
		{[]string{"folded", in, "--event", "off-cpu"}, 1, "give --off-cpu"},
		{[]string{"folded", in, "--off-cpu", "--event", "wall"}, 1, "give --wall"},
		{[]string{"folded", in, "--symfs", text}, 1, "--symfs: " + text + " is not a directory"},
		{[]string{"folded", in, "--kallsyms", text + ".missing"}, 1, "--kallsyms"},
		{[]string{"folded", in, "-o", in}, 1, "also an input"},
		{[]string{"script", in, "--kallsyms", text, "-o", text}, 1, "also an input"},
		{[]string{"archive", in, "--vmlinux", text, "-o", text}, 1, "also an input"},
		{[]string{"folded", in, "-o", filepath.Join(text, "out")}, 1, filepath.Join(text, "out")},
	} {
		got := execute(t.Context(), nil, test.args...)
		if got.status != test.status || got.stdout != "" || !strings.Contains(got.stderr, test.stderr) {
			t.Errorf("%q: got %+v, want status %d and a message with %q", test.args, got, test.status, test.stderr)
		}
	}
}

func TestFilterFlags(t *testing.T) {
	in := fixture.Program(t)
	for args, want := range map[string]string{
		"--pid 20":                          "ld;main;emit 1\nld;main;parse;lex 1\n",
		"--tid 1-15 --period":               "cc;main;parse 1000\ncc;main;parse;lex 2000\n",
		"--comm as,ld --time 4.5,":          "ld;main;parse;lex 1\n",
		"--time +2,+3 --event cpu-clock -q": "cc;main;parse 1\nld;main;emit 1\n",
		"--cpu 0":                           "",
	} {
		got := succeed(t, append([]string{"folded", in}, strings.Fields(args)...)...)
		if got.stdout != want {
			t.Errorf("%s: got %q, want %q", args, got.stdout, want)
		}
		if strings.Contains(got.stderr, "none of the 5 samples") != (want == "") || strings.Contains(args, "-q") != (got.stderr == "") {
			t.Errorf("%s: the messages are %q", args, got.stderr)
		}
	}
}

func TestJITDirAndSummary(t *testing.T) {
	in := fixture.Program(t)
	dump, moved := filepath.Join(filepath.Dir(in), "jit-10.dump"), t.TempDir()
	if err := os.Rename(dump, filepath.Join(moved, "jit-10.dump")); err != nil {
		t.Fatal(err)
	}
	if got := succeed(t, "folded", in).stderr; !strings.Contains(got, "5 samples; 0.0% of frames named\n") || !strings.Contains(got, "--jit-dir") {
		t.Errorf("without the jitdump, the messages are:\n%s", got)
	}
	if got := succeed(t, "folded", in, "--jit-dir", moved).stdout; got != programStacks {
		t.Errorf("with --jit-dir, got:\n%s", got)
	}
}

func TestStrict(t *testing.T) {
	whole := testenv.ReadFile(t, fixture.Program(t))
	cut := tempFile(t, "cut.data", whole[:len(whole)-12])
	got := succeed(t, "folded", cut)
	if want := strings.TrimSuffix(programStacks, "ld;main;parse;lex 1\n"); got.stdout != want || strings.Count(got.stderr, "warning") != 1 {
		t.Errorf("got %+v, want one warning and\n%s", got, want)
	}

	out := tempFile(t, "out", []byte("old"))
	got = execute(t.Context(), nil, "folded", "--strict", "-o", out, cut)
	if got.status != 1 || !strings.Contains(got.stderr, "--strict") {
		t.Errorf("with --strict, got %+v", got)
	}
	if files, _ := os.ReadDir(filepath.Dir(out)); len(files) != 1 || string(testenv.ReadFile(t, out)) != "old" {
		t.Errorf("the failed run changed its output's directory: %v", files)
	}
	succeed(t, "folded", "--strict", fixture.Program(t))
}

func TestManyRecordings(t *testing.T) {
	in := fixture.Program(t)
	bad := tempFile(t, "bad.data", []byte("not a recording, not at all"))
	got := execute(t.Context(), nil, "folded", "-i", in, in, bad, in, in, in)
	if want := strings.NewReplacer(" 1\n", " 5\n", " 2\n", " 10\n").Replace(programStacks); got.stdout != want {
		t.Errorf("got:\n%swant:\n%s", got.stdout, want)
	}
	for _, want := range []string{"error: " + bad + ": ", "25 samples", "1 of 6 recordings failed"} {
		if got.status != 1 || !strings.Contains(got.stderr, want) {
			t.Errorf("status %d, want 1 and a message with %q:\n%s", got.status, want, got.stderr)
		}
	}

	p, err := profile.ParseData([]byte(succeed(t, "pprof", "--no-labels", in, in).stdout))
	if err != nil {
		t.Fatal(err)
	}
	var values [][]int64
	for _, s := range p.Sample {
		values = append(values, s.Value)
	}
	if diff := cmp.Diff([][]int64{{6, 6000}, {2, 2000}, {2, 2000}}, values); diff != "" {
		t.Errorf("the merged profile's values (-want +got):\n%s", diff)
	}

	if got := execute(t.Context(), nil, "pprof", bad, bad); got.status != 1 || got.stdout != "" {
		t.Errorf("with only bad recordings, got %+v", got)
	}
}

func TestHybridEvents(t *testing.T) {
	info := fixture.Info(false)
	attr := info.Events[0].Attr
	attr.SampleType |= perfdata.SampleIdentifier
	info.Events = nil
	var recs []perfdata.Record
	for i, name := range []string{"dummy:HG", "cpu_core/cycles/P", "cpu_atom/cycles/P", "cpu_core/instructions/"} {
		e := &perfdata.Event{Name: name, Attr: attr, IDs: []uint64{uint64(i + 1)}}
		if e.Attr.Config = perfdata.SoftwareDummy; i > 0 {
			e.Attr.Type, e.Attr.Config = perfdata.EventHardware, uint64(i)
		}
		info.Events = append(info.Events, e)
		for range i * i {
			s := fixture.Sample(uint64(len(recs)+1), 7, 0x1000)
			s.Event = e
			recs = append(recs, s)
		}
	}
	in := tempFile(t, "perf.data", fixture.Recording(t, info, recs...))
	if got := succeed(t, "folded", in); got.stdout != ":7;[unknown] 5\n" || !strings.Contains(got.stderr, "leaves out instructions (9 samples)") {
		t.Errorf("by default, got %+v", got)
	}
	for event, want := range map[string]string{"cycles": "5", "cpu_atom/cycles/P": "4", "instructions": "9"} {
		if got := succeed(t, "folded", in, "--event", event); got.stdout != ":7;[unknown] "+want+"\n" || strings.Contains(got.stderr, "leaves out") {
			t.Errorf("--event %s: got %+v, want %s samples", event, got, want)
		}
	}
}

func TestFilterOnWhatWasNotRecorded(t *testing.T) {
	info := fixture.Info(false)
	info.Events[0].Attr.SampleType &^= perfdata.SampleCPU
	in := tempFile(t, "perf.data", fixture.Recording(t, info, fixture.Sample(1, 7, 0x1000)))
	for flag, want := range map[string]string{"--cpu": "--sample-cpu\n", "--cgroup": "--all-cgroups\n", "--pid": "passed the filters\n"} {
		if said := succeed(t, "folded", in, flag, "1").stderr; !strings.HasSuffix(said, want) {
			t.Errorf("%s: the messages do not end in %q:\n%s", flag, want, said)
		}
	}
}

func TestMessagesEscapeNames(t *testing.T) {
	in := tempFile(t, "perf.data", fixture.Recording(t, fixture.Info(false),
		fixture.Mmap(1, 7, 0x1000, 0x1000, "/lib/a\x1b[2J\nb"), fixture.Sample(2, 7, 0x1000)))
	got := succeed(t, "report", in, "--symfs", t.TempDir())
	for _, text := range []string{got.stdout, got.stderr} {
		if strings.Contains(text, "\x1b") || !strings.Contains(text, `/lib/a\x1b[2J\x0ab`) {
			t.Errorf("the name is not escaped in %q", text)
		}
	}
}

func TestCancelledRunLeavesNoFile(t *testing.T) {
	in, dir := fixture.Program(t), t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, inputs := range [][]string{{in}, {in, in}} {
		got := execute(ctx, nil, append([]string{"pprof", "-o", filepath.Join(dir, "out")}, inputs...)...)
		files, _ := os.ReadDir(dir)
		if want := (outcome{130, "", "perfsym: error: interrupted\n"}); got != want || len(files) > 0 {
			t.Errorf("%d inputs: got %+v and files %v, want %+v and none", len(inputs), got, files, want)
		}
	}
}

func TestHelp(t *testing.T) {
	a := &app{console: console.New("perfsym", io.Discard)}
	for _, cmd := range newRoot(a).Commands() {
		if help := succeed(t, cmd.Name(), "--help").stdout; !strings.Contains(help, "Examples:\n") {
			t.Errorf("the help of %s has no examples", cmd.Name())
		}
	}
	for args, want := range map[string]string{
		"--version":                  "perfsym version ",
		"completion bash":            "complete -o default -F __start_perfsym perfsym",
		"__complete report --sort t": "thread\n",
	} {
		if got := succeed(t, strings.Fields(args)...).stdout; !strings.Contains(got, want) {
			t.Errorf("%s: the output lacks %q", args, want)
		}
	}
}

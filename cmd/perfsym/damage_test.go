package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/jitdump"
	"github.com/perfsym/perfsym/perfdata"
)

// jitRun returns a recording with 200 samples of one JIT function, and the
// root that holds its jitdump and a perf map.
func jitRun(t *testing.T) (recording []byte, root string) {
	t.Helper()
	const code = 0x10000
	root = filepath.Dir(tempFile(t, "jit-7.dump", fixture.Dump(t, jitdump.Header{PID: 7}, fixture.Load(5, code, 64, "hot"))))
	if err := os.Mkdir(filepath.Join(root, "tmp"), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(root, "tmp/perf-7.map"), []byte("10100 40 stub\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	recs := []perfdata.Record{fixture.Exec(1, 7, "app"), fixture.Marker(2, 7, "/jit-7.dump"), fixture.Mmap(3, 7, code, 0x1000, "//anon")}
	for i := range uint64(200) {
		recs = append(recs, fixture.Sample(10+i, 7, code+1, code+0x110))
	}
	return fixture.Recording(t, fixture.Info(true), recs...), root
}

func TestDamageCostsOnlyItsSamples(t *testing.T) {
	const sampleSize = 64
	data, root := jitRun(t)
	at := len(data) - 100*sampleSize
	longChain, zeroed := slices.Clone(data), slices.Clone(data)
	binary.LittleEndian.PutUint64(longChain[at+32:], 5000)
	clear(zeroed[at:][:10*sampleSize])
	for _, test := range []struct {
		data    []byte
		left    int
		message string
	}{
		{longChain, 199, "skipped 64 bytes, which held only samples"},
		{zeroed, 190, "skipped 640 bytes, which may have held a map"},
	} {
		in, dir := tempFile(t, "perf.data", test.data), t.TempDir()
		written := func(name string, args ...string) string {
			t.Helper()
			out := filepath.Join(dir, name)
			o := execute(t.Context(), bytes.NewBuffer(test.data), append(args, "-o", out)...)
			if o.status != 1 || strings.Count(o.stderr, fmt.Sprintf("offset %#x", at)) != 1 || !strings.Contains(o.stderr, test.message) {
				t.Errorf("%q: status %d\n%s", args, o.status, o.stderr)
			}
			return string(testenv.ReadFile(t, out))
		}
		folded := fmt.Sprintf("app;stub;hot %d\n", test.left)
		got := map[string]string{
			"file": written("folded", "folded", "--symfs", root, in),
			"pipe": written("piped", "folded", "--symfs", root, "-"),
		}
		written("zip", "archive", "--symfs", root, in)
		got["archive"] = written("unzipped", "folded", filepath.Join(dir, "zip"))
		for name, text := range got {
			if text != folded {
				t.Errorf("%s: got %q, want %q", name, text, folded)
			}
		}
		written("injected", "inject", "--jit", "--symfs", root, in)
		for name, n := range map[string]int{
			"script": strings.Count(written("script", "script", "--json", "--symfs", root, in), "\n"),
			"dump":   strings.Count(written("dump", "dump", in), " SAMPLE event"),
			"inject": strings.Count(succeed(t, "dump", filepath.Join(dir, "injected")).stdout, " SAMPLE event"),
		} {
			if n != test.left {
				t.Errorf("%s has %d samples, want %d", name, n, test.left)
			}
		}
		for _, command := range []string{"pprof", "report", "timeline", "web", "annotate"} {
			if written(command, command, "--symfs", root, "-i", in) == "" {
				t.Errorf("%s wrote nothing", command)
			}
		}
		if o := execute(t.Context(), nil, "folded", "--symfs", root, in, in); o.status != 1 || o.stdout != fmt.Sprintf("app;stub;hot %d\n", 2*test.left) {
			t.Errorf("merged: %+v", o)
		}
		if o := execute(t.Context(), nil, "folded", "--strict", "--symfs", root, in); o.status != 1 || o.stdout != "" {
			t.Errorf("with --strict: %+v", o)
		}
	}
}

func TestOutputNeverReplacesWhatIsRead(t *testing.T) {
	data, root := jitRun(t)
	in := tempFile(t, "perf.data", data)
	if err := os.CopyFS(root, os.DirFS(firstRelease+"root")); err != nil {
		t.Fatal(err)
	}
	for out, args := range map[string][]string{
		filepath.Join(root, "jit-7.dump"):        {"--symfs", root, "-i", in},
		filepath.Join(root, "tmp/perf-7.map"):    {"--symfs", root, "-i", in},
		filepath.Join(root, "run/jitted-7-1.so"): {"--symfs", root, "-i", firstRelease + "injected.data"},
	} {
		before := testenv.ReadFile(t, out)
		for _, command := range []string{"folded", "script", "archive", "web"} {
			o := execute(t.Context(), nil, slices.Concat([]string{command, "-o", out}, args)...)
			if o.status != 1 || !strings.Contains(o.stderr, "also an input") || !bytes.Equal(testenv.ReadFile(t, out), before) {
				t.Fatalf("%s -o %s: %+v", command, out, o)
			}
		}
	}
	unread := filepath.Join(root, "tmp/perf-8.map")
	if err := os.WriteFile(unread, nil, 0o666); err != nil {
		t.Fatal(err)
	}
	succeed(t, "folded", "--symfs", root, in, "-o", unread)
}

func TestManyMissingFilesAreCounted(t *testing.T) {
	recording := func(from, to uint64) string {
		recs := []perfdata.Record{fixture.Exec(1, 7, "vm")}
		for i := from; i < to; i++ {
			recs = append(recs, fixture.Mmap(2+2*i, 7, i<<12, 1<<12, fmt.Sprintf("/gone/lib%d.so", i)), fixture.Sample(3+2*i, 7, i<<12))
		}
		return tempFile(t, "perf.data", fixture.Recording(t, fixture.Info(true), recs...))
	}
	for _, inputs := range [][]string{{recording(1, 31)}, {recording(1, 16), recording(16, 31)}} {
		stderr := succeed(t, append([]string{"folded"}, inputs...)...).stderr
		if strings.Count(stderr, "warning:") != 21 || !strings.Contains(stderr, "(and 9 more like this)") {
			t.Errorf("%d inputs: want 20 warnings and one for 10 more:\n%s", len(inputs), stderr)
		}
	}
}

func TestUnmappedSampleIsExplained(t *testing.T) {
	cutShort := fixture.Mmap(0, 7, 0x1000, 0x1000, "//anon")
	cutShort.Misc = 1 << 12
	stray := fixture.Sample(5, 7, 0x9000, 0x9100)
	for want, recs := range map[string][]perfdata.Record{
		"the kernel lost records": {&perfdata.Lost{Count: 3}, stray},
		"--proc-map-timeout":      {cutShort, stray},
		"attached to running":     {fixture.Mmap(0, 7, 0x1000, 0x1000, "//anon"), stray},
		"inside exec":             {fixture.Exec(1, 7, "app"), stray, fixture.Mmap(6, 7, 0x1000, 0x1000, "[vdso]")},
		"not show why;":           {fixture.Exec(1, 7, "app"), fixture.Mmap(2, 7, 0x1000, 0x1000, "[vdso]"), stray},
		"does not show why":       {stray},
		"-fno-omit-frame-pointer": {fixture.Mmap(1, 7, 0x1000, 0x1000, "//anon"), fixture.Sample(5, 7, 0x1000, 0x9000)},
	} {
		stderr := succeed(t, "folded", tempFile(t, "perf.data", fixture.Recording(t, fixture.Info(true), recs...))).stderr
		if !strings.Contains(stderr, want) || strings.Contains(stderr, "frame pointers") != strings.Contains(want, "frame-pointer") {
			t.Errorf("want only advice with %q:\n%s", want, stderr)
		}
	}
	data := fixture.Recording(t, fixture.Info(true), stray, fixture.Mmap(1, 7, 0x9000, 0x1000, "//anon"))
	if stderr := succeed(t, "folded", tempFile(t, "cut.data", data[:len(data)-9])).stderr; !strings.Contains(stderr, "what it lacks may have held the map") {
		t.Errorf("the advice does not blame the cut:\n%s", stderr)
	}
	timeless := fixture.Info(false)
	timeless.Events[0].Attr.SampleType &^= perfdata.SampleTime
	if stderr := succeed(t, "folded", tempFile(t, "timeless.data", fixture.Recording(t, timeless, stray))).stderr; !strings.Contains(stderr, "record with -T") {
		t.Errorf("the advice does not ask for times:\n%s", stderr)
	}
}

func TestStrayCallersAreNotBlamedOnExec(t *testing.T) {
	data := fixture.Recording(t, fixture.Info(true),
		fixture.Exec(1, 7, "app"), fixture.Sample(2, 7, 0x9000, 0x9100), fixture.Mmap(3, 7, 0x1000, 0x1000, "[vdso]"),
		fixture.Mmap(4, 7, 0x2000, 0x1000, "//anon"), fixture.Sample(5, 7, 0x2000, 0x7000, 0x7100, 0x7200))
	stderr := succeed(t, "folded", tempFile(t, "perf.data", data)).stderr
	for _, want := range []string{"for 3 of these frames", "-fno-omit-frame-pointer", "For 2 more", "inside exec"} {
		if !strings.Contains(stderr, want) {
			t.Errorf("the advice lacks %q:\n%s", want, stderr)
		}
	}
}

func TestUnusableTemporaryFolderIsNamed(t *testing.T) {
	zip := filepath.Join(t.TempDir(), "perf.zip")
	succeed(t, "archive", fixture.Program(t), "-o", zip)
	for _, name := range []string{"TMPDIR", "TMP"} {
		t.Setenv(name, filepath.Join(zip, "none"))
	}
	if o := execute(t.Context(), nil, "folded", zip); o.status != 1 || !strings.Contains(o.stderr, "temporary folder") {
		t.Errorf("got %+v", o)
	}
}

func TestStrictArchiveRefusesWhatIsCut(t *testing.T) {
	data, root := jitRun(t)
	whole, out := tempFile(t, "perf.data", data), filepath.Join(t.TempDir(), "perf.zip")
	refused := func(in string) {
		t.Helper()
		o := execute(t.Context(), nil, "archive", "--strict", "--symfs", root, "-o", out, in)
		if _, err := os.Stat(out); o.status != 1 || !strings.Contains(o.stderr, "--strict is set") || err == nil {
			t.Errorf("got %+v, and of the output %v", o, err)
		}
		succeed(t, "archive", "--symfs", root, "-o", "-", in)
	}
	succeed(t, "archive", "--strict", "--symfs", root, "-o", "-", whole)
	refused(tempFile(t, "cut.data", data[:len(data)-9]))
	if err := os.Truncate(filepath.Join(root, "jit-7.dump"), 70); err != nil {
		t.Fatal(err)
	}
	refused(whole)
}

package inject_test

import (
	"bytes"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	fx "github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/fixture/samples"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/jitdump"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/inject"
)

const (
	ms      = fx.Milli
	pid     = 7
	a, b, c = 0x10000, 0x10100, 0x10200
	far     = 0x7000_0000
)

// machine writes a recording and the jitdump of its process, which is in a PID
// namespace, and returns their directory.
func machine(t *testing.T, info *perfdata.Info, loads []jitdump.Record, recs ...perfdata.Record) string {
	dir := t.TempDir()
	recs = append([]perfdata.Record{
		fx.Exec(1*ms, pid, "vm"), fx.Mmap(1*ms, pid, a, 0x1000, "//anon"), fx.Mmap(1*ms, pid, far, 0x1000, "//anon"),
		fx.Marker(1*ms, pid, "/jit-1.dump"),
	}, recs...)
	if err := errors.Join(
		os.WriteFile(filepath.Join(dir, "jit-1.dump"), fx.Dump(t, jitdump.Header{PID: 1}, loads...), 0o666),
		os.WriteFile(filepath.Join(dir, "perf.data"), fx.Recording(t, info, recs...), 0o666),
	); err != nil {
		t.Fatal(err)
	}
	return dir
}

// run injects into dir/perf.data and returns the name of the result.
func run(t *testing.T, dir string, o inject.Options) (string, *inject.Result) {
	t.Helper()
	out, err := os.Create(filepath.Join(dir, "perf.jit.data"))
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	res, err := inject.JIT(t.Context(), out, filepath.Join(dir, "perf.data"), &o)
	if err != nil {
		t.Fatal(err)
	}
	return out.Name(), res
}

// perfNames returns the name that perf gives each sample.
func perfNames(t *testing.T, name string, args ...string) (names []string) {
	text := testenv.Run(t, ".", testenv.Tool(t, "perf"), append([]string{"script", "-i", name, "--no-demangle", "-G", "-F", "ip,sym"}, args...)...)
	for line := range strings.Lines(text) {
		_, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		names = append(names, name)
	}
	return names
}

// ourNames returns the name that the symbolizer gives each sample.
func ourNames(t *testing.T, name string, o *symbolize.Options) (names []string) {
	r := samples.Open(t, name, o)
	for s := range samples.All(t, r) {
		names = append(names, s.Leaf.Name())
	}
	return names
}

func TestPerfNamesWhatWeInject(t *testing.T) {
	loads := func(skew uint64) []jitdump.Record {
		return []jitdump.Record{
			fx.Load(skew+2*ms, a, 16, "first"), fx.Load(skew+2*ms, c, 16, "unsampled"), fx.Load(skew+2*ms, far, 16, "far away"),
			fx.Move(skew+200*ms, 1, a, b, 16), fx.Load(skew+400*ms, a, 16, "second"), fx.Load(skew+705*ms, c+16, 16, "stamped late"),
		}
	}
	records := []perfdata.Record{
		fx.Sample(3*ms, pid, far),
		fx.Sample(100*ms, pid, a), fx.Fork(101*ms, 8, pid),
		fx.Mmap(102*ms, pid, a, 0x1000, "/memfd:code (deleted)"), fx.Sample(103*ms, pid, a),
		fx.Sample(300*ms, pid, b), fx.Sample(500*ms, pid, a), fx.Sample(600*ms, 8, a), fx.Sample(700*ms, pid, c+16),
	}
	want := []string{"far away", "first", "first", "first", "second", "first", "stamped late"}
	for _, skew := range []uint64{0, 3600_000 * ms} {
		for _, tt := range []struct {
			opts             inject.Options
			functions, files int
		}{
			{inject.Options{}, 4, 4},
			{inject.Options{All: true}, 5, 5},
			{inject.Options{SingleELF: true}, 4, 3},
			{inject.Options{SingleELF: true, All: true}, 5, 3},
		} {
			t.Run(fmt.Sprintf("mono=%t,all=%t,single=%t", skew == 0, tt.opts.All, tt.opts.SingleELF), func(t *testing.T) {
				dir := machine(t, fx.Info(skew == 0), loads(skew), records...)
				tt.opts.Root = symbolize.Dir(dir)
				out, res := run(t, dir, tt.opts)
				files, _ := filepath.Glob(filepath.Join(dir, "jitted*-1-*.so"))
				if res.Functions != tt.functions || res.Files != tt.files || len(files) != tt.files {
					t.Errorf("result %+v and files %v, want %d functions in %d files", res, files, tt.functions, tt.files)
				}
				if err := os.Remove(filepath.Join(dir, "jit-1.dump")); err != nil {
					t.Fatal(err)
				}
				if diff := cmp.Diff(want, ourNames(t, out, &symbolize.Options{Root: tt.opts.Root})); diff != "" {
					t.Errorf("our names (-want +got):\n%s", diff)
				}
				if diff := cmp.Diff(want, perfNames(t, out, "--symfs", dir)); diff != "" {
					t.Errorf("perf's names (-want +got):\n%s", diff)
				}
			})
		}
	}
}

func TestVacatedAddressHasNoName(t *testing.T) {
	dir := machine(t, fx.Info(true), []jitdump.Record{fx.Load(2*ms, a, 16, "f"), fx.Move(4*ms, 1, a, b, 16)},
		fx.Sample(3*ms, pid, a), fx.Sample(5*ms, pid, a))
	out, _ := run(t, dir, inject.Options{Root: symbolize.Dir(dir)})
	if diff := cmp.Diff([]string{"f", "[unknown]"}, perfNames(t, out, "--symfs", dir)); diff != "" {
		t.Errorf("perf's names (-want +got):\n%s", diff)
	}
}

// mapsOf lists the maps of a recording.
func mapsOf(t *testing.T, name string) (list []string) {
	r, err := perfdata.Open(name, &perfdata.Options{FileOrder: true})
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	for rec, err := range r.All() {
		if err != nil {
			t.Fatal(err)
		}
		if m, ok := rec.(*perfdata.Mmap); ok {
			list = append(list, fmt.Sprintf("%dms %d %#x+%#x %s", m.Time/ms, m.PID, m.Addr, m.Len, m.Path))
		}
	}
	return list
}

func TestDropsOnlyMapsThatHideCode(t *testing.T) {
	recs := []perfdata.Record{fx.Mmap(3*ms, 9, a, 0x1000, "//anon"), fx.Mmap(3*ms, pid, 0x20000, 0x1000, "//anon")}
	for _, name := range []string{"//anon", "/memfd:x (deleted)", "[anon:jit]", "/dev/zero (deleted)"} {
		recs = append(recs, fx.Mmap(4*ms, pid, a, 0x1000, name))
	}
	recs = append(recs, fx.Sample(5*ms, pid, a), fx.Mmap(6*ms, pid, a, 0x1000, "/lib.so"))
	dir := machine(t, fx.Info(true), []jitdump.Record{fx.Load(2*ms, a, 16, "f")}, recs...)
	out, _ := run(t, dir, inject.Options{Root: symbolize.Dir(dir), OutDir: filepath.Join(dir, "out")})
	want := []string{
		"1ms 7 0x10000+0x1000 //anon", "1ms 7 0x70000000+0x1000 //anon", "3ms 9 0x10000+0x1000 //anon", "3ms 7 0x20000+0x1000 //anon",
		"5ms 7 0x10000+0x10 /out/jitted-1-1.so", "6ms 7 0x10000+0x1000 /lib.so",
	}
	if diff := cmp.Diff(want, mapsOf(t, out)); diff != "" {
		t.Errorf("maps (-want +got):\n%s", diff)
	}
}

func TestStackDumpsGetEveryFunctionAtItsLoad(t *testing.T) {
	info := fx.Info(true)
	info.Events[0].Attr.SampleType |= perfdata.SampleStackUser
	dir := machine(t, info, []jitdump.Record{fx.Load(2*ms, a, 16, "f"), fx.Load(9*ms, b, 16, "g")}, fx.Sample(5*ms, pid, c))
	out, _ := run(t, dir, inject.Options{Root: symbolize.Dir(dir)})
	want := []string{"2ms 7 0x10000+0x10 /jitted-1-1.so", "9ms 7 0x10100+0x10 /jitted-1-2.so"}
	if diff := cmp.Diff(want, mapsOf(t, out)[2:]); diff != "" {
		t.Errorf("added maps (-want +got):\n%s", diff)
	}
}

func TestOneIndexForTwoFunctions(t *testing.T) {
	f, g := fx.Load(2*ms, a, 16, "f"), fx.Load(2*ms, b, 16, "g")
	f.Index, g.Index = 5, 5
	dir := machine(t, fx.Info(true), []jitdump.Record{f, g}, fx.Sample(3*ms, pid, a), fx.Sample(3*ms, pid, b))
	run(t, dir, inject.Options{Root: symbolize.Dir(dir)})
	for name, want := range map[string]string{"jitted-1-5.so": "f", "jitted-1-5-2.so": "g"} {
		file, err := elf.Open(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		if syms, err := file.Symbols(); err != nil || len(syms) != 1 || syms[0].Name != want {
			t.Errorf("%s has the symbols %v (%v), want %s", name, syms, err, want)
		}
		file.Close()
	}
}

type fullDisk struct{}

var errFull = errors.New("no space left")

func (fullDisk) Write([]byte) (int, error) { return 0, errFull }

func TestFailuresLeaveInputsAlone(t *testing.T) {
	dir := machine(t, fx.Info(true), []jitdump.Record{fx.Load(2*ms, a, 16, "f")}, fx.Sample(3*ms, pid, a))
	name, opts := filepath.Join(dir, "perf.data"), &inject.Options{Root: symbolize.Dir(dir)}
	before, _ := os.ReadFile(name)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := inject.JIT(ctx, io.Discard, name, opts); !errors.Is(err, context.Canceled) {
		t.Errorf("with a cancelled context, JIT = %v", err)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 2 {
		t.Errorf("a cancelled run left %v", entries)
	}
	if _, err := inject.JIT(t.Context(), fullDisk{}, name, opts); !errors.Is(err, errFull) {
		t.Errorf("with a full disk, JIT = %v", err)
	}
	if after, _ := os.ReadFile(name); !bytes.Equal(before, after) {
		t.Error("the input changed")
	}
}

package symbolize_test

import (
	"bytes"
	"debug/elf"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/elfgen"
	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/fixture/samples"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

// funcSize is the size of each function of a madeELF.
const funcSize = 0x1000

// A madeELF is a generated file whose functions follow each other from
// text on. Function n, from 0, is line n+1 of the file "src".
type madeELF struct {
	data []byte
	id   buildid.ID
	text uint64 // both an offset and a link-time address
}

// idOf returns a build ID that repeats one letter.
func idOf(letter string) buildid.ID { return buildid.ID(strings.Repeat(letter, 20)) }

func makeELF(t testing.TB, id buildid.ID, names ...string) madeELF {
	t.Helper()
	f := &elfgen.File{Machine: elf.EM_X86_64, BuildID: id}
	for i, name := range names {
		addr := uint64(i+1) * funcSize
		f.Funcs = append(f.Funcs, elfgen.Func{Name: name, Addr: addr, Code: make([]byte, funcSize), Lines: []elfgen.Line{{Addr: addr, File: "src", Line: i + 1}}})
	}
	var buf bytes.Buffer
	layout, err := elfgen.Write(&buf, f)
	if err != nil {
		t.Fatal(err)
	}
	return madeELF{buf.Bytes(), layout.BuildID, layout.TextOffset}
}

// mapped returns a record that puts the first function at addr in process 1.
func (e madeELF) mapped(addr uint64, path string, id buildid.ID) *perfdata.Mmap {
	m := fixture.Mmap(1, 1, addr, 0x10*funcSize, path)
	m.PgOff, m.BuildID = e.text, id
	return m
}

// putFile writes a file, with its directories, and returns its name.
func putFile(t testing.TB, dir, name string, data []byte) string {
	t.Helper()
	name = filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o777), os.WriteFile(name, data, 0o777)); err != nil {
		t.Fatal(err)
	}
	return name
}

// cacheOf returns a build-ID cache that has one file.
func cacheOf(t *testing.T, id buildid.ID, kind buildid.Kind, data []byte) *buildid.Cache {
	t.Helper()
	cache := buildid.NewCache(t.TempDir())
	if err := cache.Add(buildid.Request{ID: id, Kind: kind, Path: "/cached"}, bytes.NewReader(data)); err != nil {
		t.Fatal(err)
	}
	return cache
}

// A reading is all that a Reader gave.
type reading struct {
	Stacks   []string // as stackText gives them
	Warnings []string
	Gaps     []symbolize.Gap
}

func readFile(t *testing.T, name string, o symbolize.Options) (got reading) {
	t.Helper()
	o.Warn = func(w symbolize.Warning) { got.Warnings = append(got.Warnings, w.String()) }
	r := samples.Open(t, name, &o)
	for s := range samples.All(t, r) {
		got.Stacks = append(got.Stacks, stackText(s.Stack))
	}
	got.Gaps = r.Summary().Gaps
	return got
}

// checkOnDisk is like check, but the recording is a file, and the scene's files
// are this machine's unless it has its own. It then checks that an archive of
// the scene gives the same with no options.
func (sc scene) checkOnDisk(t *testing.T) {
	t.Helper()
	if sc.info == nil {
		sc.info = fixture.Info(true)
	}
	dir := t.TempDir()
	for name, data := range sc.files {
		putFile(t, dir, "root"+name, data)
		sc.opts.Root = symbolize.Dir(filepath.Join(dir, "root"))
	}
	if sc.opts.Finder == nil {
		sc.opts.Finder = buildid.Chain()
	}
	name := putFile(t, dir, "perf.data", fixture.Recording(t, sc.info, sc.records...))
	got := readFile(t, name, sc.opts)
	if diff := cmp.Diff(sc.want, got.Stacks); diff != "" {
		t.Errorf("stacks (-want +got):\n%s", diff)
	}
	matches := cmp.Comparer(func(a, b string) bool { return strings.Contains(a, b) || strings.Contains(b, a) })
	if diff := cmp.Diff(sc.warnings, got.Warnings, matches); diff != "" {
		t.Errorf("warnings (-want +got):\n%s", diff)
	}

	packed := readFile(t, archiveOf(t, name, sc.opts), symbolize.Options{NoLines: sc.opts.NoLines})
	if packed.Warnings, got.Warnings = nil, nil; !cmp.Equal(got, packed) {
		t.Errorf("(-recording +archive):\n%s", cmp.Diff(got, packed))
	}
}

func archiveOf(t *testing.T, name string, o symbolize.Options) string {
	t.Helper()
	var buf bytes.Buffer
	if _, err := symbolize.WriteArchive(t.Context(), &buf, name, &o); err != nil {
		t.Fatal(err)
	}
	return putFile(t, t.TempDir(), "perf.zip", buf.Bytes())
}

// compileC builds a C source as dir/prog and returns that path.
func compileC(t *testing.T, dir, source string, flags ...string) string {
	t.Helper()
	testenv.LinuxAMD64(t)
	putFile(t, dir, "prog.c", []byte(source))
	testenv.Run(t, dir, testenv.Tool(t, "gcc"), append([]string{"-fdebug-prefix-map=" + dir + "=/src", "-o", "prog", "prog.c"}, flags...)...)
	return filepath.Join(dir, "prog")
}

// symbolIn returns the value and the file offset of a symbol, by debug/elf.
func symbolIn(t *testing.T, file, name string) (value, off uint64) {
	t.Helper()
	f, err := elf.Open(file)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	syms, _ := f.Symbols()
	for _, s := range syms {
		if s.Name == name {
			section := f.Sections[s.Section]
			return s.Value, s.Value - section.Addr + section.Offset
		}
	}
	t.Fatalf("%s has no symbol %s", file, name)
	return 0, 0
}

func idIn(t *testing.T, file string) buildid.ID {
	t.Helper()
	id, err := buildid.Read(bytes.NewReader(testenv.ReadFile(t, file)))
	if err != nil {
		t.Fatal(err)
	}
	return id
}

func TestArchiveWithoutCallersStillHoldsTheirFiles(t *testing.T) {
	prog, lib := makeELF(t, idOf("p"), "main"), makeELF(t, idOf("l"), "leaf")
	root := t.TempDir()
	putFile(t, root, "prog", prog.data)
	putFile(t, root, "lib.so", lib.data)
	const progAt, libAt = 0x400000, 0x800000
	data := putFile(t, t.TempDir(), "perf.data", fixture.Recording(t, fixture.Info(true),
		prog.mapped(progAt, "/prog", prog.id), lib.mapped(libAt, "/lib.so", lib.id),
		fixture.Sample(2, 1, libAt, progAt+8)))

	packed := archiveOf(t, data, symbolize.Options{Root: symbolize.Dir(root), NoCallers: true})
	if got := readFile(t, packed, symbolize.Options{NoLines: true}); len(got.Stacks) != 1 || got.Stacks[0] != "leaf main" {
		t.Errorf("stacks: %q, want the leaf and main", got.Stacks)
	}
}

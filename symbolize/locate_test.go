package symbolize_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

// libBase is where tests map a library.
const libBase = 0x7f0010000000

func listedID(path string, id buildid.ID) *perfdata.BuildIDRecord {
	rec := &perfdata.BuildIDRecord{ID: id, Path: path}
	rec.Mode, rec.PID = perfdata.ModeUser, -1
	return rec
}

func idPath(id buildid.ID) string {
	return "/.build-id/" + id.String()[:2] + "/" + id.String()[2:] + ".debug"
}

func TestFindingFiles(t *testing.T) {
	const path = "/lib/libx.so"
	right, wrong, short := makeELF(t, idOf("r"), "right"), makeELF(t, idOf("w"), "wrong"), makeELF(t, "8 bytes!", "right")
	dirWith := func(name string, data []byte) []string {
		dir := t.TempDir()
		putFile(t, dir, name, data)
		return []string{dir}
	}
	const found = "right@src:1"
	for name, test := range map[string]struct {
		at            []byte // the file at the path
		recorded      string
		id            buildid.ID   // in the map
		listed        []buildid.ID // in the table
		opts          symbolize.Options
		want, warning string
	}{
		"ID in the map":         {at: right.data, id: right.id, want: found},
		"ID in the table":       {at: right.data, listed: []buildid.ID{right.id}, want: found},
		"padded ID":             {at: short.data, listed: []buildid.ID{short.id + idOf("\x00")[8:]}, want: found},
		"no ID":                 {at: right.data, want: found},
		"another build":         {at: wrong.data, id: right.id, want: "?wrong-build-id", warning: "has build ID 7777"},
		"another, by the table": {at: wrong.data, listed: []buildid.ID{right.id}, want: "?wrong-build-id", warning: "the recording has 7272"},
		"map beats table":       {at: wrong.data, id: right.id, listed: []buildid.ID{wrong.id}, want: "?wrong-build-id", warning: "the recording has 7272"},
		"two builds":            {at: wrong.data, listed: []buildid.ID{wrong.id, right.id}, want: "?changed-file", warning: "several builds"},
		"missing":               {id: right.id, want: "?no-file", warning: "libx.so: file not found; try Options.DebugDirs, or copy it into the given tree"},
		"not ELF":               {at: []byte("#!/bin/sh\n"), want: "?bad-file", warning: "not an ELF file"},
		"cut":                   {at: right.data[:right.text+8], want: "?bad-file", warning: "cannot read its symbols"},
		"deleted, same build":   {at: right.data, recorded: path + " (deleted)", id: right.id, want: found},
		"deleted, no ID":        {at: wrong.data, recorded: path + " (deleted)", listed: []buildid.ID{wrong.id}, want: "?no-file", warning: "was deleted"},
		"cache":                 {at: wrong.data, id: right.id, opts: symbolize.Options{Finder: cacheOf(t, right.id, buildid.Executable, right.data)}, want: found},
		"lying finder":          {id: right.id, opts: symbolize.Options{Finder: finderOf(wrong.data)}, want: "?wrong-build-id", warning: "has build ID 7777"},
		"debug dir, by ID":      {at: wrong.data, id: right.id, opts: symbolize.Options{DebugDirs: dirWith(idPath(right.id), right.data)}, want: found},
		"debug dir, by path":    {id: right.id, opts: symbolize.Options{DebugDirs: dirWith("/usr"+path+".debug", right.data)}, want: found},
		"debug dir, by name":    {id: right.id, opts: symbolize.Options{DebugDirs: dirWith("libx.so", right.data)}, want: found},
		"debug dir, no ID":      {opts: symbolize.Options{DebugDirs: dirWith("libx.so", wrong.data)}, want: "?no-file", warning: "file not found"},
	} {
		t.Run(name, func(t *testing.T) {
			sc := scene{files: map[string][]byte{"/empty": nil}, opts: test.opts, want: []string{test.want}}
			if test.at != nil {
				sc.files[path] = test.at
			}
			if test.warning != "" {
				sc.warnings = []string{test.warning}
			}
			for _, id := range test.listed {
				sc.records = append(sc.records, listedID(path, id))
			}
			if test.recorded == "" {
				test.recorded = path
			}
			sc.records = append(sc.records, right.mapped(libBase, test.recorded, test.id), fixture.Sample(2, 1, libBase+8))
			sc.checkOnDisk(t)
		})
	}
}

// A finderFunc is a Finder.
type finderFunc func(context.Context, buildid.Request) (fs.File, error)

func (f finderFunc) Find(ctx context.Context, q buildid.Request) (fs.File, error) { return f(ctx, q) }

// finderOf returns a Finder that gives one file, whatever is asked for.
func finderOf(data []byte) buildid.Finder {
	return finderFunc(func(context.Context, buildid.Request) (fs.File, error) {
		return fstest.MapFS{"f": {Data: data}}.Open("f")
	})
}

func TestFinderIsAskedOnlyAboutFilesWithSamples(t *testing.T) {
	lib := makeELF(t, "", "f")
	var asked []string
	finder := finderFunc(func(_ context.Context, q buildid.Request) (fs.File, error) {
		asked = append(asked, q.Path)
		return nil, errors.New("the server is down")
	})
	scene{
		opts: symbolize.Options{Finder: finder},
		records: []perfdata.Record{
			lib.mapped(libBase, "/hot.so", idOf("h")), lib.mapped(2*libBase, "/cold.so", idOf("c")),
			fixture.Sample(2, 1, libBase, libBase+9),
		},
		want: []string{"?no-file ?no-file"}, warnings: []string{"/hot.so: the server is down"},
	}.check(t)
	if want := []string{"/hot.so", "/hot.so"}; !slices.Equal(asked, want) { // the binary, then its debug file
		t.Errorf("asked about %q, want %q", asked, want)
	}
}

func inodeOf(t *testing.T, name string) uint64 {
	t.Helper()
	fi, err := os.Stat(name)
	if err != nil {
		t.Fatal(err)
	}
	return rootfs.Inode(fi)
}

func localInfo() *perfdata.Info {
	info := fixture.Info(true)
	info.Hostname, _ = os.Hostname()
	return info
}

func TestInodeStandsInForBuildID(t *testing.T) {
	testenv.LinuxAMD64(t)
	lib := makeELF(t, "", "f")
	path := putFile(t, t.TempDir(), "libx.so", lib.data)
	run := func(info *perfdata.Info, inode uint64, want string, warnings ...string) {
		t.Helper()
		m := lib.mapped(libBase, path, "")
		m.Inode = inode
		scene{info: info, records: []perfdata.Record{m, fixture.Sample(2, 1, libBase)}, want: []string{want}, warnings: warnings}.checkOnDisk(t)
	}
	inode, foreign := inodeOf(t, path), localInfo()
	foreign.Hostname += "-not"
	run(localInfo(), inode, "f@src:1")
	run(localInfo(), inode+1, "?changed-file", "not the one that was mapped")
	run(foreign, inode+1, "f@src:1", "not from this machine")
	run(fixture.Info(true), inode, "f@src:1")
	run(fixture.Info(true), inode+1, "f@src:1", "their names may be wrong")

	// A linker's new output often gets the inode of the old.
	later := time.Now().Add(time.Hour)
	if err := os.Chtimes(path, later, later); err != nil {
		t.Fatal(err)
	}
	run(localInfo(), inode, "?changed-file", "not the one that was mapped")
}

func TestDebugFiles(t *testing.T) {
	const source = "static int hidden(int x) { return x + 1; }\nint main(int n, char **v) { return hidden(n); }\n"
	objcopy := testenv.Tool(t, "objcopy")
	build := func(source, idFlag string) (stripped, debug []byte, id buildid.ID, off uint64) {
		dir := t.TempDir()
		prog := compileC(t, dir, source, "-g", "-Wl,--build-id="+idFlag)
		testenv.Run(t, dir, objcopy, "--only-keep-debug", prog, "x.dbg")
		testenv.Run(t, dir, objcopy, "--strip-all", "--add-gnu-debuglink=x.dbg", prog, "stripped")
		_, off = symbolIn(t, prog, "hidden")
		return testenv.ReadFile(t, dir+"/stripped"), testenv.ReadFile(t, dir+"/x.dbg"), idIn(t, prog), off
	}
	for _, idFlag := range []string{"sha1", "none"} {
		stripped, debug, id, off := build(source, idFlag)
		_, other, _, _ := build("\n"+source, idFlag)
		const path, found = "/opt/app/prog", "hidden@/src/prog.c:1"
		scenes := map[string]scene{
			"beside":        {files: map[string][]byte{"/opt/app/x.dbg": debug}},
			".debug":        {files: map[string][]byte{"/opt/app/x.dbg": other, "/opt/app/.debug/x.dbg": debug}},
			"by link":       {files: map[string][]byte{"/usr/lib/debug/opt/app/x.dbg": debug}},
			"by path":       {files: map[string][]byte{"/usr/lib/debug/opt/app/prog.debug": debug}},
			"debug dir":     {opts: symbolize.Options{DebugDirs: []string{filepath.Dir(putFile(t, t.TempDir(), "x.dbg", debug))}}},
			"none":          {want: []string{"?stripped"}},
			"another build": {files: map[string][]byte{"/opt/app/x.dbg": other}, want: []string{"?stripped"}, warnings: []string{"x.dbg: the file belongs to another build"}},
		}
		if id != "" {
			scenes["by ID"] = scene{files: map[string][]byte{"/usr/lib/debug" + idPath(id): debug}}
			scenes["finder"] = scene{opts: symbolize.Options{Finder: cacheOf(t, id, buildid.Debug, debug)}}
			scenes["no binary"] = scene{files: map[string][]byte{"/usr/lib/debug" + idPath(id): debug, path: []byte("gone")}}
		}
		for name, sc := range scenes {
			t.Run(idFlag+"/"+name, func(t *testing.T) {
				if sc.files == nil {
					sc.files = map[string][]byte{}
				}
				if sc.files[path] == nil {
					sc.files[path] = stripped
				}
				if sc.want == nil {
					sc.want = []string{found}
				}
				sc.records = []perfdata.Record{madeELF{}.mapped(libBase, path, id), fixture.Sample(2, 1, libBase+off)}
				sc.checkOnDisk(t)
			})
		}
	}
}

// inlining has a function, outer, whose first instruction is inlined.
const inlining = `struct big { int a, b, c, d, e, f, g, h; };
volatile struct big sink;
static inline void inner(void) { sink.a = 1; }
__attribute__((noinline)) void outer(void) { inner(); }
int main(void) { outer(); }
`

func TestSplitDebugInformation(t *testing.T) {
	for name, test := range map[string]struct {
		flags   []string
		prepare func(t *testing.T, dir string)
		needed  string
	}{
		"dwo": {[]string{"-gsplit-dwarf"}, func(*testing.T, string) {}, "prog.dwo"},
		"dwp": {[]string{"-gsplit-dwarf", "-gdwarf-4"}, func(t *testing.T, dir string) {
			testenv.Run(t, dir, testenv.Tool(t, "dwp"), "-o", "prog.dwp", "prog.dwo")
			os.Remove(dir + "/prog.dwo")
		}, "prog.dwp"},
		"dwz": {[]string{"-gdwarf-4"}, func(t *testing.T, dir string) {
			putFile(t, dir, "twin", testenv.ReadFile(t, dir+"/prog"))
			testenv.Run(t, dir, testenv.Tool(t, "dwz"), "-m", "common", "-M", "common", "prog", "twin")
		}, "common"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			prog := compileC(t, dir, inlining, append(test.flags, "-g", "-O2", "-fcf-protection=none")...)
			test.prepare(t, dir)
			_, off := symbolIn(t, prog, "outer")
			data := putFile(t, t.TempDir(), "perf.data", fixture.Recording(t, fixture.Info(true), madeELF{}.mapped(libBase, prog, ""), fixture.Sample(2, 1, libBase+off)))
			calls := func(name string) (funcs []string) {
				r, err := symbolize.Open(t.Context(), name, nil)
				if err != nil {
					t.Fatal(err)
				}
				defer r.Close()
				s, err := r.Next()
				if err != nil {
					t.Fatal(err)
				}
				for _, line := range s.Leaf.Lines {
					funcs = append(funcs, line.Func)
				}
				return funcs
			}
			// The archive must serve options other than its own.
			want, packed := []string{"inner", "outer"}, archiveOf(t, data, symbolize.Options{NoLines: true})
			if got := calls(data); !slices.Equal(got, want) {
				t.Errorf("calls: %q, want %q", got, want)
			}
			os.Remove(filepath.Join(dir, test.needed))
			if got := calls(packed); !slices.Equal(got, want) {
				t.Errorf("calls in the archive: %q, want %q", got, want)
			}
			if w := readFile(t, data, symbolize.Options{}).Warnings; !strings.Contains(strings.Join(w, "\n"), "which was not found") {
				t.Errorf("without %s, the warnings are %q", test.needed, w)
			}
		})
	}
}

func TestTextOnHugePages(t *testing.T) {
	const huge, start = 2 << 20, 0x40000000
	names := slices.Repeat([]string{"other"}, 3*huge/funcSize)
	names[0], names[huge/funcSize], names[2*huge/funcSize] = "head", "middle", "tail"
	prog := makeELF(t, "", names...)
	part := func(time, first, n uint64) *perfdata.Mmap {
		m := fixture.Mmap(time, 1, start+first*huge, n*huge, "/prog")
		m.PgOff = prog.text + first*huge
		return m
	}
	anon := func(time, addr, size uint64) *perfdata.Mmap {
		return fixture.Mmap(time, 1, addr, size, "/anon_hugepage (deleted)")
	}
	const all = "head middle tail"
	for name, test := range map[string]struct {
		maps []perfdata.Record
		want string
	}{
		"moved while recording": {[]perfdata.Record{part(1, 0, 3), anon(2, start+huge, huge)}, all},
		"attached":              {[]perfdata.Record{part(1, 0, 1), anon(2, start+huge, huge), part(3, 2, 1)}, all},
		"attached, no head":     {[]perfdata.Record{anon(1, start, huge), anon(2, start+huge, huge), part(3, 2, 1)}, all},
		"attached, no tail":     {[]perfdata.Record{part(1, 0, 1), anon(2, start+huge, 2*huge)}, all},
		"not huge":              {[]perfdata.Record{part(1, 0, 3), anon(2, start+huge, huge/2)}, "head ?no-jit-file tail"},
		"below the whole file":  {[]perfdata.Record{anon(1, start, 2*huge), fixture.Mmap(2, 1, start+2*huge, huge, "/prog")}, "?no-jit-file ?no-jit-file ?no-symbol"},
	} {
		t.Run(name, func(t *testing.T) {
			sc := scene{files: map[string][]byte{"/prog": prog.data}, opts: symbolize.Options{NoLines: true}, want: []string{test.want}}
			sc.records = append(test.maps, fixture.Sample(9, 1, start+2, start+huge+2, start+2*huge+2))
			if test.want != all {
				sc.warnings = []string{"ran code in /anon_hugepage"}
			}
			sc.check(t)
		})
	}
}

func TestAdviceNamesTheNextStep(t *testing.T) {
	dir := t.TempDir()
	prog := compileC(t, dir, "int main(void) { return 0; }", "-s")
	for path, want := range map[string]string{
		"/usr/lib/x86_64-linux-gnu/libc.so.6": "install libc6-dbg",
		"/usr/bin/tool":                       "install the -dbgsym",
		"/home/me/tool":                       "build it without -s",
	} {
		putFile(t, dir, path, testenv.ReadFile(t, prog))
		data := putFile(t, dir, "perf.data", fixture.Recording(t, fixture.Info(true), madeELF{}.mapped(libBase, path, ""), fixture.Sample(2, 1, libBase+1)))
		gaps := readFile(t, data, symbolize.Options{Root: symbolize.Dir(dir)}).Gaps
		if len(gaps) != 1 || gaps[0].Path != path || gaps[0].Reason != symbolize.Stripped || !strings.Contains(gaps[0].Advice, want) {
			t.Errorf("gaps: %+v, want advice to %s", gaps, want)
		}
	}
}

func TestFiles(t *testing.T) {
	dir := t.TempDir()
	hot, cold := makeELF(t, idOf("h"), "f"), makeELF(t, idOf("c"), "g")
	putFile(t, dir, "hot.so", hot.data)
	putFile(t, dir, "usr/lib/debug"+idPath(cold.id), cold.data)
	list := putFile(t, dir, "kallsyms", kallsymsAt(kernelText))
	data := fixture.Recording(t, fixture.Info(true), listedID("/cold.so", cold.id), listedID("/gone.so", idOf("g")),
		textMap(idOf("k")), hot.mapped(libBase, "/hot.so", ""), fixture.Sample(2, 1, libBase))
	r, err := symbolize.NewReader(t.Context(), bytes.NewReader(data), &symbolize.Options{Root: symbolize.Dir(dir), Kallsyms: list})
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	if _, err := r.Next(); err != nil {
		t.Fatal(err)
	}
	want := []symbolize.File{
		{Path: "[kernel.kallsyms]", BuildID: idOf("k"), Found: list, Verdict: symbolize.Proved, Evidence: "its kernel has the recorded size"},
		{Path: "/cold.so", BuildID: cold.id, Found: filepath.Join(dir, "usr/lib/debug", idPath(cold.id)), Verdict: symbolize.Proved, Evidence: "it has the build ID that the header lists"},
		{Path: "/gone.so", BuildID: idOf("g"), Reason: symbolize.NoFile},
		{Path: "/hot.so", BuildID: hot.id, Found: filepath.Join(dir, "hot.so"), Verdict: symbolize.Unchecked, Evidence: "the recording has no build ID for it, and it was given as the right one"},
	}
	if diff := cmp.Diff(want, r.Files()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

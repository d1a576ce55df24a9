package symbolize_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

func TestLibrariesInAZipFile(t *testing.T) {
	a, b := makeELF(t, idOf("a"), "in_a"), makeELF(t, idOf("b"), "in_b")
	var apk bytes.Buffer
	z := zip.NewWriter(&apk)
	for _, member := range []struct {
		name string
		data []byte
	}{{"classes.dex", []byte("dex\n035")}, {"lib/a.so", a.data}, {"lib/b.so", b.data}} {
		w, err := z.CreateHeader(&zip.FileHeader{Name: member.name, Method: zip.Store})
		testenv.Check(t, err)
		_, err = w.Write(member.data)
		testenv.Check(t, err)
	}
	testenv.Check(t, z.Close())
	offset := func(data []byte) uint64 { return uint64(bytes.Index(apk.Bytes(), data)) }
	at := func(addr, off uint64) *perfdata.Mmap {
		m := fixture.Mmap(1, 1, addr, funcSize, "/base.apk")
		m.PgOff = off
		return m
	}
	sc := scene{
		files: map[string][]byte{"/base.apk": apk.Bytes()}, opts: symbolize.Options{NoLines: true},
		records: []perfdata.Record{
			at(libBase, offset(a.data)+a.text), at(2*libBase, offset(b.data)+b.text), at(3*libBase, offset([]byte("dex\n"))),
			b.mapped(4*libBase, "/base.apk!/lib/b.so", ""), b.mapped(5*libBase, "/base.apk!/lib/a.so", b.id), b.mapped(6*libBase, "/base.apk!/lib/c.so", ""),
		},
		want:     []string{"in_a", "in_b", "?bad-file", "in_b", "?wrong-build-id", "?no-file"},
		warnings: []string{"not an ELF file", "a.so has build ID 6161", "no such member"},
	}
	for i := range uint64(6) {
		sc.records = append(sc.records, fixture.Sample(2+i, 1, (i+1)*libBase))
	}
	sc.checkOnDisk(t)

	s := symbolize.NewSymbolizer(&symbolize.Options{Root: symbolize.Dir(filepath.Dir(putFile(t, t.TempDir(), "base.apk", apk.Bytes())))})
	defer s.Close()
	f := []symbolize.Frame{{Addr: libBase, Map: &maps.Map{Start: libBase, Size: funcSize, Offset: offset(b.data) + b.text, DSO: &maps.DSO{Path: "/base.apk"}}}}
	if err := s.Mapped(t.Context(), f); f[0].Name() != "in_b" {
		t.Errorf("Mapped gives %s, %v", f[0].Name(), err)
	}
}

func TestMemfdIsAFileOnlyWithABuildID(t *testing.T) {
	prog := makeELF(t, idOf("m"), "from_file")
	const memfd = "/memfd:code (deleted)"
	scene{
		files: map[string][]byte{"/usr/lib/debug" + idPath(prog.id): prog.data, "/tmp/perf-1.map": []byte("1000 10 from_map\n")},
		opts:  symbolize.Options{NoLines: true},
		records: []perfdata.Record{
			prog.mapped(libBase, memfd, prog.id), prog.mapped(0x1000, memfd, ""), fixture.Sample(2, 1, libBase), fixture.Sample(3, 1, 0x1000),
		},
		want: []string{"from_file", "from_map"},
	}.checkOnDisk(t)
}

func TestFileThatChangesWhileItIsRead(t *testing.T) {
	testenv.LinuxAMD64(t)
	old, successor := makeELF(t, idOf("o"), "old"), makeELF(t, idOf("n"), "new")
	for what, test := range map[string]struct {
		now    madeELF
		finder buildid.Finder
		want   string
	}{
		"another build": {successor, buildid.Chain(), "?wrong-build-id"},
		"with a copy":   {successor, cacheOf(t, old.id, buildid.Executable, old.data), "old@src:1"},
		"the same":      {old, buildid.Chain(), "old@src:1"},
	} {
		t.Run(what, func(t *testing.T) {
			dir := t.TempDir()
			putFile(t, dir, "lib.so", old.data)
			// The first sample opens the file, but lies in no segment of it.
			m := old.mapped(libBase, "/lib.so", old.id)
			m.Len = 1 << 30
			data := fixture.Recording(t, fixture.Info(true), m, fixture.Sample(2, 1, libBase+1<<29), fixture.Sample(3, 1, libBase))
			r, err := symbolize.NewReader(t.Context(), bytes.NewReader(data), &symbolize.Options{Root: symbolize.Dir(dir), Finder: test.finder})
			testenv.Check(t, err)
			defer r.Close()
			_, err = r.Next()
			testenv.Check(t, err)
			testenv.Check(t, testenv.AwaitFileClock(0))
			putFile(t, dir, "lib.so", test.now.data)
			s, err := r.Next()
			testenv.Check(t, err)
			if got := stackText(s.Stack); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

// archiveWith returns an archive with one sample in each function of lib.
func archiveWith(t *testing.T, lib madeELF, functions uint64) string {
	dir := t.TempDir()
	putFile(t, dir, "lib.so", lib.data)
	records := []perfdata.Record{lib.mapped(libBase, "/lib.so", "")}
	for i := range functions {
		records = append(records, fixture.Sample(2+i, 1, libBase+i*funcSize))
	}
	return archiveOf(t, putFile(t, dir, "perf.data", fixture.Recording(t, fixture.Info(true), records...)), symbolize.Options{Root: symbolize.Dir(dir)})
}

func TestArchivesShareTheirBinaries(t *testing.T) {
	s := symbolize.NewSymbolizer(nil)
	defer s.Close()
	last := func(name string) (f symbolize.Frame) {
		r, err := symbolize.Open(t.Context(), name, &symbolize.Options{Symbolizer: s})
		testenv.Check(t, err)
		defer r.Close()
		for sample, err := range r.All() {
			testenv.Check(t, err)
			f = *sample.Leaf
		}
		return f
	}
	lib := makeELF(t, idOf("l"), "f", "g")
	first, again := last(archiveWith(t, lib, 2)), last(archiveWith(t, lib, 2))
	if first.Name() != "g" || again.Symbol != first.Symbol && runtime.GOOS != "windows" {
		t.Errorf("one file gave the symbols %p and %p, named %s", first.Symbol, again.Symbol, first.Name())
	}
	// It has the same path, size and build ID.
	if other := last(archiveWith(t, makeELF(t, idOf("l"), "f", "h"), 2)); other.Name() != "h" {
		t.Errorf("another file gave %s, want h", other.Name())
	}

	// The first archive is closed before anything but headers is read of its file.
	lib = makeELF(t, idOf("m"), "k")
	r, err := symbolize.Open(t.Context(), archiveWith(t, lib, 1), &symbolize.Options{Symbolizer: s})
	testenv.Check(t, err)
	_, err = r.Next()
	testenv.Check(t, errors.Join(err, r.Close()))
	runtime.GC()
	if f := last(archiveWith(t, lib, 1)); f.Name() != "k" || len(f.Lines) != 1 {
		t.Errorf("after the first archive was closed: %s with lines %v", f.Name(), f.Lines)
	}
}

func TestArchiveWithoutATemporaryFolder(t *testing.T) {
	testenv.LinuxAMD64(t)
	var damage []string
	r, err := symbolize.Open(t.Context(), archiveWith(t, makeELF(t, "", "f"), 1), &symbolize.Options{Warn: func(w symbolize.Warning) {
		if w.Kind == symbolize.WarnDamage {
			damage = append(damage, w.String())
		}
	}})
	testenv.Check(t, err)
	defer r.Close()
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "gone"))
	for err == nil {
		_, err = r.Next()
	}
	gaps := r.Summary().Gaps
	if err != io.EOF || len(damage) != 1 || !strings.Contains(damage[0], "set TMPDIR") || len(gaps) != 1 || !strings.HasSuffix(gaps[0].Advice, "set TMPDIR to one with room") {
		t.Errorf("ended with %v, damage %q and gaps %+v", err, damage, gaps)
	}
}

func TestAdviceLeavesOutWhatWasDone(t *testing.T) {
	dir := t.TempDir()
	prog := testenv.ReadFile(t, compileC(t, dir, "int main(void) { return 0; }", "-s", "-Wl,--build-id"))
	const libc = "/usr/lib/x86_64-linux-gnu/libc.so.6"
	for name, data := range map[string]string{
		libc: string(prog), "/usr/bin/git": string(prog), "/usr/bin/vi": string(prog), "/usr/bin/ed": string(prog),
		"/var/lib/dpkg/info/libc6:amd64.list": "/lib/x86_64-linux-gnu/libc.so.6\n", "/var/lib/dpkg/info/libc6-dbg:amd64.list": "",
		"/var/lib/dpkg/info/git.list": "/usr/bin\n/usr/bin/git\n", "/var/lib/dpkg/info/git-dbgsym.list": "",
		"/usr/lib/debug/usr/bin/ed-1.20-1.fc41.x86_64.debug": "",
	} {
		putFile(t, dir, "root"+name, []byte(data))
	}
	root, finder, dirs := symbolize.Dir(dir+"/root"), buildid.Chain(), []string{t.TempDir()}
	for _, test := range []struct {
		path string
		opts symbolize.Options
		want string
	}{
		{"/gone", symbolize.Options{}, "; try Options.Root, Options.DebugDirs or Options.Finder"},
		{"/gone", symbolize.Options{Finder: finder}, "; try Options.Root or Options.DebugDirs"},
		{"/gone", symbolize.Options{Root: root, Finder: finder, DebugDirs: dirs}, "; copy it into the given tree, at its recorded path"},
		{libc, symbolize.Options{Root: root}, "; libc6-dbg is installed but does not have this build; get the debug file of the build that ran, or try Options.Finder or Options.DebugDirs"},
		{"/usr/bin/git", symbolize.Options{Root: root, Finder: finder, DebugDirs: dirs}, "; git-dbgsym is installed but does not have this build; get the debug file of the build that ran"},
		{"/usr/bin/ed", symbolize.Options{Root: root, Finder: finder, DebugDirs: dirs}, "; its -debuginfo package is installed but does not have this build; get the debug file of the build that ran"},
		{"/usr/bin/vi", symbolize.Options{Root: root, Finder: finder}, "package of the package that holds it, or try Options.DebugDirs"},
	} {
		m := madeELF{}.mapped(libBase, test.path, idIn(t, dir+"/prog"))
		data := putFile(t, dir, "perf.data", fixture.Recording(t, fixture.Info(true), m, fixture.Sample(2, 1, libBase+1)))
		if gaps := readFile(t, data, test.opts).Gaps; len(gaps) != 1 || !strings.HasSuffix(gaps[0].Advice, test.want) {
			t.Errorf("%s: gaps %+v, want advice that ends in %q", test.path, gaps, test.want)
		}
	}
}

func TestAdviceAboutTheVDSO(t *testing.T) {
	testenv.LinuxAMD64(t)
	release, err := os.ReadFile("/proc/sys/kernel/osrelease")
	testenv.Check(t, err)
	here, there := localInfo(), localInfo()
	here.Release, there.Hostname = strings.TrimSpace(string(release)), there.Hostname+"-not"
	for info, want := range map[*perfdata.Info]string{here: "only to 32-bit processes", there: "archive on the profiled machine"} {
		// The test itself is not a 32-bit process.
		pid := os.Getpid()
		data := putFile(t, t.TempDir(), "perf.data", fixture.Recording(t, info, fixture.Mmap(1, pid, 0xf7f00000, 0x2000, "[vdso]"), fixture.Sample(2, pid, 0xf7f00500)))
		got := readFile(t, data, symbolize.Options{})
		if !slices.Equal(got.Stacks, []string{"?no-file"}) || !strings.Contains(got.Gaps[0].Advice, want) || info == here && strings.Contains(got.Gaps[0].Advice, "archive") {
			t.Errorf("got %+v, want advice with %q", got, want)
		}
	}
}

package buildid_test

import (
	"bytes"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/elfgen"
	"github.com/perfsym/perfsym/internal/testenv"
)

const someID = buildid.ID("0123456789abcdefghij")

// find returns the content of the requested file, or nil if it is missing.
func find(t *testing.T, from buildid.Finder, q buildid.Request) []byte {
	t.Helper()
	f, err := from.Find(t.Context(), q)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	data, err := io.ReadAll(f)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func add(t *testing.T, c *buildid.Cache, q buildid.Request, data []byte) {
	t.Helper()
	if err := c.Add(q, bytes.NewReader(data)); err != nil {
		t.Fatal(err)
	}
}

// tree lists the files and links under dir.
func tree(t *testing.T, dir string) (names []string) {
	t.Helper()
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			if target, err := os.Readlink(filepath.Join(dir, name)); err == nil {
				name += " -> " + filepath.ToSlash(target)
			}
			names = append(names, name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return names
}

func TestThousandIdenticalFunctionsKeepTheirNames(t *testing.T) {
	trampoline := []byte{0x55, 0x48, 0x89, 0xe5, 0xff, 0xd1, 0x5d, 0xc3}
	cache := buildid.NewCache(t.TempDir())
	ids := make(map[string]buildid.ID)
	for i := range uint64(1000) {
		// Ten functions share each address as well.
		fn := elfgen.Func{Name: fmt.Sprint("py::f", i), Addr: 0x7f0000000000 + i/10*96, Code: trampoline}
		ids[fn.Name] = buildid.ForJIT(fn.Addr, fn.Code, fn.Name)
		add(t, cache, buildid.Request{ID: ids[fn.Name], Path: "/tmp/jitted.so"}, elfFile(t, elfgen.File{Funcs: []elfgen.Func{fn}}))
	}
	for name, id := range ids {
		f, err := elf.NewFile(bytes.NewReader(find(t, cache, buildid.Request{ID: id})))
		if err != nil {
			t.Fatal(err)
		}
		if syms, err := f.Symbols(); len(syms) != 1 || syms[0].Name != name {
			t.Fatalf("the file of %s has the symbols %v, %v", name, syms, err)
		}
	}
}

func TestLayouts(t *testing.T) {
	exe, vdso := elfFile(t, elfgen.File{BuildID: "\xaa\x01"}), elfFile(t, elfgen.File{BuildID: "\xbb\x02"})
	for _, old := range []bool{false, true} {
		dir := t.TempDir()
		cache := buildid.NewCache(dir)
		cache.OldLayout = old
		for q, data := range map[buildid.Request][]byte{
			{ID: "\xaa\x01", Path: "/bin/my app"}:    exe,
			{ID: "\xbb\x02", Kind: buildid.VDSO}:     vdso,
			{ID: "\xcc\x03", Kind: buildid.Kallsyms}: []byte("ffffffff81000000 T _text\n"),
		} {
			add(t, cache, q, data)
			if q.Path = ""; !bytes.Equal(find(t, buildid.NewCache(dir), q), data) {
				t.Errorf("old layout %v: %+v was not found", old, q)
			}
		}
		debug := buildid.Request{ID: "\xaa\x01", Kind: buildid.Debug, Path: "/elsewhere"}
		if find(t, cache, debug) != nil || find(t, cache, buildid.Request{ID: debug.ID, Kind: buildid.Kallsyms}) != nil {
			t.Errorf("old layout %v: an executable was taken for another kind of file", old)
		}
		if err := cache.Add(debug, bytes.NewReader(exe)); (err != nil) != old || (find(t, cache, debug) == nil) != old {
			t.Errorf("old layout %v: adding a debug file: %v", old, err)
		}

		want := []string{
			".build-id/aa/01 -> ../../bin/my app/aa01",
			".build-id/bb/02 -> ../../[vdso]/bb02",
			".build-id/cc/03 -> ../../[kernel.kallsyms]/cc03",
		}
		if old {
			want = append(want, "[kernel.kallsyms]/cc03", "[vdso]/bb02", "bin/my app/aa01")
		} else {
			want = append(want, "[kernel.kallsyms]/cc03/kallsyms", "[vdso]/bb02/vdso", "bin/my app/aa01/debug", "bin/my app/aa01/elf")
		}
		if diff := cmp.Diff(want, tree(t, dir)); diff != "" {
			t.Errorf("old layout %v (-want +got):\n%s", old, diff)
		}
	}
}

func TestCacheKeepsTheTimeOfAFile(t *testing.T) {
	built := time.Unix(1.7e9, 0)
	root := fstest.MapFS{"app": {Data: elfFile(t, elfgen.File{BuildID: someID}), ModTime: built}}
	cache, q := buildid.NewCache(t.TempDir()), buildid.Request{ID: someID, Path: "/app"}
	testenv.Check(t, cache.Add(q, testenv.Must(root.Open("app"))))
	f, err := cache.Find(t.Context(), q)
	testenv.Check(t, err)
	defer f.Close()
	if got := testenv.Must(f.Stat()).ModTime(); !got.Equal(built) {
		t.Errorf("the copy is from %v, want %v", got, built)
	}
}

func TestCacheIsSharedWithPerf(t *testing.T) {
	perf, dir := testenv.Tool(t, "perf"), t.TempDir()
	cache := buildid.NewCache(dir)

	theirs := filepath.Join(t.TempDir(), "theirs.so")
	data := elfFile(t, elfgen.File{BuildID: someID[:16]})
	testenv.WriteFile(t, theirs, data)
	testenv.Run(t, "", perf, "--buildid-dir", dir, "buildid-cache", "--add", theirs)
	for _, id := range []buildid.ID{someID[:16], pad(someID[:16])} {
		if !bytes.Equal(find(t, cache, buildid.Request{ID: id}), data) {
			t.Errorf("perf's file was not found as %v in %q", id, tree(t, dir))
		}
	}

	// perf lists only files that are still at their paths.
	ours := filepath.Join(t.TempDir(), "ours.so")
	data = elfFile(t, elfgen.File{BuildID: someID})
	testenv.WriteFile(t, ours, data)
	add(t, cache, buildid.Request{ID: someID, Path: ours}, data)
	if list := testenv.Run(t, "", perf, "--buildid-dir", dir, "buildid-cache", "--list"); !strings.Contains(list, someID.String()+" "+ours) {
		t.Errorf("perf does not list our file:\n%s", list)
	}
}

func TestPaddedAndCutIDs(t *testing.T) {
	for _, id := range []buildid.ID{someID[:8], someID[:12], someID[:15] + "\x00", someID[:19] + "\x00", someID + someID[:12]} {
		perfs := pad(id[:min(len(id), 20)])
		data := elfFile(t, elfgen.File{BuildID: id})
		for _, pair := range [][2]buildid.ID{{id, perfs}, {perfs, id}} {
			cache := buildid.NewCache(t.TempDir())
			add(t, cache, buildid.Request{ID: pair[0]}, data)
			if find(t, cache, buildid.Request{ID: pair[1]}) == nil {
				t.Errorf("added as %v, not found as %v", pair[0], pair[1])
			}
		}
	}
}

func TestWrongIDIsRefused(t *testing.T) {
	dir := t.TempDir()
	cache, q := buildid.NewCache(dir), buildid.Request{ID: someID, Path: "/a"}
	other := elfFile(t, elfgen.File{BuildID: "\x12\x34"})
	if err := cache.Add(q, bytes.NewReader(other)); err == nil || tree(t, dir) != nil {
		t.Errorf("Add: %v, leaving %q", err, tree(t, dir))
	}
	testenv.WriteFile(t, filepath.Join(dir, "a", someID.String(), "elf"), other)
	if _, err := cache.Find(t.Context(), q); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), `"1234"`) {
		t.Errorf("Find: %v; want a miss that names the other ID", err)
	}
}

func TestPathStaysInsideCache(t *testing.T) {
	data := elfFile(t, elfgen.File{BuildID: someID})
	for _, path := range []string{"../../out", "/a/../../../out", `..\..\out`, "", "/", "/.build-id/30", "a\x00b", "/caf\xe9"} {
		top := t.TempDir()
		cache := buildid.NewCache(filepath.Join(top, "x", "cache"))
		add(t, cache, buildid.Request{ID: someID, Path: path}, data)
		for _, name := range tree(t, top) {
			if !strings.HasPrefix(name, "x/cache/") {
				t.Errorf("path %q made %s", path, name)
			}
		}
		if find(t, cache, buildid.Request{ID: someID}) == nil {
			t.Errorf("path %q: the file was not found", path)
		}
	}
}

func TestConcurrentAdds(t *testing.T) {
	cache, data := buildid.NewCache(t.TempDir()), elfFile(t, elfgen.File{BuildID: someID})
	var wg sync.WaitGroup
	for i := range 16 {
		wg.Go(func() {
			if err := cache.Add(buildid.Request{ID: someID, Path: fmt.Sprint("/p", i%4)}, bytes.NewReader(data)); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if !bytes.Equal(find(t, cache, buildid.Request{ID: someID}), data) {
		t.Error("the file was not found")
	}
}

func TestDefaultDirectory(t *testing.T) {
	home, q := t.TempDir(), buildid.Request{ID: someID, Kind: buildid.Kallsyms}
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	for env, dir := range map[string]string{"": ".debug", filepath.Join(home, "other"): "other"} {
		t.Setenv("PERF_BUILDID_DIR", env)
		add(t, buildid.NewCache(""), q, []byte(dir))
		if got := find(t, buildid.NewCache(filepath.Join(home, dir)), q); string(got) != dir {
			t.Errorf("PERF_BUILDID_DIR=%s: %s holds %q", env, dir, got)
		}
	}
}

type failing struct{ err error }

func (f failing) Find(context.Context, buildid.Request) (fs.File, error) { return nil, f.err }

func TestChain(t *testing.T) {
	q := buildid.Request{ID: someID, Kind: buildid.Kallsyms}
	empty, first, second := buildid.NewCache(t.TempDir()), buildid.NewCache(t.TempDir()), buildid.NewCache(t.TempDir())
	add(t, first, q, []byte("first"))
	add(t, second, q, []byte("second"))
	broken := failing{errors.New("broken")}

	if got := find(t, buildid.Chain(nil, empty, broken, first, second), q); string(got) != "first" {
		t.Errorf("found %q, want first", got)
	}
	if got := find(t, buildid.Chain(empty, buildid.Chain()), q); got != nil {
		t.Errorf("found %q, want a miss", got)
	}
	if _, err := buildid.Chain(empty, broken, empty).Find(t.Context(), q); !errors.Is(err, broken.err) || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a failure among misses gave %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := buildid.Chain(first).Find(ctx, q); !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling: %v", err)
	}
}

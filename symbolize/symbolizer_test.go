package symbolize_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize"
)

func symbolizerOf(t *testing.T, o symbolize.Options) *symbolize.Symbolizer {
	if o.Finder == nil {
		o.Finder = buildid.Chain()
	}
	s := symbolize.NewSymbolizer(&o)
	t.Cleanup(func() { s.Close() })
	return s
}

// framesText gives frames as stackText does.
func framesText(frames []symbolize.Frame) string {
	var stack symbolize.Stack
	for i := range frames {
		stack.Frames = append(stack.Frames, &frames[i])
	}
	return stackText(&stack)
}

func TestSymbolizerFile(t *testing.T) {
	dir, lib := t.TempDir(), makeELF(t, "", "f", "g")
	name, s := putFile(t, dir, "lib.so", lib.data), symbolizerOf(t, symbolize.Options{})
	frames := []symbolize.Frame{{Addr: lib.text + funcSize}, {Addr: lib.text + funcSize, Caller: true}, {Addr: 1 << 40}}
	if err := s.File(t.Context(), name, frames); err != nil {
		t.Fatal(err)
	}
	if got, want := framesText(frames), "g@src:2 f@src:1 ?no-symbol"; got != want || frames[0].Offset != 0 || frames[1].Offset != funcSize {
		t.Errorf("got %s at offsets %d and %d, want %s", got, frames[0].Offset, frames[1].Offset, want)
	}

	// The frames are used again, for another file under the same name.
	putFile(t, dir, "lib.so", makeELF(t, "", "the only function").data)
	if err, want := s.File(t.Context(), name, frames), "?no-symbol the only function@src:1 ?no-symbol"; err != nil || framesText(frames) != want {
		t.Errorf("after a rebuild: %s, %v; want %s", framesText(frames), err, want)
	}

	if err := s.File(t.Context(), dir+"/none", nil); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: %v", err)
	}
	if err := s.File(t.Context(), putFile(t, dir, "text", []byte("text")), nil); err == nil || !strings.HasSuffix(err.Error(), "text: not an ELF file") {
		t.Errorf("a text file: %v", err)
	}
	s.Close()
	if err := s.File(t.Context(), name, frames); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

// mapOf returns a map of e at libBase.
func (e madeELF) mapOf(path string) *maps.Map {
	return &maps.Map{Start: libBase, Size: uint64(len(e.data)), Offset: e.text, DSO: &maps.DSO{Path: path, BuildID: e.id}}
}

func TestSymbolizerMapped(t *testing.T) {
	dir, lib, other := t.TempDir(), makeELF(t, "", "f"), makeELF(t, "", "other")
	putFile(t, dir, "lib.so", lib.data)
	if err := os.Link(dir+"/lib.so", dir+"/link.so"); err != nil {
		t.Fatal(err)
	}
	var warnings int
	s := symbolizerOf(t, symbolize.Options{Root: symbolize.Dir(dir), Warn: func(symbolize.Warning) { warnings++ }})
	frames := []symbolize.Frame{
		{Addr: libBase, Map: lib.mapOf("/lib.so")}, {Addr: libBase, Map: lib.mapOf("/link.so")},
		{Addr: libBase, Map: other.mapOf("/lib.so")}, {Addr: libBase - 1, Map: lib.mapOf("/lib.so")}, {Addr: libBase},
	}
	for range 2 {
		if err, want := s.Mapped(t.Context(), frames), "f@src:1 f@src:1 ?wrong-build-id ?unmapped ?unmapped"; err != nil || framesText(frames) != want {
			t.Errorf("got %s, %v; want %s", framesText(frames), err, want)
		}
	}
	if runtime.GOOS != "windows" && frames[0].Symbol != frames[1].Symbol {
		t.Error("one file under two names was loaded twice")
	}
	if warnings != 1 {
		t.Errorf("%d warnings, want 1", warnings)
	}
}

func TestAdviceWithoutARecording(t *testing.T) {
	for want, dso := range map[string]maps.DSO{
		"no file with its build ID": {Path: "app", BuildID: idOf("a")},
		"neither an absolute path":  {Path: "app"},
		"no vDSO with its build ID": {Path: "[vdso]", Kind: maps.VDSO, BuildID: idOf("v")},
		"which kernel's vDSO it is": {Path: "[vdso]", Kind: maps.VDSO},
	} {
		var said string
		s := symbolizerOf(t, symbolize.Options{Warn: func(w symbolize.Warning) { said += w.String() }})
		frames := []symbolize.Frame{{Addr: libBase, Map: &maps.Map{Start: libBase, Size: 0x1000, DSO: &dso}}}
		if err := s.Mapped(t.Context(), frames); err != nil || frames[0].Reason != symbolize.NoFile || !strings.Contains(said, want) {
			t.Errorf("%+v: got %s, error %v and the warnings %q; want %q", dso, framesText(frames), err, said, want)
		}
	}
}

func TestManyGoroutinesWithinLimits(t *testing.T) {
	testenv.LinuxAMD64(t)
	// Long names make each file weigh about 100 KB when it is loaded.
	const files, funcs, limit = 200, 4, 1 << 20
	name := func(file, fn int) string { return fmt.Sprint(file, "_", fn, strings.Repeat("x", 10_000)) }
	dir := t.TempDir()
	var mapped []*maps.Map
	for i := range files {
		var names []string
		for j := range funcs {
			names = append(names, name(i, j))
		}
		lib := makeELF(t, "", names...)
		mapped = append(mapped, lib.mapOf(putFile(t, dir, fmt.Sprint(i), lib.data)))
	}
	use := func(limit int64) (held int64) {
		heap, open := testenv.LiveHeap(), testenv.Descriptors()
		s := symbolize.NewSymbolizer(&symbolize.Options{MemoryLimit: limit, Finder: buildid.Chain()})
		var wg sync.WaitGroup
		for seed := range uint64(8) {
			wg.Go(func() {
				rng := rand.New(rand.NewPCG(seed, 0))
				for range 100 {
					i, j := rng.IntN(files), rng.IntN(funcs)
					frames := []symbolize.Frame{{Addr: libBase + uint64(j)*funcSize, Map: mapped[i]}}
					if err := s.Mapped(t.Context(), frames); err != nil || framesText(frames) != fmt.Sprint(name(i, j), "@src:", j+1) {
						t.Errorf("function %d of file %d: %.20s, %v", j, i, framesText(frames), err)
					}
				}
			})
		}
		wg.Wait()
		held = testenv.LiveHeap() - heap
		if n := testenv.Descriptors() - open; n > 140 {
			t.Errorf("%d descriptors for %d files", n, files)
		}
		if s.Close(); testenv.Descriptors() > open {
			t.Errorf("%d descriptors are left after Close", testenv.Descriptors()-open)
		}
		return held
	}
	if free, bound := use(0), use(limit); free < 8*limit || bound > 2*limit {
		t.Errorf("the heap grew by %d bytes with no limit, and by %d with a limit of %d", free, bound, limit)
	}
}

func TestCancelledSearchIsNotRemembered(t *testing.T) {
	dir := t.TempDir()
	prog := compileC(t, dir, "int main(void) { return 0; }", "-g", "-Wl,--build-id")
	testenv.Run(t, dir, testenv.Tool(t, "objcopy"), "--strip-all", prog, "stripped")
	addr, _ := symbolIn(t, prog, "main")

	first, cancel := context.WithCancel(t.Context())
	s := symbolizerOf(t, symbolize.Options{Finder: finderFunc(func(ctx context.Context, _ buildid.Request) (fs.File, error) {
		if cancel(); ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return os.Open(prog)
	})})
	frames := []symbolize.Frame{{Addr: addr}}
	if err := s.File(first, dir+"/stripped", frames); !errors.Is(err, context.Canceled) {
		t.Errorf("the cancelled call: %v", err)
	}
	if err, want := s.File(t.Context(), dir+"/stripped", frames), "main@/src/prog.c:1"; err != nil || framesText(frames) != want {
		t.Errorf("the next call: %s, %v; want %s", framesText(frames), err, want)
	}
}

func TestMappedKernelIsTheRunningOneByItsBuildID(t *testing.T) {
	addrs := runningSymbols(t, "_text", "_etext", "vfs_read")
	own := buildid.FromNotes(testenv.ReadFile(t, "/sys/kernel/notes"), binary.NativeEndian)
	if own == "" {
		testenv.Missing(t, "the kernel has no build ID")
	}
	const slide = 1 << 24 // as in another boot
	for id, want := range map[buildid.ID]string{own: "vfs_read", idOf("other"): "?no-kernel", "": "?no-kernel"} {
		dso := &maps.DSO{Path: "[kernel.kallsyms]_text", Kind: maps.Kernel, BuildID: id}
		m := &maps.Map{Start: addrs[0] + slide, Size: addrs[1] - addrs[0], Offset: addrs[0] + slide, DSO: dso}
		frames := []symbolize.Frame{{Addr: addrs[2] + slide + 4, Map: m}}
		if err := symbolizerOf(t, symbolize.Options{NoLines: true}).Mapped(t.Context(), frames); err != nil || framesText(frames) != want {
			t.Errorf("with the ID %q: got %s, %v; want %s", id, framesText(frames), err, want)
		}
	}
}

func TestSymbolizerKernel(t *testing.T) {
	addrs := runningSymbols(t, "vfs_read", "vfs_write")
	frames := []symbolize.Frame{{Addr: addrs[0] + 4}, {Addr: addrs[1] + 1, Caller: true}, {Addr: 0x1000}}
	s := symbolizerOf(t, symbolize.Options{NoLines: true})
	if err, want := s.Kernel(t.Context(), frames), "vfs_read vfs_write ?no-symbol"; err != nil || framesText(frames) != want || frames[0].Offset != 4 {
		t.Errorf("got %s at offset %d, %v; want %s", framesText(frames), frames[0].Offset, err, want)
	}

	list := kallsymsAt(kernelText, "ffffffffc0100000 t a\t[no_such]", "ffffffffc0100040 t b\t[no_such]", "ffffffffc0200010 t bpf_prog_c\t[bpf]")
	s = symbolizerOf(t, symbolize.Options{Kallsyms: putFile(t, t.TempDir(), "kallsyms", list)})
	frames = []symbolize.Frame{{Addr: inSchedule}, {Addr: 0xffffffffc0100048}, {Addr: 0xffffffffc0200018}}
	if err, want := s.Kernel(t.Context(), frames), "schedule b bpf_prog_c"; err != nil || framesText(frames) != want {
		t.Fatalf("got %s, %v; want %s", framesText(frames), err, want)
	}
	for i, kind := range []maps.Kind{maps.Kernel, maps.Module, maps.BPF} {
		if f := frames[i]; f.Map.DSO.Kind != kind || f.Offset != 8 || f.Addr-f.Map.Start >= f.Map.Size {
			t.Errorf("%s is at offset %d in %+v, of kind %v", f.Name(), f.Offset, f.Map, f.Map.DSO.Kind)
		}
	}
}

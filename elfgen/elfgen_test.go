package elfgen_test

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/buildid"
	. "github.com/perfsym/perfsym/elfgen"
	"github.com/perfsym/perfsym/internal/testenv"
)

const base = 0x7f001003

var le, be = binary.LittleEndian, binary.BigEndian

// forEachTarget runs test on a file of one function and on one of several, for
// both classes and both byte orders.
func forEachTarget(t *testing.T, test func(*testing.T, *File)) {
	for _, target := range []struct {
		machine elf.Machine
		order   byteOrder
	}{
		{elf.EM_X86_64, le}, {elf.EM_386, le}, {elf.EM_AARCH64, be}, {elf.EM_PPC, be}, {elf.EM_ARM, le}, {elf.EM_PPC64, le},
	} {
		funcs := []Func{
			{Name: "JS:*first a b.js:1", Addr: base, Code: []byte("0123456789abcd"), EHFrame: relativeFrames(target.order, 14),
				Lines: []Line{{base, "/src/a b.js", 10, 0}, {base + 4, "/src/é.js", 3000, 7}, {base + 9, "/src/a b.js", 2, 0}}},
			{Name: "far", Addr: base + 300_000, Code: []byte("far code"), EHFrame: relativeFrames(target.order, 8),
				Lines: []Line{{base + 300_000, "/src/é.js", 5, 0}}},
			{Name: "adjacent", Addr: base + 14, Code: []byte("xyz")},
		}
		for _, n := range []int{1, 3} {
			t.Run(fmt.Sprint(target.machine, "/", n), func(t *testing.T) {
				test(t, &File{Machine: target.machine, ByteOrder: target.order, Funcs: funcs[:n], SegmentAtText: target.order == be})
			})
		}
	}
}

func write(t testing.TB, f *File) ([]byte, Layout) {
	t.Helper()
	var buf bytes.Buffer
	l, err := Write(&buf, f)
	if err != nil {
		t.Fatal(err)
	}
	return buf.Bytes(), l
}

func save(t *testing.T, f *File) (string, Layout) {
	t.Helper()
	data, l := write(t, f)
	name := filepath.Join(t.TempDir(), "jitted.so")
	if err := os.WriteFile(name, data, 0o666); err != nil {
		t.Fatal(err)
	}
	return name, l
}

func parse(t testing.TB, data []byte) *elf.File {
	t.Helper()
	f, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func x86(funcs ...Func) *File { return &File{Machine: elf.EM_X86_64, Funcs: funcs} }

func TestDebugELF(t *testing.T) {
	forEachTarget(t, func(t *testing.T, f *File) {
		data, l := write(t, f)
		ef := parse(t, data)
		narrow := f.Machine == elf.EM_386 || f.Machine == elf.EM_PPC || f.Machine == elf.EM_ARM
		if ef.Machine != f.Machine || ef.ByteOrder != f.ByteOrder || (ef.Class == elf.ELFCLASS32) != narrow {
			t.Errorf("header is %+v", ef.FileHeader)
		}
		if p := ef.Progs[0]; p.Type != elf.PT_LOAD || p.Off != p.Vaddr || (p.Off == l.TextOffset) != f.SegmentAtText {
			t.Errorf("segment is %+v", p.ProgHeader)
		}
		if text := ef.Section(".text"); text.Offset != l.TextOffset || text.Size != l.Size || l.Addr != base {
			t.Errorf("layout is %+v, text is %+v", l, text.SectionHeader)
		}
		if hdr := ef.Section(".eh_frame_hdr"); hdr.Offset+hdr.Size != l.TextOffset+l.Size+l.UnwindSize {
			t.Errorf("layout is %+v, .eh_frame_hdr is %+v", l, hdr.SectionHeader)
		}
		syms, err := ef.Symbols()
		if len(syms) != len(f.Funcs) {
			t.Fatalf("symbols are %v, %v", syms, err)
		}
		for _, fn := range f.Funcs {
			s := syms[slices.IndexFunc(syms, func(s elf.Symbol) bool { return s.Name == fn.Name })]
			if s.Value != l.TextOffset+fn.Addr-base || s.Value != l.Offset(fn.Addr) ||
				elf.ST_TYPE(s.Info) != elf.STT_FUNC || !bytes.Equal(data[s.Value:][:s.Size], fn.Code) {
				t.Errorf("symbol %+v does not hold the code %q", s, fn.Code)
			}
		}
	})
}

func TestCheckersAccept(t *testing.T) {
	readelf, elflint := testenv.Tool(t, "readelf"), testenv.Tool(t, "eu-elflint")
	dwarfdump := testenv.Tool(t, "llvm-dwarfdump", "llvm-dwarfdump-19")
	check := func(t *testing.T, f *File) {
		name, l := save(t, f)
		testenv.Run(t, "", elflint, "--strict", name)
		for _, args := range [][]string{{readelf, "--lint", "-aw"}, {dwarfdump, "--verify"}} {
			// They report some faults only as text.
			out := testenv.Run(t, "", "sh", append([]string{"-c", `"$@" 2>&1`, "sh"}, append(args, name)...)...)
			if lower := strings.ToLower(out); strings.Contains(lower, "warning") || strings.Contains(lower, "error:") {
				t.Errorf("%s complains:\n%s", args[0], out)
			}
			if args[0] == readelf && !strings.Contains(out, "Build ID: "+l.BuildID.String()+"\n") {
				t.Errorf("readelf does not show the ID %v", l.BuildID)
			}
		}
	}
	forEachTarget(t, check)
	t.Run("bare", func(t *testing.T) {
		check(t, &File{Machine: elf.EM_X86_64, BuildID: "twenty-one bytes long", Funcs: []Func{{Name: "f", Code: []byte{0xc3}}}})
	})
}

func TestAddr2line(t *testing.T) {
	tools := []string{testenv.Tool(t, "addr2line"), testenv.Tool(t, "llvm-addr2line", "llvm-addr2line-19")}
	forEachTarget(t, func(t *testing.T, f *File) {
		name, l := save(t, f)
		args, want := []string{"-f", "-e", name}, ""
		for _, fn := range f.Funcs {
			for i, line := range fn.Lines {
				end := fn.Addr + uint64(len(fn.Code))
				if i+1 < len(fn.Lines) {
					end = fn.Lines[i+1].Addr
				}
				for _, addr := range []uint64{line.Addr, end - 1} {
					args = append(args, fmt.Sprintf("%#x", l.Offset(addr)))
					want += fmt.Sprintf("%s\n%s:%d\n", fn.Name, line.File, line.Line)
				}
			}
		}
		for _, tool := range tools {
			if diff := cmp.Diff(want, testenv.Run(t, "", tool, args...)); diff != "" {
				t.Errorf("%s (-want +got):\n%s", tool, diff)
			}
		}
	})
}

// positions returns the source position of each address, by debug/dwarf.
func positions(t testing.TB, f *File) map[uint64]Line {
	t.Helper()
	data, l := write(t, f)
	got := make(map[uint64]Line)
	ef := parse(t, data)
	if ef.Section(".debug_info") == nil {
		return got
	}
	d, err := ef.DWARF()
	if err != nil {
		t.Fatal(err)
	}
	unit, err := d.Reader().SeekPC(l.TextOffset)
	if err != nil {
		t.Fatal(err)
	}
	r, err := d.LineReader(unit)
	if err != nil {
		t.Fatal(err)
	}
	for prev := (dwarf.LineEntry{EndSequence: true}); ; {
		var e dwarf.LineEntry
		if err := r.Next(&e); errors.Is(err, io.EOF) {
			return got
		} else if err != nil {
			t.Fatal(err)
		}
		for off := prev.Address; !prev.EndSequence && off < e.Address; off++ {
			got[off-l.TextOffset+l.Addr] = Line{File: prev.File.Name, Line: prev.Line, Column: prev.Column}
		}
		prev = e
	}
}

func TestRandomLines(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		f, want := x86(), make(map[uint64]Line)
		for addr := uint64(base); len(f.Funcs) < 5; addr += r.Uint64N(2) * 40 {
			fn := Func{Name: "f", Addr: addr, Code: make([]byte, r.IntN(150))}
			for range r.IntN(12) { // unsorted, and some outside the code
				fn.Lines = append(fn.Lines, Line{addr - 20 + r.Uint64N(200), fmt.Sprint(r.IntN(20), ".js"), r.IntN(1 << r.IntN(20)), r.IntN(3) * 100})
			}
			for range fn.Code {
				var best Line
				for _, l := range fn.Lines {
					if best.Addr <= l.Addr && l.Addr <= addr {
						best = l
					}
				}
				if best.Addr != 0 {
					want[addr] = Line{File: best.File, Line: best.Line, Column: best.Column}
				}
				addr++
			}
			f.Funcs = append(f.Funcs, fn)
		}
		before := fmt.Sprint(f.Funcs)
		if diff := cmp.Diff(want, positions(t, f)); diff != "" {
			t.Fatalf("(-want +got):\n%s", diff)
		}
		if fmt.Sprint(f.Funcs) != before {
			t.Fatal("Write changed its input")
		}
	}
}

func TestOddLines(t *testing.T) {
	got := positions(t, x86(Func{Addr: 16, Code: make([]byte, 3), Lines: []Line{{16, "", 0, 0}, {17, "a\x00b", -1, -1}, {18, "c", 4, 0}}}))
	if diff := cmp.Diff(map[uint64]Line{16: {File: "??"}, 17: {File: "a"}, 18: {File: "c", Line: 4}}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestReproducible(t *testing.T) {
	funcs := manyFuncs(50)
	want, _ := write(t, x86(funcs...))
	write(t, &File{Machine: elf.EM_PPC, ByteOrder: be, Funcs: manyFuncs(500)}) // leaves a used builder behind
	slices.Reverse(funcs)
	if got, _ := write(t, x86(funcs...)); !bytes.Equal(got, want) {
		t.Error("the same functions gave another file")
	}
}

func TestSaltedID(t *testing.T) {
	f := Func{Name: "f", Addr: 16, Code: []byte{1}}
	if _, l := write(t, x86(f)); l.BuildID != buildid.ForJIT(16, []byte{1}, "f") {
		t.Errorf("one function has the ID %v, not that of ForJIT", l.BuildID)
	}
	seen := make(map[buildid.ID]bool)
	for _, g := range []Func{
		{Name: "f", Addr: 32, Code: []byte{1}}, {Name: "g", Addr: 32, Code: []byte{1}},
		{Name: "f", Addr: 48, Code: []byte{1}}, {Name: "f", Addr: 32, Code: []byte{2}},
	} {
		_, l := write(t, x86(f, g))
		if seen[l.BuildID] || len(l.BuildID) != 20 {
			t.Errorf("%+v gave the ID %v", g, l.BuildID)
		}
		seen[l.BuildID] = true
	}
}

func TestInvalidFileWritesNothing(t *testing.T) {
	code := []byte{1, 2}
	for want, f := range map[string]*File{
		"Machine is not set":     {Funcs: []Func{{}}},
		"unknown class 3":        {Machine: elf.EM_386, Class: 3},
		"at least one function":  x86(),
		"NUL":                    x86(Func{Name: "a\x00"}),
		`"b" at 0x1 overlaps "a`: x86(Func{Name: "b", Addr: 1}, Func{Name: "a", Code: code}),
		"more than 1 GiB":        x86(Func{}, Func{Addr: 1 << 30, Code: code}),
		"past the last address":  x86(Func{Addr: 1<<64 - 1, Code: code}),
	} {
		var buf bytes.Buffer
		if _, err := Write(&buf, f); err == nil || !strings.Contains(err.Error(), want) || buf.Len() != 0 {
			t.Errorf("wrote %d bytes, error %v; want none, and %q", buf.Len(), err, want)
		}
	}
}

func TestWriteError(t *testing.T) {
	r, w := io.Pipe()
	r.Close()
	if _, err := Write(w, x86(Func{})); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("Write: %v, want %v", err, io.ErrClosedPipe)
	}
}

func manyFuncs(n uint64) (funcs []Func) {
	for i := range n {
		addr, file := base+128*i, fmt.Sprintf("/src/module%d.js", i/20)
		funcs = append(funcs, Func{
			Name: fmt.Sprint("function", i), Addr: addr, Code: make([]byte, 96), EHFrame: relativeFrames(le, 96),
			Lines: []Line{{addr, file, 10, 1}, {addr + 30, file, 12, 5}, {addr + 60, file, 11, 5}},
		})
	}
	return funcs
}

func BenchmarkWrite(b *testing.B) {
	for _, n := range []uint64{1, 50_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			f := x86(manyFuncs(n)...)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Write(io.Discard, f); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func FuzzWrite(f *testing.F) {
	f.Add([]byte(v8Frames), uint16(0x415), "a.js", int8(0), 1, false)
	f.Add(relativeFrames(be, 20), uint16(20), "", int8(-3), -1, true)
	f.Fuzz(func(t *testing.T, frames []byte, size uint16, source string, at int8, line int, big bool) {
		file := x86(Func{Addr: base, Code: make([]byte, size%2048), EHFrame: frames, Lines: []Line{{uint64(base + int64(at)), source, line, line}}})
		if big {
			file.Machine, file.ByteOrder = elf.EM_PPC, be
		}
		input := bytes.Clone(frames)
		data, l := write(t, file)
		if !bytes.Equal(input, frames) {
			t.Fatal("Write changed its input")
		}
		for _, row := range searchTable(t, parse(t, data)) {
			if row[0]-l.TextOffset >= l.Size || row[1]-l.TextOffset-l.Size >= l.UnwindSize {
				t.Fatalf("row %#x of the search table is outside %+v", row, l)
			}
		}
		if got, want := len(positions(t, file)), max(0, int(l.Size)-max(0, int(at))); got != want {
			t.Fatalf("%d bytes have a position, want %d", got, want)
		}
	})
}

package objfile_test

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// linesIn returns the lines of each address in fn.
func linesIn(t *testing.T, f *objfile.File, fn elf.Symbol) (all [][]objfile.Line) {
	for off := range fn.Size {
		lines, err := f.Lines(fn.Value + off)
		if err != nil || len(lines) == 0 {
			t.Errorf("Lines(%s+%#x) = %v, %v", fn.Name, off, lines, err)
		}
		all = append(all, lines)
	}
	return all
}

// The DWARF of a discarded function stays, at address 0, and that of a long one
// overlaps real code. The lines must be those of a link that discards nothing.
func TestDiscardedFunctionsAreIgnored(t *testing.T) {
	t.Parallel()
	dir := workDir(t)
	for _, cc := range []string{"gcc -gdwarf-4", "gcc -gdwarf-5", "clang-19 -g"} {
		const link = "clang-19 -nostdlib -pie -Wl,-e,checksum,--defsym,give_up=checksum sum.o"
		run(t, dir, cc+" -O2 -DLONG -fPIE -ffunction-sections -c sum.c\n"+link+" -o whole")
		lines := func(file string) [][]objfile.Line {
			b := testenv.ReadFile(t, dir, file)
			return linesIn(t, newFile(t, b, nil), function(t, parseELF(t, b), "checksum"))
		}
		want := lines("whole")
		for _, linker := range []string{"bfd", "gold", "lld-19", "mold"} {
			run(t, dir, link+" -Wl,--gc-sections -o prog -fuse-ld="+linker)
			if diff := cmp.Diff(want, lines("prog")); diff != "" {
				t.Errorf("%s, %s (-want +got):\n%.1000s", cc, linker, diff)
			}
		}
	}
}

func TestStrippedGoAgreesWithRuntime(t *testing.T) {
	t.Parallel()
	dir := workDir(t)
	run(t, dir, goBuild+" -o full goprog/main.go")
	want := run(t, dir, goBuild+" -ldflags=-s -o prog goprog/main.go\n ./prog")
	f := open(t, filepath.Join(dir, "prog"), objfile.Options{})
	var pc uint64
	if _, err := fmt.Sscan(want, &pc); err != nil {
		t.Fatal(err)
	}
	lines, err := f.Lines(pc)
	if len(lines) != 3 || err != nil {
		t.Fatalf("Lines(%#x) = %v, %v; want the calls\n%s", pc, lines, err, want)
	}
	source := strings.Split(string(testenv.ReadFile(t, dir, "goprog/main.go")), "\n")
	for i, l := range lines {
		frame := strings.Split(want, "\n")[i]
		if !strings.HasSuffix(frame, fmt.Sprintf(" %s %s %d", l.Func, l.File, l.Line)) {
			t.Errorf("got %+v, but the runtime says %s", l, frame)
		}
		short := l.Func[strings.LastIndex(l.Func, ".")+1:]
		if decl := source[l.StartLine-1]; !strings.HasPrefix(decl, "func ") || !strings.Contains(decl, short+"(") {
			t.Errorf("%s starts at line %d, which is %q", l.Func, l.StartLine, decl)
		}
	}

	full := parseELF(t, testenv.ReadFile(t, dir, "full"))
	for _, name := range []string{"main.main", "main.largest[go.shape.int]"} {
		s := function(t, full, name)
		want := &objfile.Symbol{Name: name, Mangled: name, Addr: s.Value, Size: s.Size}
		if diff := cmp.Diff(want, f.Symbol(s.Value+1)); diff != "" {
			t.Errorf("symbol (-want +got):\n%s", diff)
		}
	}

	// The listing's first line has the size of the frame, as in "locals=0x18".
	var frame int
	listing := run(t, dir, "go list -export -f={{.ImportPath}}={{.Export}} os runtime strconv")
	if err := os.WriteFile(filepath.Join(dir, "imports"), []byte(strings.ReplaceAll("\n"+strings.TrimSpace(listing), "\n", "\npackagefile ")), 0o600); err != nil {
		t.Fatal(err)
	}
	_, listing, _ = strings.Cut(run(t, dir, "go tool compile -S -p main -importcfg imports goprog/main.go"), "main.main STEXT")
	_, listing, _ = strings.Cut(listing, "locals=")
	if _, err := fmt.Sscan(listing, &frame); err != nil || frame == 0 {
		t.Fatalf("no frame size in the compiler's listing: %v", err)
	}
	for addr, want := range map[uint64]int{function(t, full, "main.main").Value: 0, pc: frame} {
		if got, ok := objfile.Inner(f).GoFrame(addr); got.Size != int64(want) || !ok {
			t.Errorf("GoFrame(%#x) = %+v, %t; want size %d", addr, got, ok, want)
		}
	}
}

// perf inject writes a unit without addresses, whose only sequence ends at the
// address of its last row.
func TestLinesOfInjectedFile(t *testing.T) {
	info := sized(uint16(2), uint32(0), uint8(8), dieBareUnit, uint32(0))
	const program = "\x01" + "\x02\x10\x03\x04\x01" + "\x00\x01\x01" // line 1, and line 5 from 16 on
	f := newFile(t, buildDWARF(info, buildLines(14, program)), nil)
	for off, line := range map[uint64]int{0: 1, 15: 1, 16: 5, textSize - 1: 5} {
		got, err := f.Lines(textAddr + off)
		if diff := cmp.Diff([]objfile.Line{{File: "a.c", Line: line}}, got); diff != "" || err != nil {
			t.Errorf("offset %d: %v (-want +got):\n%s", off, err, diff)
		}
	}
}

func TestConcurrentUse(t *testing.T) {
	b := testenv.ReadFile(t, "testdata/sum.so")
	fn := function(t, parseELF(t, b), "checksum")
	want := linesIn(t, newFile(t, b, nil), fn)
	f := newFile(t, b, nil)
	var wg sync.WaitGroup
	syms := make([]*objfile.Symbol, 8)
	for i := range syms {
		wg.Go(func() {
			syms[i] = f.Symbol(fn.Value + uint64(i))
			if !cmp.Equal(want, linesIn(t, f, fn)) {
				t.Error("the lines differ from those of a single goroutine")
			}
		})
	}
	wg.Wait()
	for _, s := range syms {
		if s == nil || s != syms[0] {
			t.Fatalf("the symbols are not one pointer: %v", syms)
		}
	}
}

// A watchedReader fails the test if a forbidden section is read.
type watchedReader struct {
	*bytes.Reader
	t         *testing.T
	forbidden []*elf.Section
}

func (r *watchedReader) ReadAt(b []byte, off int64) (int, error) {
	for _, s := range r.forbidden {
		if uint64(off) >= s.Offset && uint64(off) < s.Offset+s.Size {
			r.t.Errorf("%s was read", s.Name)
		}
	}
	return r.Reader.ReadAt(b, off)
}

func TestTablesLoadOnDemand(t *testing.T) {
	b := testenv.ReadFile(t, "testdata/sum.so")
	e := parseELF(t, b)
	r := &watchedReader{bytes.NewReader(b), t, []*elf.Section{e.Section(".debug_info"), e.Section(".debug_line"), e.Section(".symtab")}}
	f, err := objfile.NewFile(r, nil)
	if err != nil {
		t.Fatal(err)
	}
	addr, size := function(t, e, "checksum").Value, objfile.Inner(f).MemSize
	headers := size()

	r.forbidden = r.forbidden[:2]
	if f.Symbol(addr) == nil || f.Symbol(1<<20) != nil {
		t.Error("wrong symbols")
	}
	symbols := size()

	r.forbidden = nil
	if allocs := testing.AllocsPerRun(10, func() { _, _ = f.Lines(addr); f.Symbol(addr) }); allocs != 1 {
		t.Errorf("a known address takes %v allocations, want 1 for the result", allocs)
	}
	if lines := size(); symbols-headers < int64(e.Section(".symtab").Size) || lines-symbols < int64(e.Section(".debug_info").Size) {
		t.Errorf("MemSize went from %d over %d to %d, by less than the sections read", headers, symbols, lines)
	}
}

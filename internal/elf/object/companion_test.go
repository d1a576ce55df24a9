package object_test

import (
	"bytes"
	"debug/elf"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/perfsym/perfsym/internal/elf/elffile"
	"github.com/perfsym/perfsym/internal/elf/object"
	"github.com/perfsym/perfsym/internal/testenv"
)

const testdata = "../../../symbolize/objfile/testdata/"

func read(path ...string) *bytes.Reader {
	return bytes.NewReader(testenv.Must(os.ReadFile(filepath.Join(path...))))
}

// The answers are those of readelf and objdump.
func TestSymbol(t *testing.T) {
	f := testenv.Must(object.New(read(testdata, "sum.so"), object.Options{}))
	for addr, want := range map[uint64]object.Symbol{
		0x29f: {Name: "give_up@plt", Mangled: "give_up@plt", Addr: 0x290, Size: 16},
		0x2a0: {Name: "checksum.cold", Mangled: "checksum.cold", Addr: 0x2a0, Size: 34},
		0x348: {Name: "checksum", Mangled: "checksum", Addr: 0x300, Size: 73},
		0x349: {}, // padding
	} {
		var got object.Symbol
		if s := f.Symbol(addr); s != nil {
			got = *s
		}
		if c, wanted := f.Wants(object.NeedLines, addr); got != want || wanted {
			t.Errorf("%#x: got %+v and a want for %+v; want %+v alone", addr, got, c, want)
		}
	}
}

// build runs commands, one on a line, beside a copy of the sources.
func build(t *testing.T, script string) (dir string) {
	t.Helper()
	testenv.LinuxAMD64(t)
	dir = t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(testdata+"src")); err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(script) {
		args := strings.Fields(line)
		testenv.Run(t, dir, testenv.Tool(t, args[0]), args[1:]...)
	}
	return dir
}

// innermost returns the innermost functions of a symbol's code.
func innermost(f *object.File, s elf.Symbol) (names []string) {
	for off := range s.Size {
		if lines, _ := f.AppendLines(nil, s.Value+off); len(lines) > 0 {
			names = append(names, lines[0].Func)
		}
	}
	return names
}

func TestCompanions(t *testing.T) {
	const (
		cc    = "gcc -O2 -g -fPIC -shared -nostdlib sum.c calls.c -o prog\n"
		keep  = "objcopy --only-keep-debug prog debug\n"
		dwz   = "cp prog twin\n dwz -m alt prog twin\n"
		split = "gcc -O2 -gdwarf-4 -gsplit-dwarf -fPIC -c sum.c\n gcc -shared -nostdlib sum.o -o prog\n"
	)
	files := map[object.Kind]string{object.DebugFile: "debug", object.AltFile: "alt", object.DWOFile: "sum.dwo", object.DWPFile: "dwp"}
	for _, tt := range []struct {
		name, script  string
		symbol, lines string // the files that each lookup wants, in order
	}{
		{"whole", cc, "", ""},
		{"stripped", cc + keep + "strip prog", "debug", ""},
		{"symbols kept", cc + keep + "strip -g prog", "", "debug"},
		{"dwz", cc + dwz, "", "alt"},
		{"stripped dwz", cc + dwz + keep + "strip prog", "debug", "alt"},
		{"dwo", split, "", "dwp sum.dwo"},
		{"dwp", split + "dwp sum.dwo -o dwp", "", "dwp"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			dir := build(t, tt.script)
			syms := testenv.Must(testenv.Must(elf.NewFile(read(dir, "prog"))).DynamicSymbols())
			sum := syms[slices.IndexFunc(syms, func(s elf.Symbol) bool { return s.Name == "checksum" })]
			f := testenv.Must(object.New(read(dir, "prog"), object.Options{}))

			// A lookup that comes too early must not spoil later ones.
			if slices.Contains(innermost(f, sum), "rotate") != (tt.symbol+tt.lines == "") {
				t.Errorf("without companions: %v", innermost(f, sum))
			}
			settle := func(n object.Need) string {
				var asked []string
				for c, ok := f.Wants(n, sum.Value); ok; c, ok = f.Wants(n, sum.Value) {
					asked = append(asked, files[c.Kind])
					if f.Offer(c, strings.NewReader("no ELF file")) == nil {
						t.Fatalf("%+v: took any file", c)
					}
					if again, _ := f.Wants(n, sum.Value); again != c {
						t.Fatalf("after a refusal: wants %+v, not %+v", again, c)
					}
					if _, err := os.Stat(filepath.Join(dir, files[c.Kind])); err != nil {
						f.Decline(c)
						continue
					}
					offerAtOnce(t, f, c, read(dir, files[c.Kind]))
					f.Decline(c) // too late to count
				}
				return strings.Join(asked, " ")
			}
			if symbol, lines := settle(object.NeedSymbol), settle(object.NeedLines); symbol != tt.symbol || lines != tt.lines {
				t.Errorf("wanted %q, then %q; want %q, then %q", symbol, lines, tt.symbol, tt.lines)
			}
			if stripped, err := f.Stripped(); stripped || err != nil || !slices.Contains(innermost(f, sum), "rotate") {
				t.Errorf("with companions: stripped %t, %v, functions %v", stripped, err, innermost(f, sum))
			}
		})
	}
}

// offerAtOnce offers r from several goroutines, of which just one must succeed.
func offerAtOnce(t *testing.T, f *object.File, c object.Companion, r *bytes.Reader) {
	var wg sync.WaitGroup
	var taken atomic.Int32
	for range 4 {
		wg.Go(func() {
			switch err := f.Offer(c, r); {
			case err == nil:
				taken.Add(1)
			case !errors.Is(err, object.ErrSettled):
				t.Errorf("%+v: %v", c, err)
			}
		})
	}
	wg.Wait()
	if taken.Load() != 1 {
		t.Fatalf("%+v was taken %d times", c, taken.Load())
	}
}

func TestGoLinesWantNoDebugFile(t *testing.T) {
	dir := build(t, "go build -buildvcs=false -ldflags=-w -o prog goprog/main.go")
	f := testenv.Must(object.New(read(dir, "prog"), object.Options{}))
	addr, _ := f.Lookup("main.main")
	for n, want := range map[object.Need]bool{object.NeedSymbol: false, object.NeedLines: false, object.NeedTables: true} {
		if c, got := f.Wants(n, addr); got != want {
			t.Errorf("Wants(%d) = %+v, %t", n, c, got)
		}
	}
	c, _ := f.Wants(object.NeedTables, 0)
	if err := f.Offer(c, read(testdata, "sum.so")); !errors.Is(err, elffile.ErrMismatch) {
		t.Errorf("another build: %v", err)
	}
	f.Decline(c)
	if c, ok := f.Wants(object.NeedTables, 0); ok {
		t.Errorf("after Decline: wants %+v", c)
	}
}

package objfile_test

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

var (
	extraFile = flag.String("file", "", "another ELF `file` with a symbol table to compare with llvm-symbolizer")
	samples   = flag.Int("samples", 5000, "try `n` addresses of each file, and as many damaged files")
)

const (
	cSources = " sum.c -xc++ main.cc -lstdc++ -o prog"
	gc       = " -ffunction-sections -Wl,--gc-sections"
	gcc      = "gcc -O2 -g"
	clang    = "clang-19 -O2 -g"
	bare     = " -fPIC -shared -nostdlib -fuse-ld=lld-19 sum.c -o prog"
	goBuild  = "go build -buildvcs=false"
)

// Each build makes a file named prog. llvm-symbolizer reads that file. So do
// we, unless the variants derive others from it, which must give the same result.
var builds = []struct {
	name     string
	script   string
	variants map[string]string // by the name of the file that the script makes
}{
	{"gcc-dwarf2-strict", gcc + " -gdwarf-2 -gstrict-dwarf" + cSources, nil},
	{"gcc-dwarf3-gold", gcc + " -gdwarf-3 -fuse-ld=gold" + gc + cSources, nil},
	{"gcc-dwarf4-types-nopie", gcc + " -gdwarf-4 -fdebug-types-section -no-pie" + gc + cSources, nil},
	{"gcc-dwarf5", gcc + " -gdwarf-5" + gc + cSources, map[string]string{
		"zlib":       "objcopy --compress-debug-sections=zlib prog zlib",
		"zlib-gnu":   "objcopy --compress-debug-sections=zlib-gnu prog zlib-gnu",
		"zstd":       "objcopy --compress-debug-sections=zstd prog zstd",
		"no-aranges": "objcopy -R .debug_aranges prog no-aranges",
		"debug-only": "objcopy --only-keep-debug prog debug-only",
		"linked": `objcopy --only-keep-debug prog linked.debug
			objcopy --strip-all --add-gnu-debuglink=linked.debug prog linked`,
		"dwz": "cp prog dwz\n cp prog twin\n dwz -m common dwz twin",
		"sup": "cp prog sup\n cp prog twin5\n dwz --dwarf-5 -m common5 sup twin5",
	}},
	{"gcc-dwarf64-mold", gcc + " -gdwarf64 -fuse-ld=mold" + gc + cSources, nil},
	{"gcc-lto", gcc + " -flto" + cSources, nil},
	{"gcc-dwo4", gcc + " -gdwarf-4 -gsplit-dwarf" + cSources, map[string]string{
		"packed/prog": "mkdir packed\n cp prog packed\n dwp -e prog -o packed/prog.dwp",
	}},
	{"gcc-dwo5", gcc + " -gdwarf-5 -gsplit-dwarf" + cSources, nil},
	{"gcc-arm64", "aarch64-linux-gnu-gcc -O2 -g -fPIC -shared -nostdlib sum.c -o prog", nil},
	// llvm-symbolizer puts all sections of an object at 0, so keep the code in one.
	{"gcc-module", gcc + " -fno-reorder-blocks-and-partition -c sum.c -o prog", map[string]string{
		"module-zlib": "objcopy --compress-debug-sections=zlib prog module-zlib",
	}},
	{"gcc-module-arm64", "aarch64-linux-gnu-gcc -O2 -g -c sum.c -o prog", nil},
	{"clang-dwarf2", clang + " -gdwarf-2" + cSources, nil},
	{"clang-dwarf4-lld", clang + " -gdwarf-4 -fuse-ld=lld-19" + gc + cSources, nil},
	{"clang-dwarf5-mold-zstd", clang + " -fuse-ld=mold -Wl,--compress-debug-sections=zstd" + gc + cSources, nil},
	{"clang-thinlto-lld", clang + " -flto=thin -fuse-ld=lld-19" + cSources, nil},
	{"clang-lto-lld", clang + " -flto -fuse-ld=lld-19" + cSources, nil},
	{"clang-dwo5", clang + " -gsplit-dwarf -ffunction-sections" + cSources, map[string]string{
		"packed/prog": "mkdir packed\n cp prog packed\n llvm-dwp-19 -e prog -o packed/prog.dwp",
	}},
	{"mixed-aranges", gcc + " -c sum.c\n" + clang + " sum.o main.cc -lstdc++ -o prog", nil},
	{"clang-module", clang + " -c sum.c -o prog", nil},
	{"clang-module-i386", clang + " --target=i386-linux-gnu -c sum.c -o prog", nil},
	{"clang-thumb", clang + " --target=thumbv7-linux-gnueabihf" + bare, nil},
	{"clang-big-endian", clang + " --target=aarch64_be-linux-gnu" + bare, nil},
	{"rust-legacy", "rustc -O -g tally.rs -o prog", nil},
	{"rust-v0", "rustc -O -g -Csymbol-mangling-version=v0 tally.rs -o prog", nil},
	{"go", goBuild + " -o prog goprog/main.go", map[string]string{
		"stripped":    "objcopy --strip-all prog stripped",
		"no-sections": "llvm-objcopy-19 --strip-sections prog no-sections",
		"dwarf-only":  "llvm-objcopy-19 --rename-section .gopclntab=.hidden prog dwarf-only",
	}},
	{"go-pie", goBuild + " -buildmode=pie -o prog goprog/main.go", map[string]string{
		"stripped": "objcopy --strip-all prog stripped",
	}},
	{"go-cgo-pie-lld", goBuild + " -buildmode=pie -ldflags=-extld=clang-19~-extldflags=-fuse-ld=lld-19 -o prog gocgo/main.go", map[string]string{
		"stripped": "objcopy --strip-all prog stripped",
	}},
}

func TestAgreesWithLLVM(t *testing.T) {
	for _, b := range builds {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			dir := workDir(t)
			run(t, dir, b.script)
			prog := filepath.Join(dir, "prog")
			want := askLLVM(t, prog)
			want.compare(t, prog)
			for name, script := range b.variants {
				t.Run(name, func(t *testing.T) {
					run(t, dir, script)
					want.compare(t, filepath.Join(dir, name))
				})
			}
		})
	}
	t.Run("libc", func(t *testing.T) {
		t.Parallel()
		askLLVM(t, libcDebugPath(t)).compare(t, libcPath)
	})
	if *extraFile != "" {
		t.Run("file", func(t *testing.T) { askLLVM(t, *extraFile).compare(t, *extraFile) })
	}
}

// A reference holds llvm-symbolizer's answers for addresses in one program.
type reference struct {
	addrs  []uint64
	lines  [][]objfile.Line
	starts map[string][]uint64 // of the functions with each name
	isGo   bool
	goText [2]uint64
}

// sampleAddrs returns n random addresses inside funcs, or all if they are fewer.
func sampleAddrs(funcs []elf.Symbol, n int) (addrs []uint64) {
	var ends []uint64
	var total uint64
	for _, s := range funcs {
		total += s.Size
		ends = append(ends, total)
	}
	rng := rand.New(rand.NewPCG(1, 2))
	for pos := range min(total, uint64(n)) {
		if total > uint64(n) {
			pos = rng.Uint64N(total)
		}
		i := sort.Search(len(ends), func(i int) bool { return ends[i] > pos })
		addrs = append(addrs, funcs[i].Value+funcs[i].Size-(ends[i]-pos))
	}
	return addrs
}

func llvmCommand(t testing.TB, path string, addrs []uint64, flags ...string) *exec.Cmd {
	var in bytes.Buffer
	for _, addr := range addrs {
		fmt.Fprintf(&in, "%#x\n", addr)
	}
	cmd := exec.Command(testenv.Tool(t, "llvm-symbolizer-19"), append(flags, "--no-debuginfod", "--obj="+path)...)
	cmd.Stdin = &in
	return cmd
}

// askLLVM symbolizes addresses inside the functions of the file at path.
func askLLVM(t *testing.T, path string) *reference {
	e := parseELF(t, testenv.ReadFile(t, path))
	funcs := functions(t, e)
	ref := &reference{addrs: sampleAddrs(funcs, *samples), starts: make(map[string][]uint64)}
	syms, _ := e.Symbols()
	for _, s := range syms {
		if e.Machine == elf.EM_ARM {
			s.Value &^= 1
		}
		ref.starts[s.Name] = append(ref.starts[s.Name], s.Value)
	}
	if text, end := ref.starts["runtime.text"], ref.starts["runtime.etext"]; text != nil {
		ref.isGo, ref.goText = true, [2]uint64{text[0], end[0]}
	}

	out, err := llvmCommand(t, path, ref.addrs, "--output-style=JSON", "--no-demangle").Output()
	if err != nil {
		t.Fatal(err)
	}
	for dec := json.NewDecoder(bytes.NewReader(out)); dec.More(); {
		var answer struct {
			Symbol []struct {
				FunctionName, FileName  string
				Line, Column, StartLine int
			}
		}
		if err := dec.Decode(&answer); err != nil {
			t.Fatal(err)
		}
		var lines []objfile.Line
		for _, s := range answer.Symbol {
			lines = append(lines, objfile.Line{Mangled: s.FunctionName, File: s.FileName, Line: s.Line, Column: s.Column, StartLine: s.StartLine})
		}
		ref.lines = append(ref.lines, lines)
	}
	inlined := slices.ContainsFunc(ref.lines, func(l []objfile.Line) bool { return len(l) > 1 })
	if len(ref.lines) != len(ref.addrs) || !inlined {
		t.Fatalf("llvm-symbolizer answered %d of %d addresses; inlined calls: %t", len(ref.lines), len(ref.addrs), inlined)
	}
	return ref
}

// compare requires our answers for path to equal 99.9% of the reference.
func (ref *reference) compare(t *testing.T, path string) {
	f := open(t, path, objfile.Options{NoDemangle: true})
	differ, total := 0, 0
	for i, addr := range ref.addrs {
		// Stripping a Go program loses the names of its C functions.
		if ref.isGo && filepath.Base(path) != "prog" && (addr < ref.goText[0] || addr >= ref.goText[1]) {
			continue
		}
		got, err := f.Lines(addr)
		if err != nil {
			t.Fatalf("Lines(%#x): %v", addr, err)
		}
		if total++; !ref.agrees(slices.Clone(got), f.Symbol(addr), slices.Clone(ref.lines[i])) {
			if differ++; differ <= 3 {
				t.Logf("%#x:\n got %v\nwant %v", addr, got, ref.lines[i])
			}
		}
	}
	t.Logf("%d of %d addresses differ", differ, total)
	if total == 0 || differ*1000 > total {
		t.Error("that is more than 0.1%")
	}
}

// goSpelling removes the ways in which Go's linker respells a name for ELF.
var goSpelling = strings.NewReplacer(".abi0", "", "·", ".")

// agrees compares two answers, allowing for the kinds of difference that
// docs/debug-info.md lists as differences of presentation.
func (ref *reference) agrees(got []objfile.Line, sym *objfile.Symbol, want []objfile.Line) bool {
	if sym == nil {
		return false
	}
	if len(got) == 0 {
		got = []objfile.Line{{Mangled: sym.Mangled}}
	}
	if len(got) != len(want) {
		return false
	}
	g, w := &got[len(got)-1], &want[len(want)-1]
	// In folded code, the lines keep the name of the function that they belong to.
	if g.Mangled != sym.Mangled && !slices.Contains(ref.starts[g.Mangled], sym.Addr) {
		return false
	}
	// Either may pick any of the aliases of a function.
	if slices.Contains(ref.starts[w.Mangled], sym.Addr) && ref.starts[g.Mangled] != nil {
		w.Mangled = g.Mangled
	}
	// Without a line, llvm-symbolizer falls back to the STT_FILE symbol.
	if g.File == "" && w.Line == 0 {
		w.File = ""
	}
	for i := range got {
		g, w := &got[i], &want[i]
		w.Func = g.Func
		if ref.isGo {
			g.Mangled, w.Mangled = goSpelling.Replace(g.Mangled), goSpelling.Replace(w.Mangled)
			g.File, w.File = strings.TrimPrefix(g.File, "./"), strings.TrimPrefix(w.File, "./")
			w.StartLine = cmp.Or(w.StartLine, g.StartLine)
			// Go's DWARF has no lines for the tail of some generated functions.
			if w.Line == 0 && g.File == "<autogenerated>" {
				w.File, w.Line = g.File, g.Line
			}
		}
	}
	return slices.Equal(got, want)
}

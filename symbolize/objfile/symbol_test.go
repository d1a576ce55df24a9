package objfile_test

import (
	"debug/elf"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

func TestSymbolRules(t *testing.T) {
	const local, global, weak = elf.STB_LOCAL, elf.STB_GLOBAL, elf.STB_WEAK
	fn := func(name string, off, size uint64, bind elf.SymBind) sym {
		return sym{name, textAddr + off, size, bind, elf.STT_FUNC}
	}
	label := func(name string, off uint64, bind elf.SymBind) sym {
		return sym{name, textAddr + off, 0, bind, elf.STT_NOTYPE}
	}
	type names = map[uint64]string // by offset in .text
	tests := []struct {
		name    string
		machine elf.Machine
		dynamic bool
		syms    []sym
		want    names
	}{
		{name: "gaps have no name", syms: []sym{fn("a", 8, 8, global)}, want: names{7: "", 8: "a", 15: "a", 16: ""}},
		{name: "sized alias", syms: []sym{fn("long", 0, 0, global), fn("_a", 0, 8, weak)}, want: names{0: "_a", 8: ""}},
		{name: "strong alias", syms: []sym{fn("long", 0, 8, weak), fn("_a", 0, 8, local)}, want: names{0: "_a"}},
		{name: "global alias", syms: []sym{fn("long", 0, 8, local), fn("_a", 0, 8, global)}, want: names{0: "_a"}},
		{name: "fewer underscores", syms: []sym{fn("__long", 0, 8, global), fn("_a", 0, 8, global)}, want: names{0: "_a"}},
		{name: "longer, then first", syms: []sym{fn("a", 0, 8, global), fn("bb", 0, 8, global), fn("cc", 0, 8, global)}, want: names{0: "bb"}},
		{name: "aliases compare demangled", syms: []sym{fn("a", 0, 8, global), fn("_Z2bbv", 0, 8, global)}, want: names{0: "bb"}},
		{
			name: "size 0 reaches the next symbol or the section's end",
			syms: []sym{fn("a", 0, 0, global), fn("b", 16, 8, global), label("c", 32, local), label("_etext", textSize, global)},
			want: names{15: "a", 24: "", textSize - 1: "c", textSize: ""},
		},
		{
			name: "size 0 ends at a function that has no name to show",
			syms: []sym{fn("a", 0, 0, global), fn("", 8, 8, local), fn("b", 16, 0, global), fn(".Lprivate", 24, 8, local), fn("c", 32, 8, local), fn("", 32, 8, global)},
			want: names{7: "a", 8: "", 23: "b", 24: "", 32: "c"},
		},
		{name: "size 0 in .dynsym", dynamic: true, syms: []sym{fn("a", 0, 0, global), fn("b", 16, 8, global)}, want: names{0: "a", 1: ""}},
		{name: "nested", syms: []sym{fn("outer", 0, 32, global), fn("inner", 8, 8, local)}, want: names{7: "outer", 8: "inner", 16: "outer", 32: ""}},
		{
			name: "only global labels split a function",
			syms: []sym{fn("a", 0, 32, global), label("loop", 8, local), label("entry", 16, global)},
			want: names{8: "a", 31: "entry", 32: ""},
		},
		{
			name: "mapping symbols", machine: elf.EM_AARCH64,
			syms: []sym{label("$x", 0, local), label("a", 0, local), label("$d.1", 8, local), label("$data", 16, local)},
			want: names{0: "a", 8: "a", 16: "$data"},
		},
		{name: "Thumb bit", machine: elf.EM_ARM, syms: []sym{fn("a", 1, 8, global), label("$t", 8, local)}, want: names{0: "a", 7: "a", 8: ""}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			table := elf.SHT_SYMTAB
			if tt.dynamic {
				table = elf.SHT_DYNSYM
			}
			f := newFile(t, buildSymbols(tt.machine, table, tt.syms...), nil)
			got := names{}
			for off := range tt.want {
				got[off] = name(f, textAddr+off)
			}
			if diff := cmp.Diff(tt.want, got); diff != "" {
				t.Errorf("names (-want +got):\n%s", diff)
			}
		})
	}
}

// A file with 65,280 sections or more keeps their number, and that of the one
// with their names, in the first section header.
func TestExtendedSectionNumbers(t *testing.T) {
	b := buildSymbols(elf.EM_X86_64, elf.SHT_SYMTAB, sym{"f", textAddr, 8, elf.STB_GLOBAL, elf.STT_FUNC})
	b = patch(b, 60, uint16(0), uint16(elf.SHN_XINDEX))
	b = patch(b, len(b)-5*64+32, uint64(5), uint32(4))
	if got := name(newFile(t, b, nil), textAddr); got != "f" {
		t.Errorf("got name %q, want f", got)
	}
}

func TestDemangling(t *testing.T) {
	huge := "_Z1f" + strings.Repeat("P", 20000) + "i"
	// The short C++ forms are what perf prints, the full ones llvm-cxxfilt's.
	for _, tt := range []struct{ mangled, short, full string }{
		{"main.cold", "main.cold", "main.cold"},
		{"exp@@GLIBC_2.29", "exp@@GLIBC_2.29", "exp@@GLIBC_2.29"},
		{"_ZL2clii.constprop.0", "cl", "cl(int, int) (.constprop.0)"},
		{"_Z3abiB5cxx11i", "abi[abi:cxx11]", "abi[abi:cxx11](int)"},
		{"_Z1gIdET_S0_", "g<double>", "double g<double>(double)"},
		{"_Z1fv@@V1", "f", "f()@@V1"},
		{"_ZN1r4spin17had9097a634ff96cfE", "r::spin", "r::spin"},
		{"_ZN1r4spin17had9097a634ff96cfE.llvm.123", "r::spin", "r::spin"},
		{"_ZN1r7__alloc17had9097a634ff96cfE", "r::__alloc", "r::__alloc"},
		{"_ZN10S$LT$T$GT$2go17had9097a634ff96cfE", "S<T>::go", "S<T>::go"},
		{"_RINvCs1234_1r4spinhEB2_", "r::spin::<u8>", "r::spin::<u8>"},
		{"camlList__$3e$3d_12", "List.>=_12", "camlList__$3e$3d_12"},
		{"camlStdlib__Map$add_436", "camlStdlib__Map$add_436", "camlStdlib__Map$add_436"},
		{"camlMain$run_7", "camlMain$run_7", "camlMain$run_7"},
		{"camlMain__caf$c3$a9_7", "Main.café_7", "camlMain__caf$c3$a9_7"},
		{"_RNvC1a1fC1b.llvm.1", "a::f", "a::f"},
		{"_RC4_set_key", "_RC4_set_key", "_RC4_set_key"},
		{"_RNvC1a1fXYZ", "_RNvC1a1fXYZ", "_RNvC1a1fXYZ"},
		{"_Znonsense", "_Znonsense", "_Znonsense"},
		{huge, huge, huge},
	} {
		b := buildSymbols(elf.EM_X86_64, elf.SHT_SYMTAB, sym{tt.mangled, textAddr, 8, elf.STB_GLOBAL, elf.STT_FUNC})
		for i, o := range []*objfile.Options{nil, {Signatures: true}, {NoDemangle: true}} {
			want := &objfile.Symbol{Name: []string{tt.short, tt.full, tt.mangled}[i], Mangled: tt.mangled, Addr: textAddr, Size: 8}
			if diff := cmp.Diff(want, newFile(t, b, o).Symbol(textAddr)); diff != "" {
				t.Errorf("options %+v (-want +got):\n%s", o, diff)
			}
		}
	}
}

// TestNamesAgreeWithPerf checks the choice among aliases, symbol versions and
// demangling against the names that perf probe lists.
func TestNamesAgreeWithPerf(t *testing.T) {
	t.Parallel()
	dir := workDir(t)
	run(t, dir, "gcc -O1 -fno-inline"+cSources+"\n rustc -Copt-level=0 tally.rs")
	for _, path := range []string{filepath.Join(dir, "prog"), filepath.Join(dir, "tally"), libcPath} {
		symtab := path
		if path == libcPath {
			symtab = libcDebugPath(t)
		}
		listed := make(map[string]bool)
		out := testenv.Run(t, dir, testenv.Tool(t, "perf"), "--no-pager", "--buildid-dir", dir, "probe", "--funcs", "--filter=*", "--demangle", "-x", path)
		for line := range strings.Lines(out) {
			listed[strings.TrimSuffix(line, "\n")] = true
		}
		f := open(t, path, objfile.Options{})
		funcs, wrong := functions(t, parseELF(t, testenv.ReadFile(t, symtab))), 0
		for _, s := range funcs {
			if got := name(f, s.Value); !listed[got] {
				if wrong++; wrong < 8 {
					t.Errorf("%s: we call %s %q, which perf does not list", path, s.Name, got)
				}
			}
		}
		t.Logf("%s: %d of %d names differ", path, wrong, len(funcs))
	}
}

func TestPLTStubs(t *testing.T) {
	t.Parallel()
	dir := workDir(t)
	const lib = " -O1 -fPIC -shared -nostdlib calls.c -o prog"
	// Each caller is named after its callee. On i386 it first calls itself.
	call := regexp.MustCompile(`<call_(\w+)>:\n(?:.+\n)*?.*\s(?:call[lq]?|bl)\s+0x([0-9a-f]+) <[^c]`)
	for _, build := range []string{
		"gcc", "gcc -fcf-protection -Wl,-z,ibtplt", "gcc -fuse-ld=gold", "gcc -fuse-ld=mold",
		"clang-19 -fuse-ld=lld-19", "clang-19 -fuse-ld=lld-19 -Wl,-z,force-ibt",
		"clang-19 -fuse-ld=lld-19 --target=i386-linux-gnu",
		"aarch64-linux-gnu-gcc", "aarch64-linux-gnu-gcc -mbranch-protection=standard -Wl,-z,pac-plt",
	} {
		listing := run(t, dir, build+lib+"\n llvm-objdump-19 -d --no-show-raw-insn -j .text prog")
		f := open(t, filepath.Join(dir, "prog"), objfile.Options{})
		calls := call.FindAllStringSubmatch(listing, -1)
		if len(calls) != 4 {
			t.Errorf("%s: found %d calls, want 4, in\n%s", build, len(calls), listing)
		}
		for _, m := range calls {
			addr, _ := strconv.ParseUint(m[2], 16, 64)
			if s := f.Symbol(addr + 5); s == nil || s.Name != m[1]+"@plt" || s.Addr != addr {
				t.Errorf("%s: Symbol(%#x) = %+v, want %s@plt at %#x", build, addr+5, s, m[1], addr)
			}
		}
	}
}

// libc calls its own string functions through relocations that have no symbol,
// only the address of a resolver.
func TestPLTStubsOfIndirectFunctions(t *testing.T) {
	libcDebugPath(t)
	f, plt := open(t, libcPath, objfile.Options{}), parseELF(t, testenv.ReadFile(t, libcPath)).Section(".plt")
	var names []string
	for addr := plt.Addr; addr < plt.Addr+plt.Size; addr += plt.Entsize {
		names = append(names, name(f, addr))
	}
	if !slices.Contains(names, "strlen@plt") {
		t.Errorf("no strlen@plt in %q", names)
	}
}

func TestAddrFollowsSegments(t *testing.T) {
	t.Parallel()
	dir := workDir(t)
	run(t, dir, "gcc -O1 -g -fPIC -c sum.c")
	for _, link := range []string{
		"gcc -shared", "gcc -shared -Wl,-z,noseparate-code", "gcc -shared -Wl,-z,max-page-size=0x200000", "gcc -shared -fuse-ld=gold",
		"gcc -shared -fuse-ld=mold", "clang-19 -shared -fuse-ld=lld-19", "gcc -no-pie -nostartfiles -Wl,-e,checksum,--defsym,give_up=0",
	} {
		run(t, dir, link+" sum.o -o prog\n objcopy --only-keep-debug prog gnu\n llvm-objcopy-19 --only-keep-debug prog llvm\n eu-strip -f elfutils -o stripped prog")
		text := parseELF(t, testenv.ReadFile(t, dir, "prog")).Section(".text")
		for _, file := range []string{"prog", "gnu", "llvm", "elfutils"} {
			f := newFile(t, testenv.ReadFile(t, dir, file), nil)
			for _, off := range []uint64{0, text.Size - 1} {
				if got, ok := f.Addr(text.Offset + off); !ok || got != text.Addr+off {
					t.Errorf("%s, %s: Addr(%#x) = %#x, %t; want %#x", link, file, text.Offset+off, got, ok, text.Addr+off)
				}
			}
			if got, ok := f.Addr(1 << 30); ok {
				t.Errorf("%s, %s: an offset past the end has the address %#x", link, file, got)
			}
		}
	}
}

func TestSymbolsOfStrippedFiles(t *testing.T) {
	t.Parallel()
	dir := workDir(t)
	run(t, dir, `gcc -O1 -g -fPIC -shared sum.c -o prog
		objcopy --strip-all prog stripped
		llvm-objcopy-19 --strip-sections prog no-sections
		objcopy --only-keep-debug prog symbols
		objcopy --strip-all --keep-symbol=finish symbols
		xz --block-size=1000 symbols
		objcopy --add-section .gnu_debugdata=symbols.xz stripped mini
		llvm-objcopy-19 --strip-all --keep-section=.debug_* --wildcard prog dwarf-only`)
	e := parseELF(t, testenv.ReadFile(t, dir, "prog"))
	exported, static := function(t, e, "checksum"), function(t, e, "finish")
	for file, named := range map[string]bool{"stripped": false, "no-sections": false, "mini": true, "dwarf-only": true} {
		f := newFile(t, testenv.ReadFile(t, dir, file), nil)
		for _, s := range []elf.Symbol{exported, static} {
			var want *objfile.Symbol
			if named || s == exported {
				want = &objfile.Symbol{Name: s.Name, Mangled: s.Name, Addr: s.Value, Size: s.Size}
			}
			got := f.Symbol(s.Value + s.Size - 1)
			if diff := cmp.Diff(want, got); diff != "" || got != f.Symbol(s.Value) {
				t.Errorf("%s: the symbol is not stable, or (-want +got):\n%s", file, diff)
			}
		}
		inner := objfile.Inner(f)
		if stripped, err := inner.Stripped(); stripped != (file != "mini") || err != nil {
			t.Errorf("%s: Stripped() = %t, %v", file, stripped, err)
		}
		for _, name := range []string{".eh_frame", ".eh_frame_hdr"} {
			want, _ := e.Section(name).Data()
			got, err := inner.Section(name)
			if err != nil || got.Addr != e.Section(name).Addr || !strings.HasPrefix(string(got.Data), string(want)) {
				t.Errorf("%s: Section(%q) = %x, %v; want %x", file, name, got, err, want)
			}
		}
	}
}

func TestLookupAndReadAddr(t *testing.T) {
	b := testenv.ReadFile(t, "testdata/sum.so")
	e, f := parseELF(t, b), objfile.Inner(newFile(t, b, nil))
	syms, _ := e.Symbols()
	for _, s := range syms {
		want := s.Section != elf.SHN_UNDEF && elf.ST_TYPE(s.Info) != elf.STT_FILE
		if got, ok := f.Lookup(s.Name); s.Name != "" && (ok != want || ok && got != s.Value) {
			t.Errorf("Lookup(%q) = %#x, %t; want %#x, %t", s.Name, got, ok, s.Value, want)
		}
	}
	text := e.Section(".text")
	want, _ := text.Data()
	if got, err := f.ReadAddr(text.Addr, text.Size); err != nil || string(got) != string(want) {
		t.Errorf("ReadAddr(.text) = %x, %v; want %x", got, err, want)
	}
}

// The module loader puts .text.unlikely after .text, and .init.text elsewhere.
func TestModuleLayout(t *testing.T) {
	t.Parallel()
	dir := workDir(t)
	run(t, dir, "gcc -O2 -g -c module.c -o prog")
	e := parseELF(t, testenv.ReadFile(t, dir, "prog"))
	f := newFile(t, testenv.ReadFile(t, dir, "prog"), nil)
	text, cold := e.Section(".text"), e.Section(".text.unlikely")
	coldAddr := (text.Size + cold.Addralign - 1) / cold.Addralign * cold.Addralign
	for off, want := range map[uint64]string{0: "hot 3", coldAddr: "rare 5", coldAddr + cold.Size: ""} {
		addr, _ := f.Addr(off)
		got := name(f, addr)
		if lines, _ := f.Lines(addr); len(lines) > 0 {
			got = fmt.Sprint(got, " ", lines[0].Line)
		}
		if got != want {
			t.Errorf("offset %#x is %q, want %q", off, got, want)
		}
	}
}

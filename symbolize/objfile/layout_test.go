package objfile_test

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

func writeFiles(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
}

func TestCutStringTableGivesNoOtherName(t *testing.T) {
	whole := "\x00unsized\x00target\x00"
	entries := []elf.Sym64{{},
		{Name: 1, Info: elf.ST_INFO(elf.STB_LOCAL, elf.STT_FUNC), Shndx: 1, Value: textAddr},
		{Name: 9, Info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_FUNC), Shndx: 1, Value: textAddr + 16, Size: 16},
	}
	for size, want := range map[int]string{9: "", 12: "", len(whole): "target"} {
		f := newFile(t, buildELF(elf.EM_X86_64,
			section{name: ".symtab", typ: elf.SHT_SYMTAB, data: pack(entries), link: 3},
			section{name: ".strtab", typ: elf.SHT_STRTAB, data: []byte(whole[:size])}), nil)
		if before, got := name(f, textAddr+15), name(f, textAddr+20); before != "unsized" || got != want {
			t.Errorf("with %d bytes of names: got %q and %q, want unsized and %q", size, before, got, want)
		}
	}
}

func TestUnsizedSymbolYieldsToDWARF(t *testing.T) {
	dir := workDir(t)
	writeFiles(t, dir, map[string]string{"a.c": `asm(".text; .globl bare; bare: nop; ret");
		__attribute__((noinline)) static int hidden(int x) { return x * 3; }
		int main(int n, char **v) { return hidden(n); }`})
	run(t, dir, "gcc -O1 -g -fno-toplevel-reorder a.c -o full\n gcc -O1 -g -fno-toplevel-reorder a.c -Wl,-x -o prog")
	addr := function(t, parseELF(t, testenv.ReadFile(t, dir, "full")), "hidden").Value
	f := open(t, filepath.Join(dir, "prog"), objfile.Options{})
	if before, got := name(f, addr-1), name(f, addr+1); before != "bare" || got != "hidden" {
		t.Errorf("got %q and %q, want bare and hidden", before, got)
	}
}

func TestFunctionDescriptors(t *testing.T) {
	const opd = 0x8000
	entries := []elf.Sym64{{},
		{Name: 1, Shndx: 1, Value: textAddr},
		{Name: 6, Info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_FUNC), Shndx: 4, Value: opd, Size: 32},
	}
	for name, test := range map[string]struct {
		machine elf.Machine
		typ     elf.SectionType
		want    string
	}{
		"ppc64":           {elf.EM_PPC64, elf.SHT_PROGBITS, "fn"},
		"its debug file":  {elf.EM_PPC64, elf.SHT_NOBITS, ""},
		"another machine": {elf.EM_X86_64, elf.SHT_PROGBITS, "stub"},
	} {
		f := newFile(t, buildELF(test.machine,
			section{name: ".symtab", typ: elf.SHT_SYMTAB, data: pack(entries), link: 3},
			section{name: ".strtab", typ: elf.SHT_STRTAB, data: []byte("\x00stub\x00fn\x00")},
			section{name: ".opd", typ: test.typ, addr: opd, data: pack([]uint64{textAddr + 64, 0, 0})}), nil)
		var got string
		if s := f.Symbol(textAddr + 95); s != nil {
			got = s.Name
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestFoldedFunctionsKeepNameAndLineTogether(t *testing.T) {
	t.Parallel()
	const body = "(long *p) { *p += 7; }\n"
	define := func(name string) string { return "__attribute__((noinline)) void " + name + body }
	const main = "void first(long *p), the_second(long *p);\n"
	const lld = " --ld-path=ld.lld-19 -Wl,--icf=all"
	for _, build := range []string{"gcc -fuse-ld=gold -Wl,--icf=all", "clang-19" + lld, "g++ -fuse-ld=gold -Wl,--icf=all"} {
		for _, files := range [][2]string{
			{define("first") + define("the_second")}, {define("the_second") + define("first")},
			{define("first"), "\n" + define("the_second")}, {define("the_second"), "\n" + define("first")},
		} {
			dir := workDir(t)
			if strings.HasSuffix(build, lld) {
				run(t, dir, "ld.lld-19 --version")
			}
			writeFiles(t, dir, map[string]string{
				"a.c": main + files[0] + "int main(void) { long n = 0; first(&n); the_second(&n); return n; }", "b.c": main + files[1],
			})
			run(t, dir, build+" -O1 -g -ffunction-sections -fno-asynchronous-unwind-tables -fno-exceptions a.c b.c -o prog")
			addrs := map[uint64]bool{}
			for _, s := range functions(t, parseELF(t, testenv.ReadFile(t, dir, "prog"))) {
				if strings.Contains(s.Name, "first") || strings.Contains(s.Name, "the_second") {
					addrs[s.Value] = true
				}
			}
			if len(addrs) != 1 {
				t.Fatalf("%s did not fold the functions", build)
			}
			for addr := range addrs {
				lines, err := open(t, filepath.Join(dir, "prog"), objfile.Options{}).Lines(addr)
				if err != nil || len(lines) != 1 {
					t.Fatalf("%s: %v, %v", build, lines, err)
				}
				l := lines[0]
				if text := strings.Split(string(testenv.ReadFile(t, l.File)), "\n")[l.Line-1]; !strings.Contains(text, l.Func+"(long *p) {") {
					t.Errorf("%s: %s is said to be at %q", build, l.Func, text)
				}
			}
		}
	}
}

func TestAliasKeepsItsNameBesideLines(t *testing.T) {
	t.Parallel()
	dir := workDir(t)
	writeFiles(t, dir, map[string]string{"a.c": `int __impl(int x) { return x * 3; }
		int api(int) __attribute__((alias("__impl")));
		int main(int n, char **v) { return api(n); }`})
	for _, linker := range []string{"bfd", "gold"} {
		run(t, dir, "gcc -O1 -g a.c -o prog -fuse-ld="+linker)
		addr := function(t, parseELF(t, testenv.ReadFile(t, dir, "prog")), "api").Value
		lines, err := open(t, filepath.Join(dir, "prog"), objfile.Options{}).Lines(addr)
		if err != nil || len(lines) != 1 || lines[0].Func != "api" || lines[0].Line != 1 {
			t.Errorf("%s: got %v, %v; want api at line 1", linker, lines, err)
		}
	}
}

// Two links with one build ID stand for a tool that moves the code afterwards.
func TestDebugFileFollowsMovedCode(t *testing.T) {
	t.Parallel()
	dir := workDir(t)
	const source = "static int pad(int x) { return x %s; }\nstatic int work(int x) { return pad(x) * 3; }\nint api(int x) { return work(x); }"
	writeFiles(t, dir, map[string]string{"a.c": fmt.Sprintf(source, ""), "b.c": fmt.Sprintf(source, "* x * x + 9")})
	const link = "gcc -g -shared -Wl,--build-id=0x0123456789abcdef "
	run(t, dir, link+"a.c -o old\n objcopy --only-keep-debug old old.debug")
	for build, same := range map[string]bool{"a.c -Wl,-Ttext-segment=0x3000000": true, "a.c": true, "b.c": false} {
		run(t, dir, link+build+" -o full\n objcopy --strip-all --add-gnu-debuglink=old.debug full prog")
		want := function(t, parseELF(t, testenv.ReadFile(t, dir, "full")), "work")
		f := open(t, filepath.Join(dir, "prog"), objfile.Options{})
		sym := f.Symbol(want.Value + 1)
		lines, _ := f.Lines(want.Value + 1)
		switch {
		case !same && (sym != nil || lines != nil):
			t.Errorf("%s: got %v and %v from the debug file of other code", build, sym, lines)
		case same && (sym == nil || sym.Name != "work" || sym.Addr != want.Value || len(lines) != 1 || lines[0].Line != 2):
			t.Errorf("%s: got %v and %v, want work at %#x and line 2", build, sym, lines, want.Value)
		}
	}
}

func TestFileDefinedInLineProgram(t *testing.T) {
	const define, use = "\x00\x0b\x03b.lang\x00\x00\x00\x00", "\x04\x02"
	for program, want := range map[string]string{define + use: "b.lang", define: "a.c"} {
		b := buildDWARF(buildUnit(dieEnd), buildLines(14, program+line7))
		lines, err := newFile(t, b, nil).Lines(textAddr)
		if err != nil || len(lines) != 1 || lines[0].File != want || lines[0].Line != 7 {
			t.Errorf("got %v, %v; want %s:7", lines, err, want)
		}
	}
}

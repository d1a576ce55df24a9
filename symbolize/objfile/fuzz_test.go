package objfile_test

import (
	"bytes"
	"debug/elf"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// exercise uses every method on the first file, with the last as its
// companion, and checks what must hold for any input.
func exercise(t *testing.T, files ...[]byte) {
	b, companion := files[0], files[len(files)-1]
	defer limitAllocation(t, 64<<20+1000*uint64(len(slices.Concat(files...))))()
	f, err := objfile.NewFile(bytes.NewReader(b), &objfile.Options{
		Open: func(_ objfile.Companion, use func(io.ReaderAt) error) {
			if use(bytes.NewReader(companion)) != nil {
				_ = use(bytes.NewReader(b))
			}
		},
	})
	if err != nil {
		return
	}
	inner := objfile.Inner(f)
	named, _ := inner.Lookup("checksum")
	mapped, _ := f.Addr(0x400)
	for _, base := range []uint64{0, textAddr, named, mapped} {
		for addr := base; addr-base < 0x100; addr += 0x18 {
			if s := f.Symbol(addr); s != nil && (addr-s.Addr >= s.Size || s != f.Symbol(addr)) {
				t.Errorf("Symbol(%#x) = %+v, which does not cover it or is not stable", addr, s)
			}
			lines, _ := f.Lines(addr)
			for _, l := range lines {
				if l.Line < 0 || l.Column < 0 || l.StartLine < 0 || len(lines) > 1025 {
					t.Fatalf("Lines(%#x) has %d entries, among them %+v", addr, len(lines), l)
				}
			}
			inner.GoFrame(addr)
		}
		_, _ = inner.ReadAddr(base, 1<<40)
	}
	_, _ = inner.Section(".eh_frame")
}

// elfSeeds returns small files of many kinds, each with its companion.
func elfSeeds(t testing.TB) (seeds [][][]byte) {
	dir := workDir(t)
	run(t, dir, `gcc -Os -g -c sum.c -o module
		gcc -Os -g -gsplit-dwarf -c sum.c -o split4 -gdwarf-4
		clang-19 -Os -g -gsplit-dwarf -c sum.c -o split5.o
		llvm-dwp-19 split5.dwo -o split5.dwp
		clang-19 -Os -fPIC -shared -nostdlib -fuse-ld=lld-19 sum.c -o plt
		clang-19 -Os -fPIC -shared -nostdlib -fuse-ld=lld-19 --target=aarch64-linux-gnu sum.c -o arm64
		llvm-objcopy-19 --strip-sections plt bare
		objcopy --compress-debug-sections=zlib module zlib
		objcopy --compress-debug-sections=zstd module zstd
		xz -k plt
		objcopy --strip-all --add-section .gnu_debugdata=plt.xz plt mini
		gcc -Os -g -fPIC -shared -nostdlib -Wl,-z,noseparate-code,-z,norelro sum.c -o dwz
		cp dwz twin
		dwz -m common dwz twin`)
	for _, name := range []string{"module", "plt", "arm64", "bare", "zlib", "zstd", "mini"} {
		seeds = append(seeds, [][]byte{testenv.ReadFile(t, dir, name)})
	}
	for _, names := range [][2]string{{"split4", "split4.dwo"}, {"split5.o", "split5.dwp"}, {"dwz", "common"}} {
		seeds = append(seeds, [][]byte{testenv.ReadFile(t, dir, names[0]), testenv.ReadFile(t, dir, names[1])})
	}
	return append(seeds, [][]byte{buildGo(goTable(0))},
		[][]byte{buildSymbols(elf.EM_AARCH64, elf.SHT_SYMTAB, sym{"_ZN1a1bEv", textAddr, 8, elf.STB_GLOBAL, elf.STT_FUNC})})
}

func TestRandomDamage(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	seeds := elfSeeds(t)
	for i := range *samples {
		files := slices.Clone(seeds[i%len(seeds)])
		victim := rng.IntN(len(files))
		b := bytes.Clone(files[victim])
		for range 1 + rng.IntN(16) {
			field := b[rng.IntN(len(b)):]
			copy(field, bytes.Repeat([]byte{[]byte{0, 0xff, field[0] + 1, byte(rng.Uint32())}[rng.IntN(4)]}, 1<<rng.IntN(4)))
		}
		files[victim] = b
		exercise(t, files...)
	}
}

func FuzzELF(f *testing.F) {
	testenv.FuzzEdits(f, elfSeeds(f), func(t *testing.T, files [][]byte) { exercise(t, files...) })
}

func FuzzDWARF(f *testing.F) {
	var seeds [][][]byte
	dir := workDir(f)
	for _, cc := range []string{"gcc -gdwarf-3", "gcc -gdwarf-5", "clang-19 -ffunction-sections"} {
		run(f, dir, cc+" -Os -g -fPIC -shared -nostdlib -Wl,--defsym,give_up=checksum,-Bsymbolic sum.c -o prog")
		e := parseELF(f, testenv.ReadFile(f, dir, "prog"))
		get := func(name string) (b []byte) {
			if s := e.Section(".debug_" + name); s != nil {
				b, _ = s.Data()
			}
			return b
		}
		seeds = append(seeds, [][]byte{get("info"), get("abbrev"), get("line"), append(get("ranges"), get("rnglists")...), get("aranges"), get("addr"), get("str_offsets")})
	}
	strings := bytes.Repeat([]byte("_Z1fv\x00/src\x00"), 100)
	testenv.FuzzEdits(f, seeds, func(t *testing.T, s [][]byte) {
		info, abbrev, line, ranges, aranges, addr, strOffsets := s[0], s[1], s[2], s[3], s[4], s[5], s[6]
		exercise(t, buildELF(elf.EM_X86_64,
			section{name: ".debug_info", data: info}, section{name: ".debug_abbrev", data: abbrev},
			section{name: ".debug_line", data: line}, section{name: ".debug_aranges", data: aranges},
			section{name: ".debug_ranges", data: ranges}, section{name: ".debug_rnglists", data: ranges},
			section{name: ".debug_addr", data: addr}, section{name: ".debug_str_offsets", data: strOffsets},
			section{name: ".debug_str", data: strings}, section{name: ".debug_line_str", data: strings}))
	})
}

func FuzzPclntab(f *testing.F) {
	table, module := goTable(0)
	testenv.FuzzEdits(f, [][][]byte{{table, module}}, func(t *testing.T, s [][]byte) { exercise(t, buildGo(s[0], s[1])) })
}

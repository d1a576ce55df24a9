package disasm

import (
	"debug/elf"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/testenv"
)

var (
	x86Memory = regexp.MustCompile(`(%[fg]s:)?(-?0x[0-9a-f]+)?\([^)]*%[re][^)]*\)|%[fg]s:0x[0-9a-f]+`)
	// objdump spells out a scale of 1, a displacement of 0 and the implied segments.
	x86Implied = strings.NewReplacer(",1)", ")", "%ds:", "", "%es:", "")
	branch     = regexp.MustCompile(`^(\S+ )?(j|call|loop|xbegin|b|bl|b\.|cb|tb)\S*\s(.*\s)?([0-9a-f]+) <`)
)

// The decoder walks each executable section on its own. It must stop where
// objdump does, and agree on branch targets and x86 memory operands.
func TestLibcAgreesWithObjdump(t *testing.T) {
	testenv.LinuxAMD64(t)
	for _, tt := range []struct{ objdump, path string }{
		{"objdump", "/lib/x86_64-linux-gnu/libc.so.6"},
		{"objdump", "/lib/x86_64-linux-gnu/libmvec.so.1"}, // AVX-512
		{"aarch64-linux-gnu-objdump", "/usr/aarch64-linux-gnu/lib/libc.so.6"},
	} {
		t.Run(tt.path, func(t *testing.T) {
			t.Parallel()
			objdump := testenv.Tool(t, tt.objdump)
			f, err := elf.Open(tt.path)
			if err != nil {
				testenv.Missing(t, "%v", err)
			}
			defer f.Close()
			total, unknown := 0, 0
			for _, s := range f.Sections {
				if s.Flags&elf.SHF_EXECINSTR == 0 {
					continue
				}
				code, err := s.Data()
				if err != nil {
					t.Fatal(err)
				}
				addr := s.Addr
				for line := range strings.Lines(testenv.Run(t, "", objdump, "-dwz", "--no-show-raw-insn", "-j", s.Name, tt.path)) {
					at, want, ok := strings.Cut(strings.TrimSpace(line), ":\t")
					if !ok {
						continue
					}
					if at != strconv.FormatUint(addr, 16) {
						t.Fatalf("an instruction starts at %x; objdump has %s", addr, line)
					}
					in := For(f.Machine)(code[addr-s.Addr:], addr)
					if got, want := facts(in, want); got != want {
						t.Fatalf("%s has %q; objdump has %q in %s", in.Text, got, want, line)
					}
					if total++; in.Text == "" {
						unknown++
					}
					addr += uint64(in.Len)
				}
				if addr != s.Addr+s.Size {
					t.Errorf("%s ends at %#x, want %#x", s.Name, addr, s.Addr+s.Size)
				}
			}
			t.Logf("%d instructions, %d of them unknown", total, unknown)
			if total < 10000 || unknown > total/100 {
				t.Fail()
			}
		})
	}
}

// facts returns the target or memory operand of in, and that in objdump's text.
func facts(in Inst, objdump string) (got, want string) {
	if in.Branch {
		got = fmt.Sprintf("%x", in.Target)
	}
	if strings.Contains(objdump, "<") && !strings.Contains(objdump, "(%rip)") {
		if m := branch.FindStringSubmatch(objdump); m != nil {
			return got, m[4]
		}
	}
	if in.Text == "" || in.Branch || !strings.Contains(objdump, "(%") && !strings.Contains(objdump, "s:") {
		return got, ""
	}
	operand := func(s string) string {
		return strings.Replace(x86Memory.FindString(x86Implied.Replace(s)), "0x0(", "(", 1)
	}
	return operand(in.Text), operand(objdump)
}

// The lengths are those that llvm-mc gives.
func TestX86Lengths(t *testing.T) {
	for _, code := range []string{
		"48b81122334455667788",   // movabs $imm64, %rax
		"66b81122",               // mov $imm16, %ax
		"a01122334455667788",     // movabs addr, %al
		"67a011223344",           // mov addr32, %al
		"c8100001",               // enter
		"f6c011",                 // test $imm8, %al
		"f6d0",                   // not %al
		"66f7001122",             // testw $imm16, (%rax)
		"0f20c0",                 // mov %cr0, %rax
		"0f0fc19e",               // pfadd
		"660f78c00102",           // extrq
		"660f38f6c1",             // adcx
		"f3480f1ec8",             // rdsspq
		"c5f877",                 // vzeroupper
		"c4e3fbf0c305",           // rorx
		"8fe878c2c105",           // vprotd
		"8fea7810c011223344",     // bextr $imm32
		"8f00",                   // pop (%rax)
		"62f57c4858c1",           // vaddph
		"c4e27b4b0418",           // tileloadd
		"d55801c8",               // add %r17, %r16
		"d518b81122334455667788", // movabs $imm64, %r16
		"62f4fc1881c111223344",   // add $imm32, %rcx, %rax
	} {
		b, err := hex.DecodeString(code)
		if err != nil {
			t.Fatal(err)
		}
		if in := decodeX86(append(b, 0x90, 0x90, 0x90, 0x90), 0x1000); in.Len != len(b) {
			t.Errorf("%s has length %d", code, in.Len)
		}
		if in := decodeX86(b[:len(b)-1], 0x1000); in != (Inst{Len: 1}) {
			t.Errorf("%s, cut, gives %+v", code, in)
		}
	}
}

func TestText(t *testing.T) {
	for _, tt := range []struct {
		machine    elf.Machine
		code, want string
	}{
		{elf.EM_X86_64, "f30f1efa", "endbr64"},
		{elf.EM_X86_64, "e8fb0f0000", "callq 0x2004"},
		{elf.EM_X86_64, "64488b042500000000", "mov %fs:0x0,%rax"},
		{elf.EM_X86_64, "c5fc2815f0ffffff", "vmovaps -0x10(%rip),%ymm2"},
		{elf.EM_X86_64, "c5656202", "vpunpckldq (%rdx),%ymm3,%ymm8"},
		{elf.EM_X86_64, "0f01ee", ""},
		{elf.EM_AARCH64, "3f2303d5", "paciasp"},
		{elf.EM_AARCH64, "ffffff97", "bl 0x1000"},
		{elf.EM_AARCH64, "000000b0", "adrp x0, 0x2000"},
		{elf.EM_AARCH64, "e0e31825", ""},
	} {
		b, err := hex.DecodeString(tt.code)
		if err != nil {
			t.Fatal(err)
		}
		if in := For(tt.machine)(b, 0x1004); in.Text != tt.want || in.Len != len(b) {
			t.Errorf("%s gives %+v, want %q", tt.code, in, tt.want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte("\x62\xf1\x7c\x48\x10\x84\x24\x00\x01\x00\x00"))
	f.Add([]byte(strings.Repeat("\x66", 14) + "\x62"))
	f.Fuzz(func(t *testing.T, code []byte) {
		for _, decode := range []Decoder{decodeX86, decodeARM64} {
			for rest := code; len(rest) > 0; {
				in := decode(rest, 0x1000)
				if in.Len < 1 || in.Len > min(len(rest), maxX86Len) {
					t.Fatalf("%x has length %d", rest, in.Len)
				}
				rest = rest[in.Len:]
			}
		}
	})
}

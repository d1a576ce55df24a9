package unwind

import (
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"
	"sync"
	"testing"
)

// The constructed process has code from textStart to textEnd and a stack at stackBase.
const (
	textStart = 0x1000
	textEnd   = 0x9000
	stackBase = 0x7f0000
)

func unhex(s string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(s, " ", ""))
	if err != nil {
		panic(err)
	}
	return b
}

func words(values ...uint64) []byte {
	b, _ := binary.Append(nil, binary.LittleEndian, values)
	return b
}

// frames returns an x86-64 section in which the nth program describes 0x100
// bytes at textStart + 0x100*n. Each starts with CFA = rsp+8, rip at CFA-8.
func frames(programs ...string) section {
	data := unhex("0e000000 00000000 01 00 01 78 10 0c0708 9001")
	for i, p := range programs {
		body := append(words(textStart+0x100*uint64(i), 0x100), unhex(p)...)
		data = binary.LittleEndian.AppendUint32(data, uint32(len(body)+4))
		data = binary.LittleEndian.AppendUint32(data, uint32(len(data)))
		data = append(data, body...)
	}
	return section{data: data}
}

func text(t *Table) Space { return regions{{start: textStart, end: textEnd, table: t}} }

func amd64Regs(pc, fp uint64) *Regs {
	regs := AMD64.Regs(7<<6, []uint64{fp, stackBase, pc})
	return &regs
}

func pcs(frames []Frame) (s []uint64) {
	for _, f := range frames {
		s = append(s, f.PC)
	}
	return s
}

func TestEnds(t *testing.T) {
	const leaf, top, bare = 0x1010, 0x1110, 0x5000
	for _, tt := range []struct {
		name    string
		program string // of the leaf
		fp      uint64
		stack   []uint64
		callers []uint64
		end     End
	}{
		{"outermost", "", 0, []uint64{top}, []uint64{top}, Complete},
		{"zero return address", "", 0, []uint64{0}, nil, Complete},
		{"call ends its function", "", 0, []uint64{0x1100, top}, []uint64{0x1100, top}, Complete},
		{"row after the address", "51 0e10", 0, []uint64{top}, []uint64{top}, Complete},
		{"row at the address", "50 0e10", 0, []uint64{1, top}, []uint64{top}, Complete},
		{"remembered state", "0e10 0a 41 0e08 41 0b", 0, []uint64{1, top}, []uint64{top}, Complete},
		{"popped frame pointer", "8602", stackBase + 8, []uint64{bare, 0, top}, []uint64{bare, top}, Complete},
		{"end of the records", "", stackBase + 8, []uint64{bare, 0, bare}, []uint64{bare, bare}, Complete},
		{"no stack", "", 0, nil, nil, ShortDump},
		{"frame past the dump", "0e8010", 0, []uint64{top}, nil, ShortDump},
		{"record past the dump", "", stackBase + 800, []uint64{bare}, []uint64{bare}, ShortDump},
		{"no frame pointer", "", 0, []uint64{bare}, []uint64{bare}, NoTable},
		{"wild frame pointer", "", 1 << 40, []uint64{bare}, []uint64{bare}, NoTable},
		{"record leads to data", "", stackBase + 8, []uint64{bare, 0, stackBase}, []uint64{bare}, NoTable},
		{"record loops", "", stackBase + 8, []uint64{bare, stackBase + 8, bare}, []uint64{bare, bare}, NoTable},
		{"register not sampled", "0d03", 0, []uint64{top}, nil, NoTable},
		{"return to data", "", 0, []uint64{stackBase}, nil, BadTable},
		{"unknown instruction", "3f", 0, []uint64{top}, nil, BadTable},
		{"cut instruction", "0e80", 0, []uint64{top}, nil, BadTable},
		{"no state to restore", "0b", 0, []uint64{top}, nil, BadTable},
		{"too many states", strings.Repeat("0a", 65), 0, []uint64{top}, nil, BadTable},
		{"own caller", "0810", 0, []uint64{top}, nil, BadTable},
		{"no progress", "0e00 9000", 0, []uint64{leaf}, nil, BadTable},
		{"stack shrinks", "1301 11107f", 0, []uint64{top}, nil, BadTable},
		{"expression loops", "0f03 2ffdff", 0, []uint64{top}, nil, BadTable},
	} {
		space := text(&Table{ehFrame: frames(tt.program, "0710")})
		got, end := New(AMD64).Unwind(nil, space, amd64Regs(leaf, tt.fp), words(tt.stack...))
		if want := append([]uint64{leaf}, tt.callers...); !slices.Equal(pcs(got), want) || end != tt.end {
			t.Errorf("%s: got %v (%v), want %#x (%v)", tt.name, got, end, want, tt.end)
		}
	}
}

// A frame pointer that points at stale data must not make a frame.
func TestGuessMustFollowCall(t *testing.T) {
	for code, isCall := range map[string]bool{
		"e8 11223344":       true,  // call rel32
		"ff d0":             true,  // call *%rax
		"41 ff 55 08":       true,  // call *8(%r13)
		"ff 14 24":          true,  // call *(%rsp)
		"ff 15 11223344":    true,  // call *disp(%rip)
		"ff 14 c5 11223344": true,  // call *disp(,%rax,8)
		"ff 94 24 11223344": true,  // call *disp(%rsp)
		"e9 11223344":       false, // jmp rel32
		"ff e0":             false, // jmp *%rax
		"ff d0 90":          false,
		"c3":                false,
	} {
		const ret = 0x2000
		image := make([]byte, textEnd+16)
		copy(image[ret-len(unhex(code)):], unhex(code))
		table := &Table{code: func(buf []byte, addr uint64) bool { return copy(buf, image[addr:]) > 0 }}
		got, _ := New(AMD64).Unwind(nil, text(table), amd64Regs(0x1800, stackBase), words(0, ret))
		if (len(got) == 2) != isCall {
			t.Errorf("after %s: got %v", code, got)
		}
	}
}

func TestInsideClone(t *testing.T) {
	table := JITTable(textStart, unhex("0f05 4885c0 7c00"), nil)
	got, _ := New(AMD64).Unwind(nil, text(table), amd64Regs(textStart+2, 0), words(0x5000))
	if want := []uint64{textStart + 2, 0x5000}; !slices.Equal(pcs(got), want) {
		t.Errorf("got %v, want %#x", got, want)
	}
}

func TestSignalOnAnotherStack(t *testing.T) {
	const trampoline, interrupted = 0x3000, 0x1000
	image := make([]byte, textEnd+16)
	copy(image[trampoline:], unhex("48c7c00f000000 0f05"))
	table := &Table{ehFrame: frames(""), code: func(buf []byte, addr uint64) bool { return copy(buf, image[addr:]) > 0 }}
	stack := make([]uint64, 23)
	stack[0], stack[21], stack[22] = trampoline, stackBase+1<<19, interrupted // then rsp and rip of the ucontext
	got, end := New(AMD64).Unwind(nil, text(table), amd64Regs(0x1010, 0), words(stack...))
	if want := []Frame{{PC: 0x1010}, {PC: trampoline}, {PC: interrupted}}; !slices.Equal(got, want) || end != OtherStack {
		t.Errorf("got %v (%v), want %v (%v)", got, end, want, OtherStack)
	}
	got, _ = New(AMD64).Unwind(nil, text(table), amd64Regs(trampoline+9, 0), words(stack[1:]...))
	if want := []Frame{{PC: trampoline + 9}, {PC: interrupted}}; !slices.Equal(got, want) {
		t.Errorf("inside the system call: got %v, want %v", got, want)
	}
}

func TestExpressions(t *testing.T) {
	const bad = 0xbad
	minus := func(v uint64) uint64 { return -v }
	for expr, want := range map[string]uint64{
		"08ff": 255, "09ff": minus(1), "0a0080": 0x8000, "0b0080": minus(0x8000), "0dfeffffff": minus(2),
		"0e0100000000000080": 1<<63 + 1, "10e58e26": 624485, "11c0bb78": minus(123456),
		"7778": stackBase - 8, "920708": stackBase + 8, "7700 06": 0x1122334455667788, "7701 9402": 0x6677,
		"35 12 1e": 25, "35 36 13": 5, "35 36 14": 5, "35 36 37 1502": 5, "35 36 16 1c": 1,
		"31 32 33 17": 2, "31 32 33 17 13": 1, "31 32 33 17 13 13": 3,
		"35 1f 19": 5, "30 20": minus(1), "35 2303": 8, "3c 3a 1a": 8, "3c 3a 21": 14, "3c 3a 27": 6,
		"37 1f 32 1b": minus(3), "37 34 1d": 3, "33 32 24": 12, "3c 32 25": 3, "38 1f 32 26": minus(2),
		"31 31 29": 1, "31 31 2e": 0, "31 1f 31 2d": 1, "31 1f 31 2a": 0, "32 31 2b": 1, "32 31 2c": 0,
		"35 31 280100 36 96": 5, "35 30 280100 36": 6, "35 2f0100 36": 5,
		"": bad, "22": bad, "31 30 1b": bad, "31 30 1d": bad, "31 2f1000": bad, "30 06": bad, "7300": bad, "31 31 e0": bad,
		strings.Repeat("31", 33): bad,
	} {
		w := walk{arch: AMD64, regs: *amd64Regs(0, 0), dump: dump{stackBase, words(0x1122334455667788)}}
		got, ok := w.eval(unhex(expr), nil)
		if !ok {
			got = bad
		}
		if got != want {
			t.Errorf("%q gives %#x, want %#x", expr, got, want)
		}
	}
}

// cpythonUnwinding is what CPython 3.15 writes for a trampoline of 8 bytes:
// push %rbp; mov %rsp, %rbp; call *%rcx; pop %rbp; ret.
const cpythonUnwinding = "14000000 00000000 017a5200 01781001 1b0c0708 90010000" +
	"1c000000 1c000000 d8ffffff 08000000 00410e10 8602430d 06430c07 08000000"

// A function with a frame pointer unwinds alike by its table and by its code.
func TestJITTable(t *testing.T) {
	const addr = 0x2000
	for _, table := range []*Table{
		JITTable(addr, make([]byte, 8), unhex(cpythonUnwinding)),
		JITTable(addr, make([]byte, 8), unhex(strings.Replace(cpythonUnwinding, "d8ffffff", "d0ffffff", 1))),
		JITTable(addr, unhex("55 4889e5 ffd1 5d c3"), nil),
	} {
		for off, want := range map[uint64]uint64{0: 0x5000, 1: 0x5001, 4: 0x5003, 6: 0x5003, 7: 0x5000} {
			got, _ := New(AMD64).Unwind(nil, text(table), amd64Regs(addr+off, stackBase+16), words(0x5000, 0x5001, 0, 0x5003))
			if len(got) < 2 || got[1].PC != want {
				t.Errorf("at offset %d: got %v, want the caller %#x", off, got, want)
			}
		}
	}
}

// deepStack returns a process that is 100 calls deep in 10 functions.
func deepStack() (Space, *Regs, []byte) {
	programs := append(slices.Repeat([]string{"0e20 8602 8303 8c04"}, 10), "0710")
	var stack []uint64
	for i := range uint64(98) {
		stack = append(stack, 1, 2, 3, 0x1010+i%10*0x100)
	}
	return text(&Table{ehFrame: frames(programs...)}), amd64Regs(0x1010, 0), words(append(stack, 1, 2, 3, 0x1a10)...)
}

func TestKnownAddressesDoNotAllocate(t *testing.T) {
	space, regs, stack := deepStack()
	u := New(AMD64)
	frames, _ := u.Unwind(nil, space, regs, stack)
	if n := testing.AllocsPerRun(10, func() { u.Unwind(frames[:0], space, regs, stack) }); n != 0 {
		t.Errorf("%v allocations for a stack", n)
	}
}

func TestSharedTable(t *testing.T) {
	space, regs, stack := deepStack()
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			if got, end := New(AMD64).Unwind(nil, space, regs, stack); len(got) != 100 || end != Complete {
				t.Errorf("got %d frames (%v), want 100", len(got), end)
			}
		})
	}
	wg.Wait()
}

func BenchmarkUnwind100Frames(b *testing.B) {
	space, regs, stack := deepStack()
	u := New(AMD64)
	var frames []Frame
	for b.Loop() {
		frames, _ = u.Unwind(frames[:0], space, regs, stack)
	}
}

// FuzzCFI takes one input for every kind of table, and for the code.
func FuzzCFI(f *testing.F) {
	stack := words(0x1110, stackBase+32, 0x1020, 0x1210, stackBase+48, 0x1010, 0, 0x1110)
	f.Add(frames("0e10 8602 0a 41 0b", "0f03 770806 1006027600", "0710").data, []byte{}, stack, uint16(0x10), false)
	f.Add(frames("2d 090310 160602 7708 2e08").data, unhex("0103033b 00000000 01000000 00100000 12000000"), stack, uint16(0x10), true)
	f.Add(unhex(cpythonUnwinding), []byte{}, stack, uint16(4), false)
	f.Add(unhex("0c000000 ffffffff 04000800 04781e00 17000000 00000000 0010000000000000 0001000000000000 0c1f00"), []byte{}, stack, uint16(4), true)
	f.Fuzz(func(t *testing.T, frames, hdr, stack []byte, off uint16, arm bool) {
		arch, regs := AMD64, amd64Regs(textStart+uint64(off), stackBase+8)
		if arm {
			arch = ARM64
			*regs = ARM64.Regs(0xf<<29, []uint64{stackBase + 8, 0x1110, stackBase, textStart + uint64(off)})
		}
		code := func(buf []byte, addr uint64) bool {
			return addr-textStart < uint64(len(hdr)) && copy(buf, hdr[addr-textStart:]) == len(buf)
		}
		for _, table := range []*Table{
			{ehFrame: section{data: frames}, ehFrameHdr: section{data: hdr}},
			{debugFrame: func() []byte { return frames }, plt: []section{{textStart, hdr}}, code: code},
			JITTable(textStart, hdr, frames),
		} {
			u, space := New(arch), text(table)
			got, end := u.Unwind(nil, space, regs, stack)
			if len(got) == 0 || len(got) > maxFrames {
				t.Fatalf("%d frames", len(got))
			}
			for _, f := range got[1:] {
				if f.PC < textStart || f.PC > textEnd {
					t.Fatalf("frame %v is outside the code", f)
				}
			}
			if again, end2 := u.Unwind(nil, space, regs, stack); !slices.Equal(got, again) || end != end2 {
				t.Fatalf("got %v (%v), then %v (%v) from the cache", got, end, again, end2)
			}
		}
	})
}

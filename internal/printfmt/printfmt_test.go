package printfmt_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/printfmt"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata/tracepoint"
)

var fields = []string{
	"int i;8;4;1", "unsigned int u;12;4;0", "long l;16;8;1", "void * p;24;8;0", "s8 c;32;1;1", "u8 b[19];33;19;0",
	"char s[4];52;4;0", "__data_loc char[] d;56;4;0", "__rel_loc u16[] r;60;4;0",
}

const (
	// declared is the fields' values in C.
	declared = `struct { int i; unsigned u; long l; void *p; signed char c; unsigned char b[19]; char s[4]; }
		rec = {-5, 0x80000006, -7000000000, (void *)0x1234, -3, {2, 0, 0, 80, 10, 0, 0, 1}, "ab"}, *REC = &rec;`
	listed = "i=-5 u=2147483654 l=-7000000000 p=0x1234 c=-3 b=[2,0,0,80,10,0,0,1,0,0,0,0,0,0,0,0,0,0,0] s=ab d=x r=[1,2,3,4]"
)

var raw, _ = binary.Append(make([]byte, 8), binary.LittleEndian, struct {
	I    int32
	U    uint32
	L, P int64
	C    int8
	B    [19]byte
	S    [4]byte
	D, R uint32
	Rest [12]byte
}{-5, 0x80000006, -7000000000, 0x1234, -3, [19]byte{2, 0, 0, 80, 10, 0, 0, 1}, [4]byte{'a', 'b', 0, 'c'}, 4<<16 | 64, 8<<16 | 4, [12]byte{'x', 0, 'y', 0, 1, 0, 2, 0, 3, 0, 4, 0}})

func compile(t *testing.T, long int, printFmt string) *printfmt.Program {
	t.Helper()
	formats, err := tracepoint.Parse(fixture.TracingData(binary.LittleEndian, long, `0x1234 : "constant"`, fixture.TracepointFormat("e", 1, printFmt, fields...)))
	if err != nil {
		t.Skip(err) // only for a fuzzed one
	}
	return printfmt.Compile(formats[0])
}

func names(addr uint64) (string, uint64) {
	if addr == 0x1234 {
		return "func", 0x34
	}
	return "", 0
}

// plainC holds what needs nothing of the kernel, so that a compiler can judge it.
var plainC = []string{
	`"%d %u %x %X %o %i", REC->i, REC->i, REC->i, REC->u, REC->u, REC->u`,
	`"%ld %lu %llx %zu %hd %hhu %hhd", REC->l, REC->l, REC->l, REC->l, REC->u, REC->i, REC->c`,
	`"[%5d|%-5d|%05d|%+d|% d|%.3d|%8.3x|%-08d]", REC->i, REC->i, REC->i, 4, 4, REC->i, 10, 3`,
	`"[%#x|%#x|%#o|%#010x|%#X|%*d|%*d|%0*d]", 0, 255, 8, 255, 255, 4, 1, -4, 1, 4, 1`,
	`"[%s|%5s|%-5s|%.1s|%.*s|%.*s|%c|%3c] 100%%", REC->s, REC->s, REC->s, REC->s, 1, "xyz", -1, "xyz", 'q', REC->s[1]`,
	`"%p %p %s " "joined \"\\\x41\101", REC->p, (void *)0, REC->s + 1`,
	`"%d %d %d %d", REC->i < 0, REC->i < 0U, REC->u > 0, REC->l < REC->u`,
	`"%d %d %d %d %u", REC->i / 2, REC->i % 2, REC->i >> 1, REC->c >> 1, REC->u >> 1`,
	`"%ld %lu %lu %ld", (long)REC->i, (unsigned long)REC->u, (unsigned long)(REC->u << 1), REC->l * 2 - 1`,
	`"%d %d %d %d", 1 + 2 * 3 - 4 - 1, 1 << 2 + 1, 6 & 3 | 8 ^ 1, 1 < 2 == 1`,
	`"%d %d %d %d", !REC->i, ~REC->c, -REC->c, REC->i && 0 || REC->u`,
	`"%d %d %d %d", (unsigned char)REC->i, (short)65535, (uint8_t)-1, (_Bool)REC->u`,
	`"%d %d %d %d", -1 < 0xffffffff, -1 < 4294967295, -1L < 1U, 010 == 8`,
	`"%s %s %ld", REC->i > 0 ? "a" : REC->i < -9 ? "b" : "c", REC->u ? REC->s : "", REC->u ? (long)REC->i : 1U`,
	`"%zu %zu %d %d", sizeof(long), sizeof(REC->b), (REC)->b[3], (REC->u) & (1 << 1)`,
}

func TestAgreesWithC(t *testing.T) {
	testenv.LinuxAMD64(t)
	dir := t.TempDir()
	source := "#include <stdint.h>\n#include <stdio.h>\nint main(void) {" + declared
	for _, args := range plainC {
		source += "printf(" + args + "); puts(\"\");\n"
	}
	if err := os.WriteFile(filepath.Join(dir, "a.c"), []byte(source+"}"), 0o666); err != nil {
		t.Fatal(err)
	}
	testenv.Run(t, dir, testenv.Tool(t, "gcc", "clang"), "-w", "a.c")
	want := strings.Split(testenv.Run(t, dir, "./a.out"), "\n")
	for i, args := range plainC {
		p := compile(t, 8, args)
		if got := string(p.Append(nil, raw, names)); got != want[i] {
			t.Errorf("%s (%v):\n got %s\nwant %s", args, p.Err(), got, want[i])
		}
	}
}

var helpers = map[string]string{
	`"%s %u %u", __get_str(d), __get_dynamic_array_len(d), __get_rel_dynamic_array_len(r)`:            "x 4 8",
	`"%s", __print_flags(REC->u, "|", { 6, "BOTH" }, { 2, "TWO" }, { 1, "ONE" }, { 0, NULL })`:        "BOTH|0x80000000",
	`"%s", __print_flags(REC->u & 7, ",", { (gfp_t)2, "A" }, { (1 << BIT), "WRONG" }, { 4UL, "B" })`:  "A,B",
	`"[%s]", __print_flags(0, "|", { KERNEL_ONLY, "WRONG" })`:                                         "[]",
	`"%s %s", __print_symbolic(REC->i, { -5, "EIO" }, { -5, "LATER" }), __print_symbolic(REC->i, {})`: "EIO 0xfffffffb",
	`"%s", __print_symbolic(0, { KERNEL_ONLY, "WRONG" })`:                                             "0x0",
	`"%s %s", __print_hex(__get_dynamic_array(d), 3), __print_hex_str(REC->b, 4)`:                     "78 00 79 02000050",
	`"%s;%s", __print_array(__get_rel_dynamic_array(r), 2, sizeof(u16)), __print_dynamic_array(d, 1)`: "1 2;120 0 121 0",
	`"%s", __get_rel_cpumask(r)`:                                                "00040003,00020001",
	`"%ps %pS %pf %pS", REC->p, (void *)REC->p, REC->p, REC->p + 1`:             "func func+0x34 func 0x1235",
	`"%s %s", REC->p, REC->p + 1`:                                               "constant 1235",
	`"%pI4 %pM %pISpc %*phC", REC->b, REC->b, REC->b, 2, REC->b`:                "2.0.0.80 02:00:00:50:0a:00 10.0.0.1:80 02:00",
	`"%pI6c %pI6", REC->b, &REC->b`:                                             "200:50:a00:1:: 0200:0050:0a00:0001:0000:0000:0000:0000",
	`"%pU", REC->b`:                                                             "02000050-0a00-0001-0000-000000000000",
	`"%p", ((struct page *)vmemmap_base) + (REC->u)`:                            "0x80000006",
	`"%d", REC->ent.pid, jiffies_to_msecs(REC->u) + an_argument_without_a_verb`: "0",
}

func TestHelpers(t *testing.T) {
	for args, want := range helpers {
		p := compile(t, 8, args)
		if got := string(p.Append(nil, raw, names)); got != want {
			t.Errorf("%s (%v):\n got %s\nwant %s", args, p.Err(), got, want)
		}
		buf := make([]byte, 0, 256)
		if n := testing.AllocsPerRun(10, func() { p.Append(buf, raw, names) }); n != 0 {
			t.Errorf("%s: %v allocations", args, n)
		}
	}
}

func TestLongsOf32Bits(t *testing.T) {
	p := compile(t, 4, `"%lx %llx %d %zu", REC->i, (long long)REC->i, REC->u == 0x80000006L, sizeof(void *)`)
	if got, want := string(p.Append(nil, raw, names)), "fffffffb fffffffffffffffb 1 4"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAddresses(t *testing.T) {
	got := compile(t, 8, `"%p %ps %d %pS", 1, REC->p, 2, REC->p + 1`).Addresses(nil, raw)
	if want := []uint64{0x1234, 0x1235}; !slices.Equal(got, want) {
		t.Errorf("got %#x, want %#x", got, want)
	}
}

func TestListsFieldsWhereItCannotEvaluate(t *testing.T) {
	for args, why := range map[string]string{
		``:                                   "empty",
		`REC->i`:                             "does not start with a string",
		`"%d %d", 1`:                         "no argument",
		`"%d", REC->none`:                    `no field "none"`,
		`"%d", jiffies_to_msecs(REC->u)`:     "jiffies_to_msecs",
		`"%s", REC->i == KERNEL ? "a" : "b"`: "KERNEL",
		`"%d", (KERNEL) - 1`:                 "KERNEL",
		`"%pd", REC->p`:                      "%pd",
		`"%f", 1`:                            "%f",
		`"%d", (1`:                           `in place of ")"`,
		`"%d", ` + strings.Repeat("(", 9999): "levels deep",
		`"%d", ` + strings.Repeat("-", 9999): "levels deep",
		`"%d", ` + strings.Repeat("{", 9999): "levels deep",
		`"%d", ` + strings.Repeat("REC->i+", 9999) + "1": "levels deep",
		strings.Repeat(`""`, 200_000):                    "the limit is",
		// These fail only for the sample.
		`"%d", 1 / (REC->i + 5)`:         "",
		`"%d", REC->b[19]`:               "",
		`"%s", __print_hex(REC->s, 5)`:   "",
		`"%pI6", __get_dynamic_array(d)`: "",
	} {
		p := compile(t, 8, args)
		if got := string(p.Append(nil, raw, names)); got != listed {
			t.Errorf("%.50s gave %s", args, got)
		}
		if err := p.Err(); (err == nil) != (why == "") || !strings.Contains(fmt.Sprint(err), why) {
			t.Errorf("%.50s: got the error %v, want %q", args, err, why)
		}
	}
	if got := string(compile(t, 8, `"%ld", REC->l`).Append(nil, raw[:16], names)); got != "i=-5 u=2147483654" {
		t.Errorf("a short sample gave %s", got)
	}
}

func TestRunningKernelsFormats(t *testing.T) {
	all := testenv.RunWithTracefs(t, "", "sh", "-c", `cat /sys/kernel/tracing/events/*/*/format`)
	texts := strings.Split("\n"+all, "\nname: ")[1:]
	for i := range texts {
		texts[i] = "name: " + texts[i]
	}
	formats, err := tracepoint.Parse(fixture.TracingData(binary.NativeEndian, 8, "", texts...))
	if err != nil || len(formats) == 0 {
		t.Fatalf("%d formats, and the error %v", len(formats), err)
	}
	good := 0
	for _, f := range formats {
		if err := printfmt.Compile(f).Err(); err != nil {
			t.Logf("%s: %v", f.Name, err)
		} else {
			good++
		}
	}
	t.Logf("%d of %d formats evaluate", good, len(formats))
	if good*10 < len(formats)*9 {
		t.Error("that is less than 90%")
	}
}

func FuzzProgram(f *testing.F) {
	for _, args := range plainC {
		f.Add(args, raw)
	}
	for args := range helpers {
		f.Add(args, raw)
	}
	f.Add(`"`+strings.Repeat("%999999d", 100)+`"`+strings.Repeat(",1", 100), raw)
	f.Fuzz(func(t *testing.T, args string, raw []byte) {
		p := compile(t, 8, args)
		announced := p.Addresses(nil, raw)
		text := p.Append([]byte("kept"), raw, func(addr uint64) (string, uint64) {
			if !slices.Contains(announced, addr) {
				t.Errorf("asked for the name of %#x, which is not among %#x", addr, announced)
			}
			return names(addr)
		})
		if len(text) > 4+64<<10 || string(text[:4]) != "kept" {
			t.Errorf("got %d bytes that start with %q", len(text), text[:4])
		}
	})
}

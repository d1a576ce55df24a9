package kallsyms_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/symbolize/internal/kallsyms"
)

const list = `0000000000000000 A fixed_percpu_data
000000000002c000 A __per_cpu_end
ffffffff81000000 T startup_64
ffffffff81000000 T _stext
ffffffff81000000 T _text
ffffffff81000100 T __ia32_sys_getpid
ffffffff81000100 T __x64_sys_getpid
ffffffff81000140 t $x
ffffffff81000200 W arch_hook
ffffffff81000300 T _etext
ffffffff81200000 D jiffies
ffffffffc0002010 t ext4_read	[ext4]
ffffffffc0002400 t ext4_last	[ext4]
ffffffffc0800000 d ext4_data	[ext4]
ffffffffc0001000 t snd_open	[snd_pcm]
ffffffffc0900000 t bpf_prog_1_f	[bpf]
fffffe0000006000 t __entry_SYSCALL_64_trampoline
`

// want holds what list says of some addresses.
var want = map[uint64]kallsyms.Symbol{
	0x2c010:            {},
	0xffffffff80ffffff: {},
	0xffffffff81000000: {Name: "startup_64", Addr: 0xffffffff81000000, Size: 0x100},
	0xffffffff810001ff: {Name: "__x64_sys_getpid", Addr: 0xffffffff81000100, Size: 0x100},
	0xffffffff81000200: {Name: "arch_hook", Addr: 0xffffffff81000200, Size: 0x100},
	0xffffffff81000300: {}, // past the text
	0xffffffff81200008: {}, // data
	0xffffffffc0001fff: {Name: "snd_open", Module: "snd_pcm", Addr: 0xffffffffc0001000, Size: 0x1000},
	0xffffffffc0002000: {},
	0xffffffffc0002010: {Name: "ext4_read", Module: "ext4", Addr: 0xffffffffc0002010, Size: 0x3f0},
	0xffffffffc0003fff: {Name: "ext4_last", Module: "ext4", Addr: 0xffffffffc0002400, Size: 0x1c00},
	0xffffffffc0004000: {}, // the gap between code and data
	0xffffffffc0900010: {Name: "bpf_prog_1_f", Module: "bpf", Addr: 0xffffffffc0900000, Size: 0x1000},
	0xffffffffc0901000: {},
	0xfffffe0000006010: {},
}

func TestTextVariants(t *testing.T) {
	addrs := regexp.MustCompile(`(?m)^[0-9a-f]+`)
	for _, test := range []struct {
		name, text  string
		skippedLine int
	}{
		{"plain", list, 0},
		{"0x", addrs.ReplaceAllString(list, "0x$0"), 0},
		{"capitals", addrs.ReplaceAllStringFunc(list, func(s string) string { return "0X" + strings.ToUpper(s) }), 0},
		{"tabs", strings.ReplaceAll(list, " ", "\t"), 0},
		{"spaces", strings.NewReplacer("\t", "   ", " ", "  ", "\n", " \n ").Replace(list), 0},
		{"CRLF", strings.ReplaceAll(list, "\n", "\r\n"), 0},
		{"CR", strings.ReplaceAll(list, "\n", "\r"), 0},
		{"CRLF, cut", strings.ReplaceAll(list, "\n", "\r\n") + "ffff", 18},
		{"byte-order mark", "\ufeff" + list, 0},
		{"blank lines", "\n" + strings.ReplaceAll(list, "\n", "\n\n"), 0},
		{"no last newline", strings.TrimSpace(list), 0},
		{"cut address", list + "ffffffff8100", 18},
		{"cut type", list + "ffffffff81000010 T ", 18},
		{"cut module", list + "ffffffff81000010 t f\t[ex", 18},
		{"long address", list + "1ffffffff81000010 T f\n", 18},
		{"endless line", list + strings.Repeat("\x00", 1<<17), 18},
		{"prompt", "$ sudo cat /proc/kallsyms\n" + list, 1},
	} {
		t.Run(test.name, func(t *testing.T) {
			table, err := kallsyms.Parse(iotest.OneByteReader(strings.NewReader(test.text)))
			if err != nil {
				t.Fatal(err)
			}
			if table.FirstSkipped != test.skippedLine || table.Skipped != min(test.skippedLine, 1) {
				t.Errorf("skipped %d lines from line %d, want line %d only", table.Skipped, table.FirstSkipped, test.skippedLine)
			}
			got := map[uint64]kallsyms.Symbol{}
			for addr := range want {
				got[addr], _ = table.Find(addr)
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestAddresses(t *testing.T) {
	table, err := kallsyms.Parse(strings.NewReader(list))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]uint64{"_text": 0xffffffff81000000, "jiffies": 0xffffffff81200000, "ext4_read": 0, "none": 0} {
		if got, ok := table.Addr(name); got != want || ok != (want != 0) {
			t.Errorf("Addr(%q) = %#x, %v; want %#x", name, got, ok, want)
		}
	}
	for name, want := range map[string]uint64{"ext4": 0xffffffffc0002010, "snd_pcm": 0xffffffffc0001000, "": 0, "xfs": 0} {
		if got, ok := table.ModuleText(name); got != want || ok != (want != 0) {
			t.Errorf("ModuleText(%q) = %#x, %v; want %#x", name, got, ok, want)
		}
	}
}

func TestWriteKeepsTheTable(t *testing.T) {
	var text bytes.Buffer
	table, err := kallsyms.Parse(strings.NewReader(list))
	if err == nil {
		err = table.Write(&text)
	}
	if err == nil {
		table, err = kallsyms.Parse(&text)
	}
	if err != nil {
		t.Fatal(err)
	}
	for addr, want := range want {
		if got, _ := table.Find(addr); got != want {
			t.Errorf("Find(%#x) = %+v, want %+v", addr, got, want)
		}
	}
	if got, want := table.ModuleEnd("ext4"), uint64(0xffffffffc0004000); got != want {
		t.Errorf("ModuleEnd = %#x, want %#x", got, want)
	}
}

func TestDamagedListLendsNoName(t *testing.T) {
	const (
		text   = "1000 T _text\n1100 T read\n1200 T write\n1300 T close\n1400 T _etext\n"
		module = "9000 t a_first\t[a]\n9100 t a_last\t[a]\nb000 t b_first\t[b]\nb200 t b_last\t[b]\nb100 t b_middle\t[b]\n"
		whole  = text + module
	)
	names := map[uint64]string{0x1108: "read", 0x1208: "write", 0x1308: "close", 0x9008: "a_first", 0xb108: "b_middle"}
	for name, test := range map[string]struct {
		text  string
		cut   bool
		named int
	}{
		"whole":          {whole, false, 5},
		"no line break":  {strings.TrimSpace(whole), false, 5},
		"kernel alone":   {strings.TrimSpace(text), false, 3},
		"in a name":      {text[:strings.Index(text, "ite")], true, 1},
		"between lines":  {text[:strings.Index(text, "1300")], true, 1},
		"in a module":    {whole[:strings.Index(whole, "ddle")], true, 4},
		"a damaged line": {strings.Replace(whole, "1200 T", "\x00\x00\x00", 1), false, 3},
	} {
		table, err := kallsyms.Parse(strings.NewReader(test.text))
		if err != nil {
			t.Fatal(err)
		}
		table = table.Until(0x8000)
		named := 0
		for addr, want := range names {
			if sym, ok := table.Find(addr); ok && sym.Name != want {
				t.Errorf("%s: %#x is named %s, want %s", name, addr, sym.Name, want)
			} else if ok {
				named++
			}
		}
		if named != test.named || (table.Cut != nil) != test.cut {
			t.Errorf("%s: %d names and cut: %v; want %d and %v", name, named, table.Cut, test.named, test.cut)
		}
	}
}

func TestVariables(t *testing.T) {
	table, err := kallsyms.Parse(strings.NewReader("1000 T f\n2000 D first\n2000 D _sdata\n2040 d before_gap\n90000 B last\n90010 B __bss_stop\n90100 B _end\n"))
	if err != nil {
		t.Fatal(err)
	}
	for addr, want := range map[uint64]string{0x1000: "", 0x2000: "first", 0x203f: "first", 0x2047: "before_gap", 0x2048: "", 0x9000f: "last", 0x90010: "", 0x90100: ""} {
		if got, _ := table.Variable(addr); got.Name != want {
			t.Errorf("Variable(%#x) = %q, want %q", addr, got.Name, want)
		}
	}
}

func TestHidden(t *testing.T) {
	for _, text := range []string{
		"0000000000000000 T _text\n0000000000000000 t f\t[ext4]\n",
		"          (null) T _text\n          (null) T schedule\n",
		"000000000002c000 A __per_cpu_end\n0000000000000000 T _text\n",
	} {
		if _, err := kallsyms.Parse(strings.NewReader(text)); !errors.Is(err, kallsyms.ErrHidden) {
			t.Errorf("Parse(%q): %v, want ErrHidden", text, err)
		}
	}
}

func TestOtherFiles(t *testing.T) {
	for text, want := range map[string]string{
		"":                             "empty",
		"\n\x7fELF\x02\x01\x01\x00":    "line 2 is not ADDRESS TYPE NAME",
		"7f0000001000 40 jit_function": "line 1 is not",
		"\xff\xfef\x00f\x00":           "UTF-16",
	} {
		if _, err := kallsyms.Parse(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q): %v, want %q", text, err, want)
		}
	}
}

func TestAnyOrder(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	const n = 50
	for range 100 {
		lines := make([]string, n)
		for i := range lines {
			lines[i] = fmt.Sprintf("%x T f%d\n", 0x1000+16*i, i)
		}
		for range rng.IntN(n) {
			i, j := rng.IntN(n), rng.IntN(n)
			lines[i], lines[j] = lines[j], lines[i]
		}
		table, err := kallsyms.Parse(strings.NewReader(strings.Join(lines, "")))
		if err != nil {
			t.Fatal(err)
		}
		for i := range n {
			if sym, _ := table.Find(uint64(0x1000 + 16*i + 15)); sym.Name != fmt.Sprint("f", i) {
				t.Fatalf("found %q for f%d in\n%s", sym.Name, i, lines)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(list), uint64(0xffffffffc0002010))
	f.Add([]byte("(null) T a\r\n0xfffffffffffffff0 t b [m 12]"), uint64(0xfffffffffffffff8))
	f.Fuzz(func(t *testing.T, text []byte, addr uint64) {
		table, err := kallsyms.Parse(bytes.NewReader(text))
		if err != nil {
			return
		}
		sym, ok := table.Find(addr)
		if ok && (addr < sym.Addr || addr-sym.Addr >= sym.Size || !bytes.Contains(text, []byte(sym.Name))) {
			t.Errorf("Find(%#x) = %+v", addr, sym)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	var text bytes.Buffer
	for i := range uint64(150_000) {
		fmt.Fprintf(&text, "%016x t some_kernel_function_%d\n", 0xffffffff81000000+64*i, i)
	}
	b.SetBytes(int64(text.Len()))
	for b.Loop() {
		if _, err := kallsyms.Parse(bytes.NewReader(text.Bytes())); err != nil {
			b.Fatal(err)
		}
	}
}

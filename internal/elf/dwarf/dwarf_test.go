package dwarf

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/perfsym/perfsym/internal/elf/elffile"
	"github.com/perfsym/perfsym/internal/elf/srcline"
)

// sum returns the DWARF of sum.so, with the given bytes written at off in a section.
func sum(t *testing.T, section string, off uint64, patch string) *Data {
	t.Helper()
	b, err := os.ReadFile("../../../symbolize/objfile/testdata/sum.so")
	if err != nil {
		t.Fatal(err)
	}
	e, err := elffile.New(bytes.NewReader(b))
	if err != nil {
		t.Fatal(err)
	}
	copy(b[e.Section(section).Offset+off:], patch)
	return New(e, strings.ToUpper, nil, new(atomic.Int64))
}

func describe(lines []srcline.Line) string {
	var list []string
	for _, l := range lines {
		list = append(list, fmt.Sprintf("%s@%d %s:%d:%d", l.Mangled, l.StartLine, l.File, l.Line, l.Column))
	}
	return strings.Join(list, ", ")
}

// The answers are those of llvm-symbolizer 19.
func TestLines(t *testing.T) {
	const inChecksum = ", checksum@24 /src/sum.c:28:3"
	for name, d := range map[string]*Data{
		"intact":                 sum(t, ".debug_aranges", 0, ""),
		"damaged .debug_aranges": sum(t, ".debug_aranges", 0, "\xf0\xff\xff\xff"),
	} {
		for addr, want := range map[uint64]string{
			0x300: "checksum@24 /src/sum.c:27:20",
			0x31e: "rotate@7 /src/mix.h:7:66, mix@9 /src/mix.h:12:9, step@9 /src/sum.c:11:9" + inChecksum,
			0x32d: "step@9 /src/sum.c:13:5" + inChecksum,
			0x350: "unused@39 /src/sum.c:42:2",
			0x37a: "", // the end of .text
		} {
			lines, err := d.AppendLines(nil, addr)
			if got := describe(lines); got != want || err != nil || want != "" && lines[0].Func != strings.ToUpper(lines[0].Mangled) {
				t.Errorf("%s: %#x: got %+v, %v\nwant %s", name, addr, lines, err, want)
			}
		}
		if got, ok := d.Func(0x31e); got != (srcline.Func{Name: "checksum", Addr: 0x300, Size: 73}) || !ok {
			t.Errorf("%s: Func = %+v, %t; want checksum as in the symbol table", name, got, ok)
		}
		if d.MayWant() {
			t.Errorf("%s: a file without links may want a companion", name)
		}
	}
}

func TestDamageNamesItsSection(t *testing.T) {
	const version = 4 // its offset in both headers
	for section, want := range map[string]string{".debug_info": "", ".debug_line": "unused@39 :0:0"} {
		lines, err := sum(t, section, version, "\x09").AppendLines(nil, 0x350)
		e, ok := errors.AsType[*elffile.Error](err)
		if got := describe(lines); got != want || !ok || e.Section != section || !strings.Contains(e.Error(), "version 9") {
			t.Errorf("%s: got %q, %v; want %q and an error there", section, got, err, want)
		}
	}
}

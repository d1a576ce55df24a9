package unwind

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/elf/object"
	"github.com/perfsym/perfsym/internal/testenv"
)

// regions is a Space.
type regions []region

type region struct {
	start, end, bias uint64
	table            *Table
}

func (s regions) Find(addr uint64) (*Table, uint64, bool) {
	for _, r := range s {
		if r.start <= addr && addr < r.end {
			return r.table, addr - r.bias, true
		}
	}
	return nil, 0, false
}

func loadTable(t testing.TB, arch *Arch, path string) *Table {
	data, err := os.ReadFile(path)
	if err != nil {
		testenv.Missing(t, "%v", err)
	}
	f, err := object.New(bytes.NewReader(data), object.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return FileTable(arch, f)
}

// Every row of libc's tables reads as readelf reads it, with and without the header.
func TestRowsAgreeWithReadelf(t *testing.T) {
	testenv.LinuxAMD64(t)
	armNames := []string{31: "sp", 32: "pc"}
	for i := range 31 {
		armNames[i] = fmt.Sprint("x", i)
	}
	for _, tt := range []struct {
		arch  *Arch
		path  string
		names []string
	}{
		{AMD64, "/lib/x86_64-linux-gnu/libc.so.6", strings.Fields("rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip")},
		{ARM64, arm64Root + "/lib/libc.so.6", armNames},
	} {
		indexed, scanned := loadTable(t, tt.arch, tt.path), loadTable(t, tt.arch, tt.path)
		scanned.ehFrameHdr = section{}
		out := testenv.Run(t, "", testenv.Tool(t, "readelf"), "--debug-dump=frames-interp,no-follow-links", tt.path)
		var columns []string
		var end uint64
		rows := 0
		for line := range strings.Lines(out) {
			fields := strings.Fields(strings.ReplaceAll(line, " (", "("))
			switch {
			case len(fields) < 2 || fields[0] == "Contents" || fields[1] == "ZERO":
				continue
			case fields[0] == "LOC":
				columns = fields
				continue
			case strings.Contains(line, " CIE"), strings.Contains(line, " FDE "):
				_, last, _ := strings.Cut(line, "..")
				end, _ = strconv.ParseUint(strings.TrimSpace(last), 16, 64) // 0 for a CIE
				continue
			}
			vaddr, err := strconv.ParseUint(fields[0], 16, 64)
			if err != nil {
				t.Fatal(err)
			}
			if vaddr >= end {
				continue
			}
			rows++
			for _, table := range []*Table{indexed, scanned} {
				r := place{table: table, vaddr: vaddr}.tableRule(tt.arch)
				if r == nil || r.kind == damaged {
					t.Fatalf("%s: no rule for %s", tt.path, line)
				}
				for i := 1; i < len(fields); i++ {
					want, _, _ := strings.Cut(fields[i], "(")
					if want == "s" {
						want = "u" // readelf's "same", and its "unmentioned"
					}
					if got, ok := describe(r, tt.names, columns[i]); ok && got != want {
						t.Fatalf("%s: %s at %#x is %s, want %s", tt.path, columns[i], vaddr, got, want)
					}
				}
			}
		}
		if len(indexed.eh.index) > 0 || len(scanned.eh.index) == 0 || rows < 10000 {
			t.Errorf("%s: compared %d rows; indexed %d entries with the header and %d without", tt.path, rows, len(indexed.eh.index), len(scanned.eh.index))
		}
	}
}

// describe returns one column of r in readelf's notation, if it is tracked.
func describe(r *rule, names []string, column string) (string, bool) {
	if r.kind == outermost {
		return "u", column == "ra"
	}
	if column == "CFA" {
		if r.cfa.how == valExpr {
			return "exp", true
		}
		return fmt.Sprintf("%s%+d", names[r.cfa.reg], r.cfa.n), true
	}
	n := slices.Index(names, column)
	if column == "ra" {
		n = int(r.ra)
	}
	if n < 0 {
		return "", false
	}
	s := r.find(reg(n))
	if s == nil {
		return "u", true
	}
	return [...]string{
		undefined:  "u",
		atOffset:   fmt.Sprintf("c%+d", s.n),
		valOffset:  fmt.Sprintf("v%+d", s.n),
		inRegister: fmt.Sprint("r", s.n),
		atExpr:     "exp",
		valExpr:    "vexp",
	}[s.how], true
}

func (f Frame) String() string {
	if f.Return {
		return fmt.Sprintf("%#x", f.PC)
	}
	return fmt.Sprintf("=%#x", f.PC)
}

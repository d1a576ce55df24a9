package jit

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"

	"github.com/perfsym/perfsym/internal/intern"
	"github.com/perfsym/perfsym/jitdump"
)

// A row gives the source position of the code from an offset on.
type row struct {
	off                int32 // from the function's address, with any bias
	file, line, column int32
}

// lineTables holds the line tables of one dump.
type lineTables struct {
	rows  []row // those that were kept while indexing
	files intern.Table[string]
	bias  biasVotes
}

// maxKeptRows bounds lineTables.rows. Later tables are read again when they are
// needed, which costs a system call each.
const maxKeptRows = 1 << 19

// appendRows appends the rows of a table, in address order.
func (t *lineTables) appendRows(rows []row, rec *jitdump.Lines) []row {
	start, file := len(rows), int32(-1)
	for _, l := range rec.Entries {
		if file < 0 || l.File != t.files.List[file] {
			file = t.file(l.File)
		}
		off := min(max(int64(l.Addr-rec.Addr), math.MinInt32), math.MaxInt32)
		rows = append(rows, row{int32(off), file, int32(l.Line), int32(l.Column)})
	}
	slices.SortStableFunc(rows[start:], func(a, b row) int { return cmp.Compare(a.off, b.off) })
	return rows
}

// file returns the number of a source file, which is most often the newest one.
func (t *lineTables) file(name string) int32 {
	if n := len(t.files.List); n > 0 && t.files.List[n-1] == name {
		return int32(n - 1)
	}
	return int32(t.files.Add(name))
}

// adopt moves rows from old, whose memory t has taken over, to t. Rows that have
// been overwritten meanwhile, as only interleaved tables can be, are left to be
// read again.
func (t *lineTables) adopt(old *lineTables, s stretch) stretch {
	start := len(t.rows)
	if s.len == 0 || int(s.start) < start {
		return stretch{}
	}
	for _, r := range old.rows[s.start:][:s.len] {
		r.file = t.file(old.files.List[r.file])
		t.rows = append(t.rows, r)
	}
	return stretch{uint32(start), s.len}
}

// A table is the line table of one function.
type table struct {
	rows  []row
	files []string
}

// table returns the table of f, which it reads if that was not kept.
func (f *Func) table() table {
	if f.reread != nil {
		return *f.reread
	}
	e, tables := f.dump.loadAt(f.Map.Offset), &f.dump.lines
	if !f.exact || e == nil {
		return table{}
	}
	if e.rows.len > 0 || e.lines.size == 0 {
		return table{tables.rows[e.rows.start:][:e.rows.len], tables.files.List}
	}
	f.reread = new(table)
	if rec, ok := f.record(e.lines).(*jitdump.Lines); ok && rec.Addr == e.addr {
		var own lineTables
		f.reread.rows = own.appendRows(nil, rec)
		f.reread.files = own.files.List
	}
	return *f.reread
}

// Pin makes the lines of f outlast its place in the index.
func (f *Func) Pin() {
	if f.dump != nil {
		t := f.table()
		f.reread = &table{slices.Clone(t.rows), t.files}
	}
}

func (f *Func) line(t table, r row) jitdump.Line {
	return jitdump.Line{Addr: f.Addr + uint64(r.off) - f.dump.lines.bias.offset(), File: t.files[r.file], Line: int(r.line), Column: int(r.column)}
}

// Lines yields f's line table in address order, with no bias and at f's present
// address. The first row may lie before f, and the last after it. A row with
// line 0 marks code that has no line.
func (f *Func) Lines() iter.Seq[jitdump.Line] {
	return func(yield func(jitdump.Line) bool) {
		t := f.table()
		for _, r := range t.rows {
			if !yield(f.line(t, r)) {
				return
			}
		}
	}
}

// Line returns the source position of an address of f.
func (f *Func) Line(addr uint64) (jitdump.Line, bool) {
	t := f.table()
	rows := t.rows
	if len(rows) == 0 {
		return jitdump.Line{}, false
	}
	off := int64(addr - f.Addr + f.dump.lines.bias.offset())
	i := sort.Search(len(rows), func(i int) bool { return int64(rows[i].off) > off }) - 1
	if i < 0 || rows[i].line <= 0 {
		return jitdump.Line{}, false
	}
	return f.line(t, rows[i]), true
}

// lineBias is what V8 and LLVM add to the address of every row, to suit the
// ELF files that perf once wrote. The header does not say who wrote a dump.
const lineBias = 0x40

// biasVotes collect the evidence, table by table, of a dump's bias.
type biasVotes struct {
	tables  int
	against int // tables with a row below the bias
	beyond  int // tables that fit their code only with the bias taken off
	exactly int // tables that start at the bias
}

func (v *biasVotes) vote(e *entry, low, high uint64) {
	v.tables++
	if low < e.addr+lineBias {
		v.against++
		return
	}
	if end := e.addr + e.size; high > end && high <= end+lineBias {
		v.beyond++
	}
	if low == e.addr+lineBias {
		v.exactly++
	}
}

// offset returns the bias. A late start alone is no evidence, since a table
// may begin after the prologue, unless most tables start at just that byte. A
// rare vote against is taken for a junk table.
func (v *biasVotes) offset() uint64 {
	evidence := v.beyond
	if v.exactly >= 2 && 2*v.exactly > v.tables {
		evidence += v.exactly
	}
	if evidence > 16*v.against {
		return lineBias
	}
	return 0
}

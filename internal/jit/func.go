package jit

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"sort"

	"github.com/perfsym/perfsym/jitdump"
	"github.com/perfsym/perfsym/maps"
)

// A Func is a JIT function at one address.
type Func struct {
	// Map covers the function. If it is from a jitdump, the offset is that of
	// its code in the file.
	Map  maps.Map
	Name string

	dump    *dump // nil if it is from a perf map
	load    int32 // its entry in the dump
	rows    []jitdump.Line
	hasRows bool
	exact   bool
	// disputed says that the perf map also lists another name at some of its
	// addresses.
	disputed bool
}

// maxFuncs bounds the Funcs that a dump keeps for reuse.
const maxFuncs = 1 << 16

// function returns the Func with the given map. Unless exact is set, only the
// name is known to be right, and the Func has no lines.
func (d *dump) function(m maps.Map, exact bool) *Func {
	key := m
	if !exact {
		key.DSO = nil
	}
	f := d.funcs[key]
	if f == nil {
		if d.funcs == nil || len(d.funcs) == maxFuncs {
			d.funcs = make(map[maps.Map]*Func)
		}
		// The load is the last record that starts before its code.
		i := sort.Search(len(d.entries), func(i int) bool { return uint64(d.entries[i].at) > m.Offset }) - 1
		f = &Func{Map: m, Name: d.entries[i].name, dump: d, load: int32(i), hasRows: !exact, exact: exact}
		d.funcs[key] = f
	}
	return f
}

// Exact reports whether the code and the lines in a jitdump are known to be
// those of f. Otherwise only its name is.
func (f *Func) Exact() bool { return f.exact }

// Source returns where f's jitdump was found.
func (f *Func) Source() (root fs.FS, name string) { return f.dump.file.root, f.dump.file.name }

// Identity returns the PID and the number that the jitdump gives f.
func (f *Func) Identity() (pid int, index uint64) {
	e := &f.dump.entries[f.load]
	return int(e.pid), e.index
}

// Header returns the header of f's jitdump.
func (f *Func) Header() jitdump.Header { return f.dump.header }

var errNoCode = errors.New("a perf map holds no code")

// Code reads f's machine code, as the runtime dumped it.
func (f *Func) Code() ([]byte, error) {
	if f.dump == nil {
		return nil, errNoCode
	}
	code := make([]byte, f.Map.Size)
	if n, err := f.dump.file.ReadAt(code, int64(f.Map.Offset)); n < len(code) {
		return nil, err
	}
	return code, nil
}

// Unwind reads f's unwind data. It returns nil if there is none.
func (f *Func) Unwind() *jitdump.Unwind {
	if f.dump == nil {
		return nil
	}
	u, _ := f.record(f.dump.entries[f.load].unwind).(*jitdump.Unwind)
	return u
}

// record reads again a record that describes f. It returns nil if there is
// none, or if the file has changed since it was indexed.
func (f *Func) record(x extent) jitdump.Record {
	if x.size == 0 {
		return nil
	}
	d := f.dump
	rec, err := d.header.RecordAt(&d.file, d.entries[f.load].at-int64(x.back), int64(x.size))
	if err != nil {
		return nil
	}
	return rec
}

// Lines returns f's line table in address order, with no bias and at f's
// present address. The first row may lie before f, and the last after it. A
// row with line 0 marks code that has no line.
func (f *Func) Lines() []jitdump.Line {
	if f.hasRows || f.dump == nil {
		return f.rows
	}
	f.hasRows = true
	e := &f.dump.entries[f.load]
	table, ok := f.record(e.lines).(*jitdump.Lines)
	if !ok {
		return nil
	}
	f.rows = table.Entries
	shift := f.Map.Start - e.addr - f.dump.bias.offset()
	for i := range f.rows {
		f.rows[i].Addr += shift
	}
	slices.SortStableFunc(f.rows, func(a, b jitdump.Line) int { return cmp.Compare(a.Addr, b.Addr) })
	return f.rows
}

// Line returns the source position of an address of f.
func (f *Func) Line(addr uint64) (jitdump.Line, bool) {
	rows := f.Lines()
	i := sort.Search(len(rows), func(i int) bool { return rows[i].Addr > addr }) - 1
	if i < 0 || rows[i].Line <= 0 {
		return jitdump.Line{}, false
	}
	return rows[i], true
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

// Package pclntab reads the function table that the Go linker puts in every
// program, stripped or not, in the format of Go 1.20 and later. The layouts are
// those of runtime/symtab.go.
//
// Unlike debug/gosym it gives inlined calls, start lines and frame sizes.
package pclntab

import (
	"encoding/binary"
	"math"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/perfsym/perfsym/internal/elf/elffile"
	"github.com/perfsym/perfsym/internal/elf/srcline"
)

// A Table is the function table of a Go program. It is safe for many goroutines.
type Table struct {
	order    binary.ByteOrder
	quantum  uint32   // the unit of the address steps in pcs
	text     uint64   // what entries count from
	entries  []uint32 // of each function, and the end of the last
	names    []byte   // funcnametab
	cus      []byte   // cutab
	files    []byte   // filetab
	pcs      []byte   // pctab
	funcs    []byte   // functab, then the _func structures
	funcData []byte   // go:func.*, which has the inline trees
	held     *atomic.Int64

	mu       sync.Mutex
	decoded  []*function // parallel to entries
	interned [2]map[uint32]string
	scratch  []run
	budget   int // runs that may still be decoded
}

// Offsets in a _func.
const (
	funcName      = 4
	funcPCSP      = 16
	funcPCFile    = 20
	funcPCLine    = 24
	funcNumPCData = 28
	funcCU        = 32
	funcStartLine = 36
	funcFlag      = 41
	funcNumData   = 43
	funcSize      = 44
)

// Offsets in an inlinedCall.
const (
	callName      = 4
	callParentPC  = 8
	callStartLine = 12
	callSize      = 16
)

const (
	pcdataInlineIndex  = 2
	funcdataInlineTree = 3
)

// A function holds the decoded tables of one function.
type function struct {
	raw              []byte       // the _func and what follows it
	own              srcline.Line // its name, first line and first file; set with line
	file, line, call runs
	sp               runs
	tree             []byte
}

// A run is a value that holds up to an offset from the function's entry.
type run struct {
	end   uint32
	value int32
}

type runs []run

// at returns the value at an offset from the function's entry, or -1.
func (r runs) at(off uint32) int32 {
	if i := sort.Search(len(r), func(i int) bool { return r[i].end > off }); i < len(r) {
		return r[i].value
	}
	return -1
}

// u32 returns the word at off in b, or all ones, which means "none" throughout
// the format.
func (t *Table) u32(b []byte, off uint64) uint32 {
	if off+4 > uint64(len(b)) {
		return math.MaxUint32
	}
	return t.order.Uint32(b[off:])
}

// find returns the index of the function at addr and the offset from its entry.
func (t *Table) find(addr uint64) (i int, off uint32, ok bool) {
	if addr < t.text || addr-t.text > math.MaxUint32 {
		return 0, 0, false
	}
	off = uint32(addr - t.text)
	i, _ = slices.BinarySearch(t.entries, off+1)
	if i == 0 || i == len(t.entries) {
		return 0, 0, false
	}
	return i - 1, off - t.entries[i-1], true
}

func (t *Table) function(i int) *function {
	if t.decoded[i] == nil {
		fn := new(function)
		if off := uint64(t.u32(t.funcs, 8*uint64(i)+4)); off+funcSize <= uint64(len(t.funcs)) {
			fn.raw = t.funcs[off:]
		}
		t.decoded[i] = fn
		t.held.Add(224)
	}
	return t.decoded[i]
}

// decode expands the pc-value table at off: pairs of varints, a zigzag step of
// the value and a step of the address. The result is not nil.
func (t *Table) decode(off uint32) runs {
	if off == 0 || uint64(off) >= uint64(len(t.pcs)) {
		return runs{}
	}
	list, r := t.scratch[:0], run{value: -1}
	for b := t.pcs[off:]; t.budget > 0; t.budget-- {
		delta, n := binary.Uvarint(b)
		if n <= 0 || delta == 0 && len(list) > 0 {
			break
		}
		step, m := binary.Uvarint(b[n:])
		if m <= 0 {
			break
		}
		r.value += int32(delta>>1) ^ -int32(delta&1)
		r.end += uint32(step) * t.quantum
		list, b = append(list, r), b[n+m:]
	}
	t.scratch = list
	t.held.Add(int64(8 * len(list)))
	return append(runs{}, list...)
}

func (t *Table) decodeLines(fn *function) {
	if fn.line != nil {
		return
	}
	fn.file, fn.line = t.decode(t.u32(fn.raw, funcPCFile)), t.decode(t.u32(fn.raw, funcPCLine))
	fn.own = t.named(t.u32(fn.raw, funcName), t.u32(fn.raw, funcStartLine))
	if len(fn.file) > 0 {
		fn.own.File = t.file(fn, fn.file[0].value)
	}
	pcdata := uint64(t.u32(fn.raw, funcNumPCData))
	if fn.raw == nil || pcdata <= pcdataInlineIndex || fn.raw[funcNumData] <= funcdataInlineTree {
		return
	}
	fn.call = t.decode(t.u32(fn.raw, funcSize+4*pcdataInlineIndex))
	if off := uint64(t.u32(fn.raw, funcSize+4*(pcdata+funcdataInlineTree))); off < uint64(len(t.funcData)) {
		fn.tree = t.funcData[off:]
	}
}

// The string tables.
const (
	inNames = iota
	inFiles
)

func (t *Table) string(table int, off uint32) string {
	s, ok := t.interned[table][off]
	if !ok {
		s = string(elffile.CString([...][]byte{t.names, t.files}[table], uint64(off)))
		t.interned[table][off] = s
		t.held.Add(int64(48 + len(s)))
	}
	return s
}

// Func returns the function whose code holds addr.
func (t *Table) Func(addr uint64) (srcline.Func, bool) {
	i, off, ok := t.find(addr)
	if !ok {
		return srcline.Func{}, false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	fn := t.function(i)
	// The next entry may lie beyond padding or C code; the tables end exactly.
	size := t.entries[i+1] - t.entries[i]
	if sp := t.frameSizes(fn); len(sp) > 0 {
		size = min(size, sp[len(sp)-1].end)
	}
	name := t.string(inNames, t.u32(fn.raw, funcName))
	return srcline.Func{Name: name, Addr: addr - uint64(off), Size: uint64(size)}, off < size && name != ""
}

func (t *Table) frameSizes(fn *function) runs {
	if fn.sp == nil {
		fn.sp = t.decode(t.u32(fn.raw, funcPCSP))
	}
	return fn.sp
}

// A Frame describes the stack at one instruction.
type Frame struct {
	Func    string
	Size    int64 // how far the stack pointer lies below the one at the function's entry
	Top     bool  // the function has no caller
	SPWrite bool  // it sets the stack pointer in ways that Size leaves out
}

// Frame describes the stack at addr, if that is in Go code.
func (t *Table) Frame(addr uint64) (Frame, bool) {
	i, off, ok := t.find(addr)
	if !ok {
		return Frame{}, false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	fn := t.function(i)
	size := t.frameSizes(fn).at(off)
	if size < 0 {
		return Frame{}, false
	}
	const topFrame, spWrite = 1, 2 // abi.FuncFlag
	flag := fn.raw[funcFlag]
	return Frame{t.string(inNames, t.u32(fn.raw, funcName)), int64(size), flag&topFrame != 0, flag&spWrite != 0}, true
}

// HasLines reports whether AppendLines would append anything for addr.
func (t *Table) HasLines(addr uint64) bool {
	i, off, ok := t.find(addr)
	if !ok {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	fn := t.function(i)
	t.decodeLines(fn)
	return t.budget > 0 && fn.covers(off)
}

func (fn *function) covers(off uint32) bool {
	return len(fn.line) > 0 && off < fn.line[len(fn.line)-1].end
}

// AppendLines appends the calls at addr to dst, innermost first. It appends
// nothing if addr is not in Go code. With an error it appends what it could read.
func (t *Table) AppendLines(dst []srcline.Line, addr uint64) ([]srcline.Line, error) {
	i, off, ok := t.find(addr)
	if !ok {
		return dst, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	fn := t.function(i)
	t.decodeLines(fn)
	if fn.raw == nil || t.budget == 0 {
		return dst, elffile.Errorf(sectionName, 0, "function %d lies outside the table, or its tables are above the limit", i)
	}
	if !fn.covers(off) {
		return dst, nil
	}
	var err error
	for depth := 0; ; depth++ {
		index := fn.call.at(off)
		if index < 0 {
			break
		}
		pos := uint64(index) * callSize
		if pos+callSize > uint64(len(fn.tree)) || depth == srcline.MaxDepth {
			err = elffile.Errorf(sectionName, 0, "function %d: inlined call %d is missing, or deeper than the limit of %d", i, index, srcline.MaxDepth)
			break
		}
		call := fn.tree[pos:]
		dst = append(dst, t.placed(t.named(t.u32(call, callName), t.u32(call, callStartLine)), fn, off))
		off = t.u32(call, callParentPC)
	}
	return append(dst, t.placed(fn.own, fn, off)), err
}

// named returns a line of a function, with no position yet.
func (t *Table) named(nameOff, startLine uint32) srcline.Line {
	name := t.string(inNames, nameOff)
	return srcline.Line{Func: name, Mangled: name, StartLine: int(max(int32(startLine), 0))}
}

// placed returns l with the position of the code at an offset of fn.
func (t *Table) placed(l srcline.Line, fn *function, off uint32) srcline.Line {
	l.Line, l.File = int(max(fn.line.at(off), 0)), fn.own.File
	if file := fn.file.at(off); len(fn.file) > 0 && file != fn.file[0].value {
		l.File = t.file(fn, file)
	}
	return l
}

// file returns the path of a file by its number in the unit of fn, or "" for -1.
func (t *Table) file(fn *function, number int32) string {
	if number < 0 {
		return ""
	}
	return t.string(inFiles, t.u32(t.cus, 4*(uint64(t.u32(fn.raw, funcCU))+uint64(number))))
}

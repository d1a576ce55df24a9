package elfgen

import (
	"cmp"
	"debug/dwarf"
	"math"
	"slices"
	"strings"
)

// All functions share one unit, in which each has a sequence of rows. Tools read
// that faster than a unit for each function.

const (
	dwarfVersion = 4

	formAddr      = 0x01
	formData4     = 0x06
	formString    = 0x08
	formSecOffset = 0x17

	abbrevUnit = 1
	abbrevFunc = 2

	lnsAdvancePC   = 2
	lnsAdvanceLine = 3
	lnsSetFile     = 4
	lnsSetColumn   = 5
	lneEndSequence = 1
	lneSetAddress  = 2

	lineBase   = -5
	lineRange  = 14
	opcodeBase = 13
)

var abbrevs = []byte{
	abbrevUnit, byte(dwarf.TagCompileUnit), 1, // has children
	byte(dwarf.AttrName), formString,
	byte(dwarf.AttrLowpc), formAddr,
	byte(dwarf.AttrHighpc), formData4,
	byte(dwarf.AttrStmtList), formSecOffset,
	0, 0,
	abbrevFunc, byte(dwarf.TagSubprogram), 0,
	byte(dwarf.AttrName), formString,
	byte(dwarf.AttrLowpc), formAddr,
	byte(dwarf.AttrHighpc), formData4,
	0, 0,
	0,
}

var lineParameters = []byte{
	1, 1, 1, // instruction length, operations in an instruction, is_stmt
	lineBase & 0xff, lineRange, opcodeBase,
	0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1, // operands of each standard opcode
	0, // no include directories
}

// A lineTable collects the parts of .debug_line.
type lineTable struct {
	program []byte
	files   []string
	index   map[string]uint64 // into files, from 1
	sorted  []Line
}

func (b *builder) buildDWARF() {
	t := &b.lines
	t.program, t.files = t.program[:0], t.files[:0]
	if t.index == nil || len(t.index) > 8 { // clearing a grown map is slow
		t.index = make(map[string]uint64)
	}
	clear(t.index)
	for _, fn := range b.funcs {
		b.addSequence(fn)
	}
	if len(t.program) == 0 {
		return
	}
	s := &b.sections
	s[secAbbrev].data = append(s[secAbbrev].data, abbrevs...)

	info := b.uint(b.beginUnit(s[secInfo].data, dwarfVersion), 4, 0)
	info = append(info, byte(b.word), abbrevUnit)
	info = b.uint(b.appendRange(info, t.files[0], b.Addr, b.Size), 4, 0)
	for _, fn := range b.funcs {
		if len(fn.Code) > 0 {
			info = b.appendRange(append(info, abbrevFunc), fn.Name, fn.Addr, uint64(len(fn.Code)))
		}
	}
	s[secInfo].data = b.endUnit(append(info, 0))

	ranges := b.uint(b.beginUnit(s[secAranges].data, 2), 4, 0)
	ranges = append(ranges, byte(b.word), 0, 0, 0, 0, 0) // no segments; padding to 16
	s[secAranges].data = b.endUnit(b.uint(ranges, b.word, textOffset, b.Size, 0, 0))

	line := b.uint(b.beginUnit(s[secLine].data, dwarfVersion), 4, 0)
	header := len(line)
	line = append(line, lineParameters...)
	for _, name := range t.files {
		line = append(appendString(line, name), 0, 0, 0) // no directory, time or size
	}
	line = append(line, 0)
	b.put(line[header-4:header], uint64(len(line)-header))
	s[secLine].data = b.endUnit(append(line, t.program...))
}

func (b *builder) beginUnit(buf []byte, version uint64) []byte {
	return b.uint(b.uint(buf, 4, 0), 2, version)
}

func (b *builder) endUnit(buf []byte) []byte {
	b.put(buf[:4], uint64(len(buf)-4))
	return buf
}

func (b *builder) appendRange(buf []byte, name string, addr, size uint64) []byte {
	return b.uint(b.uint(appendString(buf, name), b.word, b.Offset(addr)), 4, size)
}

// addSequence appends the rows of fn to the line program.
func (b *builder) addSequence(fn *Func) {
	t, lines := &b.lines, fn.Lines
	byAddr := func(x, y Line) int { return cmp.Compare(x.Addr, y.Addr) }
	if !slices.IsSortedFunc(lines, byAddr) {
		t.sorted = append(t.sorted[:0], lines...)
		lines = t.sorted
		slices.SortStableFunc(lines, byAddr)
	}
	p := t.program
	row, file := Line{Line: 1}, uint64(1)
	for i, l := range lines {
		l.Addr = max(l.Addr, fn.Addr)
		if l.Addr >= fn.end() {
			break
		}
		if i+1 < len(lines) && lines[i+1].Addr <= l.Addr {
			continue
		}
		first := len(p) == len(t.program)
		if first {
			p = b.uint(append(p, 0, byte(1+b.word), lneSetAddress), b.word, b.Offset(l.Addr))
			row.Addr = l.Addr
		}
		if first || l.File != row.File {
			if n := t.fileIndex(l.File); n != file {
				p, file = appendULEB(append(p, lnsSetFile), n), n
			}
		}
		l.Line, l.Column = position(l.Line), position(l.Column)
		if l.Column != row.Column {
			p = appendULEB(append(p, lnsSetColumn), uint64(l.Column))
		}
		p, row = appendRow(p, l.Addr-row.Addr, int64(l.Line-row.Line)), l
	}
	if len(p) > len(t.program) {
		p = appendULEB(append(p, lnsAdvancePC), fn.end()-row.Addr)
		t.program = append(p, 0, 1, lneEndSequence)
	}
}

// position turns a line or column that no reader would accept into "unknown".
func position(n int) int {
	if n < 0 || n > math.MaxInt32 {
		return 0
	}
	return n
}

// appendRow advances the address and the line, and emits a row.
func appendRow(p []byte, addr uint64, line int64) []byte {
	if line < lineBase || line >= lineBase+lineRange {
		p, line = appendSLEB(append(p, lnsAdvanceLine), line), 0
	}
	special := uint64(line - lineBase + opcodeBase)
	if addr > (0xff-special)/lineRange {
		p, addr = appendULEB(append(p, lnsAdvancePC), addr), 0
	}
	return append(p, byte(special+addr*lineRange))
}

func (t *lineTable) fileIndex(name string) uint64 {
	name, _, _ = strings.Cut(name, "\x00")
	name = cmp.Or(name, "??") // an empty name would end the table
	n, ok := t.index[name]
	if !ok {
		t.files = append(t.files, name)
		n = uint64(len(t.files))
		t.index[name] = n
	}
	return n
}

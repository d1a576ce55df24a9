package dwarf

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// A position is a place in a source file of a unit's line table.
type position struct{ file, line, column uint32 }

const noFile = math.MaxUint32

// A row gives the position of the code from its address up to the next row's.
type row struct {
	off uint32 // from the start of its sequence
	position
}

// A sequence is a run of rows for the contiguous code [lo, hi).
type sequence struct {
	lo, hi     uint64
	first, end int      // in lineTable.rows
	opening    position // of the first row, even if another has replaced it
	twin       int32    // the next sequence for the same code, or 0; see folded.go
}

// A lineTable is the decoded line program of one unit.
type lineTable struct {
	fileTable
	rows      []row
	sequences []sequence
	index     index // of sequences
	err       error
}

func (t *lineTable) find(addr uint64) (position, bool) {
	i, _, _ := t.index.find(addr)
	if i < 0 {
		return position{file: noFile}, false
	}
	s := &t.sequences[i]
	if s.twin != 0 {
		s = t.sequenceOf(s, addr)
	}
	rows, off := t.rows[s.first:s.end], addr-s.lo
	return rows[sort.Search(len(rows)-1, func(i int) bool { return uint64(rows[i+1].off) > off })].position, true
}

// lineProgram holds the constants in the header of a line program.
type lineProgram struct {
	format
	minLength  uint64
	lineBase   int8
	lineRange  uint8
	opcodeBase uint8
	operands   []byte // the number of operands of each standard opcode
	openEnded  bool   // the unit states no addresses; see endSequence
}

func (u *unit) lineTable() *lineTable {
	if u.lines != nil {
		return u.lines
	}
	t := &lineTable{fileTable: fileTable{unit: u}}
	u.lines = t
	r, err := u.readRoot()
	off := r.get(attrStmtList)
	t.err = err
	if err != nil || !off.present() {
		return t
	}
	dir, dirErr := u.string(r.get(attrCompDir), r.bytes)
	t.compDir = string(dir)

	d := u.file.d
	c := u.file.line.piece(off.n, 12)
	length, _ := c.Length()
	d.spend(&c, 0)
	if c.Err == nil {
		c = u.file.line.piece(off.n, uint64(c.Pos)+min(length, math.MaxInt32))
		d.spend(&c, 4*len(c.Data))
	}
	if p := t.readHeader(&c); c.Err == nil {
		p.openEnded = r.has&(1<<attrLowPC|1<<attrRanges) == 0
		t.run(&c, &p)
	}
	t.err = cmp.Or(c.Err, dirErr)
	t.indexSequences()
	d.held.Add(int64(256 + 16*len(t.rows) + 48*cap(t.sequences) + t.memSize()))
	return t
}

// indexSequences builds t.index. A stray sequence yields to the others, but is kept:
// a real one looks the same if its first instructions have no row.
func (t *lineTable) indexSequences() {
	d := t.unit.file.d
	var strays []sequence
	sound := t.sequences[:0]
	for _, s := range t.sequences {
		if d.isStray(interval{lo: s.lo, hi: s.hi}) {
			strays = append(strays, s)
		} else {
			sound = append(sound, s)
		}
	}
	t.sequences = append(sound, strays...)

	ranges := d.ranges[:0]
	for i, s := range t.sequences {
		ranges = append(ranges, interval{s.lo, s.hi, int32(i)})
	}
	t.index, d.ranges = d.newIndex(ranges, lowestWins), ranges
	t.linkTwins(ranges)
}

func (t *lineTable) readHeader(c *cursor) (p lineProgram) {
	p.format = t.unit.format
	_, p.offsetSize = c.Length()
	p.version = uint16(c.Uint(2))
	if p.version < 2 || p.version > 5 {
		c.Fail("unknown version %d of a line table", p.version)
	}
	if p.version >= 5 {
		c.Skip(2) // the sizes of an address and of a segment selector
	}
	header := c.Sub(c.Uint(p.offsetSize))
	p.minLength = uint64(header.Byte())
	if p.version >= 4 {
		header.Skip(1) // operations per instruction, for VLIW machines
	}
	header.Skip(1) // default_is_stmt
	p.lineBase, p.lineRange, p.opcodeBase = int8(header.Byte()), header.Byte(), header.Byte()
	if p.lineRange == 0 || p.opcodeBase == 0 {
		header.Fail("the line range or the opcode base is 0")
	}
	p.operands = header.Data[header.Pos:]
	header.Skip(uint64(p.opcodeBase - 1))
	t.readFiles(&header, p.format)
	c.Adopt(header.Err)
	return p
}

// DW_LNS_ and DW_LNE_ values.
const (
	lnsExtended       = 0
	lnsCopy           = 1
	lnsAdvancePC      = 2
	lnsAdvanceLine    = 3
	lnsSetFile        = 4
	lnsSetColumn      = 5
	lnsConstAddPC     = 8
	lnsFixedAdvancePC = 9

	lneEndSequence = 1
	lneSetAddress  = 2
	lneDefineFile  = 3
)

// run executes a line program and keeps its complete sequences.
func (t *lineTable) run(c *cursor, p *lineProgram) {
	d := t.unit.file.d
	rows := d.rows[:0]
	var (
		addr uint64
		pos  = position{file: 1, line: 1}
		seq  sequence
		dead bool // the sequence belongs to a discarded function
	)
	for c.More() {
		switch op := c.Byte(); {
		case op >= p.opcodeBase:
			op -= p.opcodeBase
			addr += uint64(op/p.lineRange) * p.minLength
			pos.line += uint32(int32(p.lineBase) + int32(op%p.lineRange))
		case op == lnsCopy:
		case op == lnsExtended:
			size := c.ULEB()
			operands := *c
			c.Skip(size)
			switch op := operands.Byte(); {
			case op == lneSetAddress && (size == 5 || size == 9):
				addr = operands.Uint(uint8(size - 1))
				dead = dead || !d.isCode(addr, addr+1)
			case op == lneDefineFile && !t.v5:
				t.defineFile(&operands)
				c.Adopt(operands.Err)
			case op == lneEndSequence:
				seq.hi, seq.end = addr, len(rows)
				if dead || !t.endSequence(seq, rows, p) {
					rows = rows[:seq.first]
				}
				addr, pos, seq, dead = 0, position{file: 1, line: 1}, sequence{first: len(rows)}, false
			}
			continue
		default:
			p.step(c, op, &addr, &pos)
			continue
		}

		// Of the rows at one address, the last one counts.
		if len(rows) == seq.first {
			seq.lo, seq.opening = addr, pos
		}
		r := row{uint32(addr - seq.lo), pos}
		r.line = clamp32(uint64(r.line))
		switch n := len(rows); {
		case addr-seq.lo > math.MaxUint32:
		case n == seq.first || r.off > rows[n-1].off:
			rows = append(rows, r)
		case r.off == rows[n-1].off:
			rows[n-1] = r
		}
	}
	t.rows, d.rows = slices.Clone(rows[:seq.first]), rows
}

// step executes a standard opcode that adds no row.
func (p *lineProgram) step(c *cursor, op uint8, addr *uint64, pos *position) {
	switch op {
	case lnsAdvancePC:
		*addr += c.ULEB() * p.minLength
	case lnsAdvanceLine:
		pos.line += uint32(c.SLEB())
	case lnsSetFile:
		pos.file = clamp32(c.ULEB())
	case lnsSetColumn:
		pos.column = clamp32(c.ULEB())
	case lnsConstAddPC:
		*addr += uint64((255-p.opcodeBase)/p.lineRange) * p.minLength
	case lnsFixedAdvancePC:
		*addr += c.Uint(2)
	default:
		for range p.operands[op-1] {
			c.ULEB()
		}
	}
}

// endSequence adds s to the table if it covers code.
func (t *lineTable) endSequence(s sequence, rows []row, p *lineProgram) bool {
	d := t.unit.file.d
	if s.first == s.end {
		return false
	}
	// perf inject ends its one sequence at the address of the last row, which
	// is meant to hold for the rest of the function, and so of the section.
	if p.openEnded && len(t.sequences) == 0 && s.hi == s.lo+uint64(rows[s.end-1].off) && len(d.main.units) == 1 {
		if text := d.elf.SectionAt(s.hi); text != nil {
			s.hi = text.Addr + text.Size
		}
	}
	if !d.isCode(s.lo, s.hi) {
		return false
	}
	t.sequences = append(t.sequences, s)
	return true
}

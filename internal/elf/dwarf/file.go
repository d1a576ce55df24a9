package dwarf

import (
	"bytes"
	"math"
	"sort"

	"github.com/perfsym/perfsym/internal/elf/elffile"
)

// A file is a set of sections whose offsets refer to each other: those of the
// program, of its dwz file, of a DWO file, or one unit's share of a DWP file.
type file struct {
	d     *Data
	split bool

	info, abbrev, line       section
	str, lineStr, strOffsets section
	addr, ranges, rnglists   section

	units   []*unit // those whose header has been read, by offset
	next    uint64  // offset of the first unit not in units
	walkErr error
	abbrevs map[abbrevKey]*abbrevTable
	origins map[uint64]*function // by offset in info
}

type cursor = elffile.Cursor

// A section is the part [base, base+limit) of an ELF section.
type section struct {
	name        string
	c           *elffile.Contents // nil if the section is missing
	base, limit uint64
	bigEndian   bool
}

func (d *Data) section(e *elffile.File, name string) section {
	s := section{name: name, limit: math.MaxUint64, bigEndian: d.bigEndian}
	if es := e.Filled(name); es != nil {
		s.c = es.Open(d.held)
		if _, err := es.ReadRange(es.Size-1, 1); err == nil {
			rate := int64(budgetPerByte)
			if es.Compressed() {
				rate = budgetPerPackedByte
			}
			d.budget += rate * int64(es.Size)
		}
	}
	return s
}

// newFile returns the sections of e whose names end in suffix.
func (d *Data) newFile(e *elffile.File, suffix string) *file {
	get := func(name string) section { return d.section(e, ".debug_"+name+suffix) }
	return &file{
		d: d, split: suffix != "",
		info: get("info"), abbrev: get("abbrev"), line: get("line"),
		str: get("str"), lineStr: get("line_str"), strOffsets: get("str_offsets"),
		addr: get("addr"), ranges: get("ranges"), rnglists: get("rnglists"),
	}
}

func (s *section) size() (uint64, error) {
	if s.c == nil {
		return 0, nil
	}
	n, err := s.c.Size()
	return min(n-min(n, s.base), s.limit), err
}

// piece returns a cursor for the n bytes at off, or for fewer if the section
// ends first. A large section is not read as a whole.
func (s *section) piece(off, n uint64) cursor {
	c := cursor{Section: s.name, Base: s.base + off, BigEndian: s.bigEndian}
	switch {
	case s.c == nil:
		c.Fail("the section is missing")
	case off > s.limit:
		c.Fail("beyond the unit's part of the section")
	default:
		b, err := s.c.Range(c.Base, min(n, s.limit-off))
		c.Data = b
		c.Adopt(err)
	}
	return c
}

// from returns a cursor for all bytes from off on. It keeps the section in
// memory, so it suits those with many small items of unknown length.
func (s *section) from(off uint64) cursor {
	if s.c != nil {
		_, _ = s.c.All() // piece reports the error
	}
	return s.piece(off, math.MaxUint64)
}

// cstring returns the string at off, cut at [elffile.MaxName].
func (s *section) cstring(off uint64) ([]byte, error) {
	for n := uint64(256); ; n *= 16 {
		c := s.piece(off, n)
		if i := bytes.IndexByte(c.Data, 0); i >= 0 {
			return c.Data[:i], nil
		}
		if uint64(len(c.Data)) < n {
			c.Overrun()
			return nil, c.Err
		}
		if n >= elffile.MaxName {
			return c.Data, nil
		}
	}
}

// walk reads the header of one more unit, and reports whether there was one.
func (f *file) walk() bool {
	if f.walkErr != nil {
		return false
	}
	size, err := f.info.size()
	f.walkErr = err
	if f.next >= size {
		return false
	}
	u, err := f.readUnitHeader(f.next, size)
	f.walkErr = err
	if err != nil {
		return false
	}
	f.units, f.next = append(f.units, u), u.off+u.size
	f.d.held.Add(unitSize)
	return true
}

// unitAt returns the unit that holds the offset off of .debug_info.
func (f *file) unitAt(off uint64) (*unit, error) {
	for off >= f.next {
		if f.walk() {
			continue
		}
		if f.walkErr != nil {
			return nil, f.walkErr
		}
		return nil, elffile.Errorf(f.info.name, off, "no unit holds this offset")
	}
	return f.units[sort.Search(len(f.units), func(i int) bool { return f.units[i].off > off })-1], nil
}

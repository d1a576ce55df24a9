package dwarf

import (
	"cmp"
	"fmt"
	"io/fs"

	"github.com/perfsym/perfsym/internal/elf/elffile"
)

// splitUnit returns the unit that holds the entries of the skeleton u.
func (u *unit) splitUnit(r *root) (*unit, error) {
	d := u.file.d
	var split *unit
	if p := d.dwp.pack; p != nil {
		split = p.file(u.id).unitWithID(u.id)
	} else if !d.dwp.settled {
		u.scopes.awaits = &d.dwp
	}
	if split == nil {
		name, nameErr := u.string(r.get(attrDWOName), r.bytes)
		dir, dirErr := u.string(r.get(attrCompDir), r.bytes)
		if err := cmp.Or(nameErr, dirErr); err != nil {
			return nil, err
		}
		c := elffile.Companion{Kind: elffile.DWOFile, Name: string(name), Dir: string(dir)}
		dwo := d.dwos[c]
		if dwo == nil {
			dwo = &link{Companion: c, unitID: u.id}
			d.dwos[c] = dwo
		}
		if !dwo.settled {
			u.scopes.awaits = cmp.Or(u.scopes.awaits, dwo)
		}
		split = dwo.file.unitWithID(u.id)
		if split == nil {
			return nil, fmt.Errorf("split DWARF file %q with ID %#x: %w", name, u.id, fs.ErrNotExist)
		}
	}
	if split.scopes != nil {
		return nil, u.errorf("another unit has the same ID %#x", u.id)
	}
	split.scopes = u.scopes
	split.base, split.addrBase, split.rangesBase = u.base, u.addrBase, r.get(attrGNURangesBase).n
	return split, nil
}

// unitWithID returns the split unit with the given ID, or nil. So does a nil f.
func (f *file) unitWithID(id uint64) *unit {
	for i := 0; f != nil && (i < len(f.units) || f.walk()); i++ {
		if u := f.units[i]; u.prepare() == nil && u.id == id {
			return u
		}
	}
	return nil
}

// readDWO reads all that is needed of a DWO file, which must have the unit id.
// A program has thousands of these files, so none is kept open.
func (d *Data) readDWO(e *elffile.File, id uint64) (*file, error) {
	f := d.newFile(e, ".dwo")
	for _, s := range []section{f.info, f.abbrev, f.str, f.strOffsets, f.rnglists} {
		if s.c == nil {
			continue
		}
		if _, err := s.c.All(); err != nil {
			return nil, err
		}
	}
	if f.unitWithID(id) == nil {
		return nil, cmp.Or(f.walkErr, fmt.Errorf("%w: it has no unit with ID %#x", elffile.ErrMismatch, id))
	}
	return f, nil
}

// A pack is a DWP file. Its index gives each unit a row, with the offset and
// the size of the unit's part of each section.
type pack struct {
	all     *file
	rows    map[uint64]uint64 // by unit ID, from 0
	version uint64
	columns uint64
	count   uint64
	table   cursor // a row of section numbers, rows of offsets, rows of sizes
}

func (d *Data) readDWP(e *elffile.File) (*pack, error) {
	s := d.section(e, ".debug_cu_index")
	p, err := readPack(s.from(0))
	if err != nil {
		return nil, err
	}
	// A DWP file has no ID of its own, so look for one of our units.
	for i := 0; i < len(d.main.units) || d.main.walk(); i++ {
		if u := d.main.units[i]; u.prepare() == nil {
			if _, ok := p.rows[u.id]; ok {
				p.all = d.newFile(e, ".dwo")
				d.held.Add(int64(32 * len(p.rows)))
				return p, nil
			}
		}
	}
	return nil, fmt.Errorf("%w: it has none of the program's units", elffile.ErrMismatch)
}

func readPack(c cursor) (*pack, error) {
	// Version 2 takes four bytes, version 5 two and padding.
	p := &pack{version: max(c.Uint(2), c.Uint(2)), rows: make(map[uint64]uint64)}
	p.columns, p.count = c.Uint(4), c.Uint(4)
	slots := c.Uint(4)
	const maxColumns = 16
	if p.version != 2 && p.version != 5 || p.columns > maxColumns {
		c.Fail("unknown version %d, or too many columns (%d)", p.version, p.columns)
	}
	ids := c
	c.Skip(8 * slots)
	rows := c
	c.Skip(4 * slots)
	p.table = c
	c.Skip(4 * p.columns * (1 + 2*p.count))
	if c.Err != nil {
		return nil, c.Err
	}
	for range slots {
		id, row := ids.Uint(8), rows.Uint(4)
		if row != 0 && row <= p.count {
			p.rows[id] = row - 1
		}
	}
	return p, nil
}

// file returns the sections of the unit with the given ID, or nil.
func (p *pack) file(id uint64) *file {
	row, ok := p.rows[id]
	if !ok {
		return nil
	}
	delete(p.rows, id) // each unit is decoded once
	cell := func(row, column uint64) uint64 {
		c := p.table
		c.Skip(4 * (row*p.columns + column))
		return c.Uint(4)
	}
	f := *p.all
	for column := range p.columns {
		const sectInfo, sectAbbrev, sectStrOffsets, sectRnglists = 1, 3, 6, 8
		var s *section
		switch kind := cell(0, column); {
		case kind == sectInfo:
			s = &f.info
		case kind == sectAbbrev:
			s = &f.abbrev
		case kind == sectStrOffsets:
			s = &f.strOffsets
		case kind == sectRnglists && p.version == 5:
			s = &f.rnglists
		default:
			continue
		}
		s.base, s.limit = cell(1+row, column), cell(1+p.count+row, column)
	}
	return &f
}

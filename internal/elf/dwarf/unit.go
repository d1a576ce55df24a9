package dwarf

import "math"

// A unit is a compilation unit, or any other unit in .debug_info. It is read
// in stages: the header, the root entry, then its bytes and tables.
type unit struct {
	format
	file       *file
	off, size  uint64 // with the header
	abbrevOff  uint64
	id         uint64 // of split DWARF
	headerSize uint8

	// Set by readRoot.
	rootRead       bool
	rootErr        error
	abbrevs        *abbrevTable
	base           uint64 // for range lists
	addrBase       uint64
	strOffsetsBase uint64
	rnglistsBase   uint64
	rangesBase     uint64 // added to DW_AT_ranges in a split unit of DWARF 4

	body    *cursor
	lines   *lineTable
	scopes  *scopeTable
	defined map[string]bool // see defines
}

const (
	unitSize      = 176 // of a unit in memory
	maxUnitHeader = 40
)

func (f *file) readUnitHeader(off, sectionSize uint64) (*unit, error) {
	c := f.info.piece(off, maxUnitHeader)
	u := &unit{file: f, off: off}
	f.d.spend(&c, unitSize)
	var length uint64
	length, u.offsetSize = c.Length()
	if length > sectionSize-off-uint64(c.Pos) || length > math.MaxInt32 {
		c.Fail("a unit of %d bytes does not fit the section or the limit of 2 GiB", length)
	}
	u.size = uint64(c.Pos) + length
	if length == 0 { // padding
		u.rootRead, u.rootErr = true, u.errorf("empty")
		return u, c.Err
	}
	u.version = uint16(c.Uint(2))
	switch u.version {
	case 2, 3, 4:
		u.abbrevOff, u.addrSize = c.Uint(u.offsetSize), c.Byte()
	case 5:
		kind := c.Byte()
		u.addrSize, u.abbrevOff = c.Byte(), c.Uint(u.offsetSize)
		switch kind {
		case unitSkeleton, unitSplitCompile:
			u.id = c.Uint(8)
		case unitType, unitSplitType:
			c.Skip(8 + uint64(u.offsetSize))
		}
	default:
		// Its length is known, so the units after it can still be read.
		u.rootRead, u.rootErr = true, u.errorf("unknown version %d", u.version)
		return u, c.Err
	}
	if u.addrSize != 4 && u.addrSize != 8 {
		u.rootRead, u.rootErr = true, u.errorf("address size %d is neither 4 nor 8", u.addrSize)
	}
	u.headerSize = uint8(c.Pos)
	return u, c.Err
}

// at returns a cursor for all of u, at the position pos from its start.
func (u *unit) at(pos uint64) cursor {
	if u.body == nil {
		c := u.file.info.piece(u.off, u.size)
		u.body = &c
		if u.file.info.c.Paged() {
			u.file.d.held.Add(int64(len(c.Data)))
		}
	}
	c := *u.body
	c.MoveTo(pos)
	return c
}

// A root is the first entry of a unit.
type root struct {
	entry
	tag   uint16
	bytes []byte // that the entry was read from
}

// readRoot reads the first entry, and at the first call sets the bases that the
// rest of u depends on. It avoids reading all of u.
func (u *unit) readRoot() (r root, err error) {
	if u.rootErr != nil {
		return r, u.rootErr
	}
	if u.abbrevs == nil {
		u.abbrevs = u.file.abbrevTable(u.abbrevOff, u.format)
	}
	const usualSize = 1024
	c := u.file.info.piece(u.off, min(u.size, usualSize))
	c.MoveTo(uint64(u.headerSize))
	if !u.tryRoot(&c, &r) && u.size > usualSize && u.abbrevs.err == nil {
		c = u.at(uint64(u.headerSize))
		u.tryRoot(&c, &r)
	}
	if !u.rootRead {
		u.setBases(&c, &r)
	}
	u.rootRead, u.rootErr = true, c.Err
	return r, c.Err
}

func (u *unit) tryRoot(c *cursor, r *root) bool {
	c.Adopt(u.abbrevs.err)
	if a := u.abbrevs.next(c); a != nil {
		r.tag, r.bytes = a.tag, c.Data
		u.readEntry(c, a, &r.entry)
	}
	return c.Err == nil
}

func (u *unit) setBases(c *cursor, r *root) {
	if id := r.get(attrDWOID); id.present() {
		u.id = id.n
	}
	if u.file.split {
		// The tables start right after their headers. The other bases come
		// from the skeleton.
		if u.version >= 5 {
			u.strOffsetsBase = 2 * uint64(u.offsetSize)
			u.rnglistsBase = 4 + 2*uint64(u.offsetSize)
		}
		return
	}
	u.addrBase = r.get(attrAddrBase).n
	u.strOffsetsBase = r.get(attrStrOffsetsBase).n
	u.rnglistsBase = r.get(attrRnglistsBase).n
	u.base, _ = u.address(c, r.get(attrLowPC))
}

// prepare makes the entries of u readable.
func (u *unit) prepare() error {
	if !u.rootRead {
		_, _ = u.readRoot() // sets rootErr
	}
	return u.rootErr
}

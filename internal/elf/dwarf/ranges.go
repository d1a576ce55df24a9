package dwarf

// DW_RLE_ values.
const (
	rleEndOfList = iota
	rleBaseAddressx
	rleStartxEndx
	rleStartxLength
	rleOffsetPair
	rleBaseAddress
	rleStartEnd
	rleStartLength
)

// rangeCost is what a range is charged to the budget: its size in memory.
const rangeCost = 24

// appendRanges appends the code ranges of e, each with the given value. Errors
// go to c, the cursor that e came from.
func (u *unit) appendRanges(dst []interval, c *cursor, e *entry, value int32) []interval {
	d := u.file.d
	add := func(lo, hi uint64) {
		if d.isCode(lo, hi) {
			dst = append(dst, interval{lo, hi, value})
		}
	}
	list := e.get(attrRanges)
	switch {
	case !list.present():
		if lo, ok := u.address(c, e.get(attrLowPC)); ok {
			hi, ok := u.address(c, e.get(attrHighPC))
			if !ok {
				hi = lo + e.get(attrHighPC).n
			}
			add(lo, hi)
		}
	case u.version < 5:
		c.Adopt(u.readRanges(list.n, add))
	default:
		c.Adopt(u.readRnglist(list, add))
	}
	return dst
}

// readRanges reads a list in .debug_ranges.
func (u *unit) readRanges(off uint64, add func(lo, hi uint64)) error {
	d := u.file.d
	c := d.main.ranges.from(u.rangesBase + off)
	selectBase := uint64(1)<<(8*u.addrSize) - 1
	for base := u.base; ; d.spend(&c, rangeCost) {
		switch lo, hi := c.Uint(u.addrSize), c.Uint(u.addrSize); {
		case lo == 0 && hi == 0:
			return c.Err
		case lo == selectBase:
			base = hi
		case base == 0 || d.isCode(base, base+lo+1): // else the linker has discarded the base's section
			add(base+lo, base+hi)
		}
	}
}

// readRnglist reads a list in .debug_rnglists.
func (u *unit) readRnglist(list value, add func(lo, hi uint64)) error {
	d, off := u.file.d, list.n
	if list.form == formRnglistx {
		c := u.file.rnglists.from(u.rnglistsBase + list.n*uint64(u.offsetSize))
		off = u.rnglistsBase + c.Uint(u.offsetSize)
		if c.Err != nil {
			return c.Err
		}
	}
	c := u.file.rnglists.from(off)
	// A base that a list sets, unlike the unit's, is always in the code, unless the
	// linker has discarded that.
	base, live := u.base, true
	for ; ; d.spend(&c, rangeCost) {
		switch kind := c.Byte(); kind {
		case rleEndOfList:
			return c.Err
		case rleBaseAddressx:
			base = u.indexedAddress(&c, c.ULEB())
			live = d.isCode(base, base+1)
		case rleStartxEndx:
			add(u.indexedAddress(&c, c.ULEB()), u.indexedAddress(&c, c.ULEB()))
		case rleStartxLength:
			lo := u.indexedAddress(&c, c.ULEB())
			add(lo, lo+c.ULEB())
		case rleOffsetPair:
			lo, hi := base+c.ULEB(), base+c.ULEB()
			if live && lo >= base {
				add(lo, hi)
			}
		case rleBaseAddress:
			base = c.Uint(u.addrSize)
			live = d.isCode(base, base+1)
		case rleStartEnd:
			add(c.Uint(u.addrSize), c.Uint(u.addrSize))
		case rleStartLength:
			lo := c.Uint(u.addrSize)
			add(lo, lo+c.ULEB())
		default:
			c.Fail("unknown kind of range %d", kind)
		}
	}
}

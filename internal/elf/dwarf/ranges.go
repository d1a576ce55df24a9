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
		c.adopt(u.readRanges(list.n, add))
	default:
		c.adopt(u.readRnglist(list, add))
	}
	return dst
}

// readRanges reads a list in .debug_ranges.
func (u *unit) readRanges(off uint64, add func(lo, hi uint64)) error {
	d := u.file.d
	c := d.main.ranges.from(u.rangesBase + off)
	selectBase := uint64(1)<<(8*u.addrSize) - 1
	for base := u.base; ; d.spend(&c, rangeCost) {
		switch lo, hi := c.uint(u.addrSize), c.uint(u.addrSize); {
		case lo == 0 && hi == 0:
			return c.err
		case lo == selectBase:
			base = hi
		case base+lo >= base: // else the base is that of a discarded function
			add(base+lo, base+hi)
		}
	}
}

// readRnglist reads a list in .debug_rnglists.
func (u *unit) readRnglist(list value, add func(lo, hi uint64)) error {
	off := list.n
	if list.form == formRnglistx {
		c := u.file.rnglists.from(u.rnglistsBase + list.n*uint64(u.offsetSize))
		if off = u.rnglistsBase + c.uint(u.offsetSize); c.err != nil {
			return c.err
		}
	}
	c := u.file.rnglists.from(off)
	for base := u.base; ; u.file.d.spend(&c, rangeCost) {
		switch kind := c.u8(); kind {
		case rleEndOfList:
			return c.err
		case rleBaseAddressx:
			base = u.indexedAddress(&c, c.uleb())
		case rleStartxEndx:
			add(u.indexedAddress(&c, c.uleb()), u.indexedAddress(&c, c.uleb()))
		case rleStartxLength:
			lo := u.indexedAddress(&c, c.uleb())
			add(lo, lo+c.uleb())
		case rleOffsetPair:
			if lo, hi := base+c.uleb(), base+c.uleb(); lo >= base {
				add(lo, hi)
			}
		case rleBaseAddress:
			base = c.uint(u.addrSize)
		case rleStartEnd:
			add(c.uint(u.addrSize), c.uint(u.addrSize))
		case rleStartLength:
			lo := c.uint(u.addrSize)
			add(lo, lo+c.uleb())
		default:
			c.fail("unknown kind of range %d", kind)
		}
	}
}

package dwarf

import (
	"cmp"
	"slices"
)

// unitFor returns the unit that covers addr, or nil.
func (d *Data) unitFor(addr uint64) (*unit, error) {
	if i, _, _ := d.aranges.find(addr); i >= 0 {
		return d.main.unitAt(d.listed[i])
	}
	if !d.scanned {
		d.scanUnits()
	}
	if i, _, _ := d.rest.find(addr); i >= 0 {
		return d.main.units[i], nil
	}
	return nil, d.scanErr
}

// readAranges indexes .debug_aranges. Damage there is not an error, since
// scanUnits covers the units that it fails to list.
func (d *Data) readAranges() {
	s := d.section(d.elf, ".debug_aranges")
	var ranges []interval
	for all := s.from(0); all.More(); {
		start := all.Pos
		length, offsetSize := all.Length()
		c := all.Sub(length)
		version, off, addrSize, segmentSize := c.Uint(2), c.Uint(offsetSize), c.Byte(), c.Byte()
		if all.Err != nil || version != 2 || addrSize != 4 && addrSize != 8 || segmentSize != 0 {
			continue
		}
		pair := 2 * int(addrSize)
		c.Skip(uint64((pair - (c.Pos-start)%pair) % pair))
		before := len(ranges)
		for c.More() {
			lo, size := c.Uint(addrSize), c.Uint(addrSize)
			if d.isCode(lo, lo+size) {
				ranges = append(ranges, interval{lo, lo + size, int32(len(d.listed))})
			}
		}
		if len(ranges) > before {
			d.listed = append(d.listed, off)
		}
	}
	d.aranges = d.newIndex(d.dropStrays(ranges, 0), lowestWins)
}

// scanUnits indexes the units that .debug_aranges omits. Clang and Go write no
// such section, and one program may mix their units with gcc's.
func (d *Data) scanUnits() {
	d.scanned = true
	for d.main.walk() {
	}
	d.scanErr = d.main.walkErr
	listed := slices.Sorted(slices.Values(d.listed))
	var ranges []interval
	for i, u := range d.main.units {
		if _, ok := slices.BinarySearch(listed, u.off); ok || u.size <= uint64(u.offsetSize) {
			continue
		}
		r, err := u.readRoot()
		switch {
		case err != nil || r.tag != tagCompileUnit && r.tag != tagSkeletonUnit:
		case r.get(attrRanges).present() || r.get(attrHighPC).present():
			c := cursor{Section: d.main.info.name, Base: u.off}
			ranges = d.dropStrays(u.appendRanges(ranges, &c, &r.entry, int32(i)), len(ranges))
			err = c.Err
		default:
			// The files of perf inject, and DWARF 2 for code in several
			// sections, tell their addresses only in the line table.
			for _, s := range u.lineTable().sequences {
				ranges = append(ranges, interval{s.lo, s.hi, int32(i)})
			}
		}
		d.scanErr = cmp.Or(d.scanErr, err)
	}
	d.rest = d.newIndex(ranges, lowestWins)
}

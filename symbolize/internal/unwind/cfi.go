package unwind

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"sort"
)

// A frameSection is .eh_frame or .debug_frame, with an index by address.
type frameSection struct {
	section
	eh        bool
	bigEndian bool
	header    section    // the sorted pairs of .eh_frame_hdr, and the address they count from
	index     []fdeStart // if there is no header
}

type fdeStart struct {
	vaddr uint64
	off   int
}

// A cie is a common information entry: what several functions share.
type cie struct {
	codeAlign uint64
	dataAlign int64
	ra        uint64
	enc       byte // of addresses
	augmented bool // entries have augmentation data
	signal    bool
	program   cursor
}

// An fde is a frame description entry: the table of one function.
type fde struct {
	cie
	start, size uint64
	body        cursor
}

// useHeader takes the index from .eh_frame_hdr, if it has one in the form that
// all linkers write for little-endian machines.
func (s *frameSection) useHeader(hdr section) bool {
	c := cursor{Data: hdr.data, Base: hdr.addr}
	version, ptrEnc, countEnc, tableEnc := c.Byte(), c.Byte(), c.Byte(), c.Byte()
	frames, count := pointer(&c, ptrEnc), pointer(&c, countEnc)
	if s.bigEndian || version != 1 || tableEnc != peDataRel|peSdata4 || frames != s.addr || count == 0 || count > uint64(len(hdr.data)) {
		return false
	}
	s.header = section{hdr.addr, c.Bytes(8 * count)}
	return c.Err == nil
}

// scan builds the index. It keeps every entry that can be read.
func (s *frameSection) scan() {
	for off := 0; off < len(s.data); {
		c, _, _ := s.entry(uint64(off))
		if c.Err != nil {
			break
		}
		// Linkers leave address 0 in .debug_frame for functions they discard.
		if f, ok := s.fde(uint64(off)); ok && f.size > 0 && (s.eh || f.start != 0) {
			s.index = append(s.index, fdeStart{f.start, off})
		}
		off = len(c.Data)
	}
	slices.SortStableFunc(s.index, func(a, b fdeStart) int { return cmp.Compare(a.vaddr, b.vaddr) })
}

// rule returns the rule for vaddr, or nil if no entry covers it.
func (s *frameSection) rule(a *Arch, vaddr uint64) *rule {
	off, ok := s.search(vaddr)
	if !ok {
		return nil
	}
	f, ok := s.fde(off)
	switch {
	case !ok:
		return &rule{kind: damaged}
	case vaddr-f.start >= f.size:
		return nil
	}
	r := f.rule(a, vaddr)
	r.exprs = s.data
	return r
}

// search returns the offset of the last entry that starts at or before vaddr.
func (s *frameSection) search(vaddr uint64) (off uint64, ok bool) {
	if h := s.header; len(h.data) > 0 {
		word := func(i int) uint64 { return h.addr + uint64(int32(binary.LittleEndian.Uint32(h.data[4*i:]))) }
		i := sort.Search(len(h.data)/8, func(i int) bool { return word(2*i) > vaddr })
		if i == 0 {
			return 0, false
		}
		return word(2*i-1) - s.addr, true
	}
	i := sort.Search(len(s.index), func(i int) bool { return s.index[i].vaddr > vaddr })
	if i == 0 {
		return 0, false
	}
	return uint64(s.index[i-1].off), true
}

// entry returns the contents of the entry at off. If it is an FDE, it also
// returns the offset of its CIE.
func (s *frameSection) entry(off uint64) (c cursor, cieOff uint64, isFDE bool) {
	c = cursor{Data: s.data, Base: s.addr, BigEndian: s.bigEndian}
	c.Skip(off)
	size, idSize := c.Length()
	if s.eh {
		idSize = 4
	}
	c = c.Sub(size)
	if size == 0 {
		return c, 0, false // a terminator, which a partial link can leave anywhere
	}
	at := uint64(c.Pos)
	id := c.Uint(idSize)
	if s.eh {
		return c, at - id, id != 0
	}
	return c, id, id != 1<<(8*idSize)-1
}

func (s *frameSection) fde(off uint64) (f fde, ok bool) {
	c, cieOff, isFDE := s.entry(off)
	if !isFDE {
		return f, false
	}
	f.cie, ok = s.cie(cieOff)
	if !ok {
		return f, false
	}
	f.start = pointer(&c, f.enc)
	f.size = pointer(&c, f.enc&peFormat)
	if f.augmented {
		c.Skip(c.ULEB())
	}
	f.body = c
	return f, c.Err == nil
}

func (s *frameSection) cie(off uint64) (e cie, ok bool) {
	c, _, isFDE := s.entry(off)
	version := c.Byte()
	const maxAugmentation = 16
	rest := c.Data[c.Pos:]
	aug, _, ok := bytes.Cut(rest[:min(len(rest), maxAugmentation)], []byte{0})
	if isFDE || !ok || version != 1 && version != 3 && version != 4 {
		return e, false
	}
	c.Skip(uint64(len(aug)) + 1)
	if version == 4 {
		addrSize, segmentSize := c.Byte(), c.Byte()
		if addrSize != 8 || segmentSize != 0 {
			return e, false
		}
	}
	e.codeAlign, e.dataAlign = c.ULEB(), c.SLEB()
	if version == 1 {
		e.ra = c.Uint(1)
	} else {
		e.ra = c.ULEB()
	}
	var data cursor
	aug, e.augmented = bytes.CutPrefix(aug, []byte("z"))
	if e.augmented {
		data = c.Sub(c.ULEB())
	}
	for _, letter := range aug {
		switch letter {
		case 'R':
			e.enc = data.Byte()
		case 'P': // the personality routine
			pointer(&data, data.Byte()&peFormat)
		case 'L': // the encoding of language data
			data.Byte()
		case 'S':
			e.signal = true
		case 'B', 'G': // arm64: signed with the B key; tagged stack
		default:
			return e, false
		}
	}
	e.program = c
	return e, c.Err == nil && data.Err == nil
}

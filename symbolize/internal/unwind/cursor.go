package unwind

import "encoding/binary"

// A cursor reads little-endian DWARF data. After a fault it is bad, is at its
// end, and returns zeros.
type cursor struct {
	data []byte // from the start of the section to the end of what may be read
	off  int
	addr uint64 // of data[0]
	bad  bool
}

func (c *cursor) more() bool { return c.off < len(c.data) }

func (c *cursor) fail() { c.off, c.bad = len(c.data), true }

// skip passes over n bytes and returns them.
func (c *cursor) skip(n uint64) []byte {
	if n > uint64(len(c.data)-c.off) {
		c.fail()
		return nil
	}
	c.off += int(n)
	return c.data[c.off-int(n) : c.off]
}

// sub passes over n bytes and returns a cursor for them.
func (c *cursor) sub(n uint64) cursor {
	start := c.off
	c.skip(n)
	if c.bad {
		return *c
	}
	return cursor{data: c.data[:c.off], off: start, addr: c.addr}
}

// uint reads an unsigned integer of up to 8 bytes.
func (c *cursor) uint(size int) uint64 {
	var b [8]byte
	copy(b[:], c.skip(uint64(size)))
	return binary.LittleEndian.Uint64(b[:])
}

// int reads a signed integer of up to 8 bytes.
func (c *cursor) int(size int) int64 {
	shift := 64 - 8*size
	return int64(c.uint(size)<<shift) >> shift
}

func (c *cursor) byte() byte { return byte(c.uint(1)) }

func (c *cursor) uleb() uint64 {
	v, n := binary.Uvarint(c.data[c.off:])
	if n <= 0 {
		c.fail()
		return 0
	}
	c.off += n
	return v
}

func (c *cursor) sleb() int64 {
	var v int64
	for shift := 0; shift < 70; shift += 7 {
		b := c.byte()
		v |= int64(b&0x7f) << shift
		if b&0x80 == 0 {
			if b&0x40 != 0 {
				v |= -1 << (shift + 7)
			}
			return v
		}
	}
	c.fail()
	return 0
}

// The parts of a DW_EH_PE pointer encoding.
const (
	peFormat  = 0x0f
	peSdata4  = 0x0b
	pePCRel   = 0x10
	peDataRel = 0x30
)

// pointer reads an address in a DW_EH_PE encoding.
func (c *cursor) pointer(enc byte) uint64 {
	var base uint64
	switch enc &^ peFormat {
	case 0:
	case pePCRel:
		base = c.addr + uint64(c.off)
	default:
		c.fail()
	}
	switch f := enc & peFormat; f {
	case 0x0, 0x8:
		return base + c.uint(8)
	case 0x1:
		return base + c.uleb()
	case 0x2, 0x3, 0x4:
		return base + c.uint(1<<(f-1))
	case 0x9:
		return base + uint64(c.sleb())
	case 0xa, 0xb, 0xc:
		return base + uint64(c.int(1<<(f-9)))
	}
	c.fail()
	return 0
}

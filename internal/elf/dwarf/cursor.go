package dwarf

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/perfsym/perfsym/internal/elf/elffile"
)

// A cursor decodes a part of a section. Its first error sticks, and moves it
// to the end, where every read gives zero.
type cursor struct {
	b         []byte
	pos       int
	bigEndian bool
	section   string
	base      uint64 // offset of b in the section
	err       error
}

func (c *cursor) more() bool { return c.pos < len(c.b) }

// offset returns the position in the section.
func (c *cursor) offset() uint64 { return c.base + uint64(c.pos) }

func (c *cursor) fail(format string, args ...any) {
	if c.err == nil {
		c.err = elffile.Errorf(c.section, c.offset(), format, args...)
	}
	c.pos = len(c.b)
}

// adopt fails c with an error from elsewhere, unless that is nil.
func (c *cursor) adopt(err error) {
	if err != nil && c.err == nil {
		c.err, c.pos = err, len(c.b)
	}
}

//go:noinline
func (c *cursor) overrun() { c.fail("a field runs past the end of its table") }

func (c *cursor) skip(n uint64) {
	if n > uint64(len(c.b)-c.pos) {
		c.overrun()
		return
	}
	c.pos += int(n)
}

func (c *cursor) seek(pos uint64) {
	if pos > uint64(len(c.b)) {
		c.fail("offset %#x is past the end of the table", c.base+pos)
	} else if c.err == nil {
		c.pos = int(pos)
	}
}

func (c *cursor) u8() uint8 {
	if c.pos >= len(c.b) {
		c.overrun()
		return 0
	}
	c.pos++
	return c.b[c.pos-1]
}

// uint reads an integer of up to 8 bytes.
func (c *cursor) uint(size uint8) uint64 {
	var v uint64
	switch b := c.b[c.pos:]; {
	case len(b) >= 8:
		v = binary.LittleEndian.Uint64(b)
	case len(b) >= int(size):
		var padded [8]byte
		copy(padded[:], b)
		v = binary.LittleEndian.Uint64(padded[:])
	default:
		c.overrun()
		return 0
	}
	c.pos += int(size)
	if c.bigEndian {
		return bits.ReverseBytes64(v) >> (64 - 8*size)
	}
	return v & (1<<(8*size) - 1)
}

func (c *cursor) uleb() uint64 {
	var v uint64
	for i, shift := c.pos, uint(0); i < len(c.b); i, shift = i+1, shift+7 {
		v |= uint64(c.b[i]&0x7f) << shift
		if c.b[i] < 0x80 {
			c.pos = i + 1
			return v
		}
	}
	c.overrun()
	return 0
}

func (c *cursor) sleb() int64 {
	start := c.pos
	v := int64(c.uleb())
	if n := c.pos - start; n < 10 {
		return v << (64 - 7*n) >> (64 - 7*n)
	}
	return v
}

func (c *cursor) cstring() []byte {
	n := bytes.IndexByte(c.b[c.pos:], 0)
	if n < 0 {
		c.overrun()
		return nil
	}
	c.pos += n + 1
	return c.b[c.pos-n-1 : c.pos-1]
}

// length reads the length that starts a unit or a table, whose form also tells
// the size of the offsets inside.
func (c *cursor) length() (n uint64, offsetSize uint8) {
	if n = c.uint(4); n == 0xffffffff {
		return c.uint(8), 8
	}
	return n, 4
}

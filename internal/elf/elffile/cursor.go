package elffile

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// A Cursor decodes the numbers and strings of DWARF in a part of a section. Its
// first error sticks, and moves it to the end, where every read gives zero.
type Cursor struct {
	Data      []byte
	Pos       int // in Data
	BigEndian bool
	Section   string // for errors
	Base      uint64 // the offset or address of Data[0]
	Err       error
}

// More reports whether any bytes are left.
func (c *Cursor) More() bool { return c.Pos < len(c.Data) }

// Offset returns the position, counted like Base.
func (c *Cursor) Offset() uint64 { return c.Base + uint64(c.Pos) }

// Fail gives c an [*Error] at its position, unless it has an error already.
func (c *Cursor) Fail(format string, args ...any) {
	if c.Err == nil {
		c.Err = Errorf(c.Section, c.Offset(), format, args...)
	}
	c.Pos = len(c.Data)
}

// Adopt fails c with an error from elsewhere, unless that is nil.
func (c *Cursor) Adopt(err error) {
	if err != nil && c.Err == nil {
		c.Err, c.Pos = err, len(c.Data)
	}
}

// Overrun fails c for a lack of bytes.
//
//go:noinline
func (c *Cursor) Overrun() { c.Fail("a field runs past the end of its table") }

// Skip passes over n bytes.
func (c *Cursor) Skip(n uint64) {
	if n > uint64(len(c.Data)-c.Pos) {
		c.Overrun()
		return
	}
	c.Pos += int(n)
}

// Sub passes over n bytes and returns a cursor that ends with them.
func (c *Cursor) Sub(n uint64) Cursor {
	start := c.Pos
	c.Skip(n)
	sub := *c
	if c.Err == nil {
		sub.Data, sub.Pos = c.Data[:c.Pos], start
	}
	return sub
}

// Bytes passes over n bytes and returns them, or none if there are fewer.
func (c *Cursor) Bytes(n uint64) []byte {
	sub := c.Sub(n)
	return sub.Data[sub.Pos:]
}

// MoveTo sets the position in Data.
func (c *Cursor) MoveTo(pos uint64) {
	if pos > uint64(len(c.Data)) {
		c.Fail("offset %#x is past the end of the table", c.Base+pos)
	} else if c.Err == nil {
		c.Pos = int(pos)
	}
}

// Byte reads one byte.
func (c *Cursor) Byte() uint8 {
	if c.Pos >= len(c.Data) {
		c.Overrun()
		return 0
	}
	c.Pos++
	return c.Data[c.Pos-1]
}

// Uint reads an unsigned integer of up to 8 bytes.
func (c *Cursor) Uint(size uint8) uint64 {
	var v uint64
	switch b := c.Data[c.Pos:]; {
	case len(b) >= 8:
		v = binary.LittleEndian.Uint64(b)
	case len(b) >= int(size):
		var padded [8]byte
		copy(padded[:], b)
		v = binary.LittleEndian.Uint64(padded[:])
	default:
		c.Overrun()
		return 0
	}
	c.Pos += int(size)
	if c.BigEndian {
		return bits.ReverseBytes64(v) >> (64 - 8*size)
	}
	return v & (1<<(8*size) - 1)
}

// Int reads a signed integer of up to 8 bytes.
func (c *Cursor) Int(size uint8) int64 {
	shift := 64 - 8*size
	return int64(c.Uint(size)<<shift) >> shift
}

// ULEB reads an unsigned LEB128 number. It drops bits beyond the 64th.
func (c *Cursor) ULEB() uint64 {
	var v uint64
	for i, shift := c.Pos, uint(0); i < len(c.Data); i, shift = i+1, shift+7 {
		v |= uint64(c.Data[i]&0x7f) << shift
		if c.Data[i] < 0x80 {
			c.Pos = i + 1
			return v
		}
	}
	c.Overrun()
	return 0
}

// SLEB reads a signed LEB128 number.
func (c *Cursor) SLEB() int64 {
	start := c.Pos
	v := int64(c.ULEB())
	if n := c.Pos - start; n < 10 {
		return v << (64 - 7*n) >> (64 - 7*n)
	}
	return v
}

// CString reads a string and the zero byte that ends it.
func (c *Cursor) CString() []byte {
	n := bytes.IndexByte(c.Data[c.Pos:], 0)
	if n < 0 {
		c.Overrun()
		return nil
	}
	c.Pos += n + 1
	return c.Data[c.Pos-n-1 : c.Pos-1]
}

// Length reads the length that starts a unit or a table, whose form also tells
// the size of the offsets inside.
func (c *Cursor) Length() (n uint64, offsetSize uint8) {
	n = c.Uint(4)
	if n == 0xffffffff {
		return c.Uint(8), 8
	}
	return n, 4
}

package perfdata

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strings"
	"unsafe"
)

// An order is a byte order. Unlike a [binary.ByteOrder], its methods inline.
type order struct{ big bool }

var hostOrder = orderOf(binary.NativeEndian)

func orderOf(bo binary.ByteOrder) order {
	return order{big: bo != nil && bo.Uint16([]byte{0, 1}) == 1}
}

func (o order) byteOrder() binary.ByteOrder {
	if o.big {
		return binary.BigEndian
	}
	return binary.LittleEndian
}

func (o order) swap16(v uint16) uint16 {
	if o.big {
		return bits.ReverseBytes16(v)
	}
	return v
}

func (o order) swap32(v uint32) uint32 {
	if o.big {
		return bits.ReverseBytes32(v)
	}
	return v
}

func (o order) swap64(v uint64) uint64 {
	if o.big {
		return bits.ReverseBytes64(v)
	}
	return v
}

func (o order) get16(b []byte) uint16 { return o.swap16(binary.LittleEndian.Uint16(b)) }
func (o order) get32(b []byte) uint32 { return o.swap32(binary.LittleEndian.Uint32(b)) }
func (o order) get64(b []byte) uint64 { return o.swap64(binary.LittleEndian.Uint64(b)) }

// ids splits a word that holds two 32-bit numbers, such as a PID and a TID.
func (o order) ids(w uint64) (first, second int) {
	if o.big {
		w = bits.RotateLeft64(w, 32)
	}
	return int(int32(w)), int(int32(w >> 32))
}

// A cursor decodes fields from a slice. Past the end it yields zeros and sets
// short, which the caller checks once.
type cursor struct {
	b   []byte
	pos int
	order
	short bool
}

func (c *cursor) left() int { return len(c.b) - c.pos }

func (c *cursor) bytes(n uint64) []byte {
	if n > uint64(c.left()) {
		c.short, c.pos = true, len(c.b)
		return nil
	}
	if n == 0 {
		return nil
	}
	start := c.pos
	c.pos += int(n)
	return c.b[start:c.pos:c.pos]
}

func (c *cursor) rest() []byte { return c.bytes(uint64(c.left())) }

func (c *cursor) u16() uint16 {
	if b := c.bytes(2); b != nil {
		return c.get16(b)
	}
	return 0
}

func (c *cursor) u32() uint32 {
	if b := c.b[c.pos:]; len(b) >= 4 {
		c.pos += 4
		return c.get32(b)
	}
	c.short = true
	return 0
}

func (c *cursor) u64() uint64 {
	if b := c.b[c.pos:]; len(b) >= 8 {
		c.pos += 8
		return c.get64(b)
	}
	c.short = true
	return 0
}

// id decodes a PID, TID or CPU number.
func (c *cursor) id() int { return int(int32(c.u32())) }

// count returns n if n items of at least size bytes can follow, or else 0.
func (c *cursor) count(n uint64, size int) int {
	if left := uint64(c.left()); n > left || n*uint64(size) > left {
		c.short = true
		return 0
	}
	return int(n)
}

// words decodes n 64-bit words into *buf, which it grows as needed.
func (c *cursor) words(n uint64, buf *[]uint64) []uint64 {
	dst := reuse(buf, c.count(n, 8))
	src := c.b[c.pos:]
	c.pos += 8 * len(dst)
	// Call chains are most of a recording, and one copy beats a loop over
	// their words; see BenchmarkRead.
	copy(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(dst))), 8*len(dst)), src)
	if c.order != hostOrder {
		for i, v := range dst {
			dst[i] = bits.ReverseBytes64(v)
		}
	}
	return dst
}

// borrow is like words, but copies nothing if the bytes are aligned and in the host's order.
func (c *cursor) borrow(n int, buf *[]uint64) []uint64 {
	p := unsafe.Pointer(unsafe.SliceData(c.b[c.pos:]))
	if c.order != hostOrder || uintptr(p)%8 != 0 || n == 0 || 8*n > c.left() {
		return c.words(uint64(n), buf)
	}
	c.pos += 8 * n
	return unsafe.Slice((*uint64)(p), n)
}

// name decodes the rest as a string that a NUL may end.
func (c *cursor) name() string { return cString(c.rest()) }

// str decodes a struct perf_header_string.
func (c *cursor) str() string { return cString(c.bytes(uint64(c.u32()))) }

func cString(b []byte) string {
	b, _, _ = bytes.Cut(b, []byte{0})
	return string(b)
}

// reuse returns n elements of *buf, which it grows as needed, or nil for none.
func reuse[T any](buf *[]T, n int) []T {
	if n == 0 {
		return nil
	}
	if n > cap(*buf) {
		*buf = make([]T, 2*n)
	}
	return (*buf)[:n:n]
}

// An encoder appends fields to a slice. It keeps the first reason why a value
// could not be encoded.
type encoder struct {
	b []byte
	order
	problem string
}

func (e *encoder) check(ok bool, problem string) {
	if !ok && e.problem == "" {
		e.problem = problem
	}
}

func (e *encoder) u16(vs ...uint16) {
	for _, v := range vs {
		e.b = binary.LittleEndian.AppendUint16(e.b, e.swap16(v))
	}
}

func (e *encoder) u32(vs ...uint32) {
	for _, v := range vs {
		e.b = binary.LittleEndian.AppendUint32(e.b, e.swap32(v))
	}
}

func (e *encoder) u64(vs ...uint64) {
	for _, v := range vs {
		e.b = binary.LittleEndian.AppendUint64(e.b, e.swap64(v))
	}
}

// ids encodes PIDs, TIDs or CPU numbers.
func (e *encoder) ids(vs ...int) {
	for _, v := range vs {
		e.u32(uint32(v))
	}
}

func (e *encoder) zeros(n int) { e.b = append(e.b, make([]byte, n)...) }

// padded appends b and then zeros, so that they and the before bytes ahead of
// them fill whole words.
func (e *encoder) padded(b []byte, before int) {
	e.b = append(e.b, b...)
	e.zeros(-(before + len(b)) & 7)
}

// name appends s and enough NULs to end it and to fill whole words.
func (e *encoder) name(s string) {
	e.check(!strings.Contains(s, "\x00"), "a name holds a NUL byte")
	e.b = append(e.b, s...)
	e.zeros(8 - len(s)&7)
}

// str appends a struct perf_header_string.
func (e *encoder) str(s string) {
	e.u32(uint32(len(s)&^7 + 8))
	e.name(s)
}

// begin starts a record and returns its place, for end.
func (e *encoder) begin() int {
	e.zeros(recordHeaderSize)
	return len(e.b) - recordHeaderSize
}

// end fills in the header of the record that begin started.
func (e *encoder) end(start int, t Type, misc uint16) {
	size := len(e.b) - start
	e.check(size <= maxRecordSize, "the record is larger than 65535 bytes")
	h := encoder{b: e.b[start:start], order: e.order}
	h.u32(uint32(t))
	h.u16(misc, uint16(size))
}

// bit returns mask if on, or else 0.
func bit[T uint16 | uint64](on bool, mask T) T {
	if on {
		return mask
	}
	return 0
}

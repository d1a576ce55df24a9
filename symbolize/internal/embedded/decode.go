package embedded

import (
	"bytes"
	"encoding/binary"
	"iter"

	"github.com/perfsym/perfsym/symbolize/objfile"
)

// decodeStruct decodes an entry of the feature FILE:
//
//	path, NUL | u32 kind | u64 vaddr | u32 count | count × (u64 address | u32 size | name, NUL) | u64 offset
func decodeStruct(c *cursor) *table {
	t := &table{path: c.str(), kind: c.u32(), vaddr: c.u64(), offset: noOffset}
	for n := c.u32(); n > 0 && !c.short; n-- {
		t.add(objfile.Symbol{Addr: c.u64(), Size: c.u32(), Mangled: c.str()})
	}
	if len(c.b) > 0 && (t.kind == kindELF || t.kind == kindModule) {
		t.offset = c.u64()
	}
	return t
}

// decodeMessage decodes an entry of the feature FILE2, which has the same fields
// as a protocol buffer. A field that is left out is 0.
func decodeMessage(c *cursor) *table {
	const (
		path, kind, vaddr, symbol, elfFile, module = 1, 2, 3, 4, 6, 7
		symbolAddr, symbolSize, symbolName         = 1, 2, 3
		offset                                     = 1 // of elfFile and module
	)
	t := new(table)
	for f := range c.fields(c.b) {
		switch f.number {
		case path:
			t.path = string(f.data)
		case kind:
			t.kind = f.value
		case vaddr:
			t.vaddr = f.value
		case symbol:
			var sym objfile.Symbol
			for f := range c.fields(f.data) {
				switch f.number {
				case symbolAddr:
					sym.Addr = f.value
				case symbolSize:
					sym.Size = f.value
				case symbolName:
					sym.Mangled = string(f.data)
				}
			}
			t.add(sym)
		case elfFile, module:
			for f := range c.fields(f.data) {
				if f.number == offset {
					t.offset = f.value
				}
			}
		}
	}
	return t
}

func (t *table) add(sym objfile.Symbol) {
	if sym.Mangled != "" && sym.Size != 0 {
		t.symbols = append(t.symbols, sym)
	}
}

// A cursor decodes little-endian fields, as all of Android has them. Past the end
// it yields zeros and sets short.
type cursor struct {
	b     []byte
	short bool
}

func (c *cursor) bytes(n uint64) (b []byte) {
	if n > uint64(len(c.b)) {
		c.b, c.short = nil, true
		return nil
	}
	b, c.b = c.b[:n], c.b[n:]
	return b
}

func (c *cursor) fixed(size uint64) uint64 {
	var b [8]byte
	copy(b[:], c.bytes(size))
	return binary.LittleEndian.Uint64(b[:])
}

func (c *cursor) u32() uint64 { return c.fixed(4) }
func (c *cursor) u64() uint64 { return c.fixed(8) }

func (c *cursor) str() string {
	s, rest, ok := bytes.Cut(c.b, []byte{0})
	c.b, c.short = rest, c.short || !ok
	return string(s)
}

func (c *cursor) varint() uint64 {
	v, n := binary.Uvarint(c.b)
	if n <= 0 {
		c.b, c.short = nil, true
		return 0
	}
	c.b = c.b[n:]
	return v
}

// A field is one field of a protocol buffer.
type field struct {
	number, value uint64
	data          []byte
}

// fields yields the fields of a message. If that is damaged, it sets c.short.
func (c *cursor) fields(message []byte) iter.Seq[field] {
	return func(yield func(field) bool) {
		for m := (cursor{b: message}); len(m.b) > 0 && !c.short; {
			key := m.varint()
			f := field{number: key >> 3}
			switch key & 7 {
			case 0:
				f.value = m.varint()
			case 1:
				f.value = m.u64()
			case 2:
				f.data = m.bytes(m.varint())
			case 5:
				f.value = m.u32()
			default:
				m.short = true
			}
			c.short = m.short
			if !c.short && !yield(f) {
				return
			}
		}
	}
}

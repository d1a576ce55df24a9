package tracepoint

import (
	"encoding/binary"
	"strconv"
)

// A Kind says what a [Value] holds.
type Kind uint8

// The kinds of values.
const (
	Invalid Kind = iota // the sample does not hold the field
	Int                 // a signed integer
	Uint                // an unsigned integer
	Pointer             // an address
	String              // an array of char, up to its first zero; not always UTF-8
	Array               // of integers or pointers; of bytes, for a struct or a type of unknown size
)

// A Value is the content of a field in one sample. It refers to the sample's
// raw data, and is valid as long as that is.
type Value struct {
	kind  Kind
	b     []byte
	field *Field
}

// Kind returns the kind of v.
func (v Value) Kind() Kind { return v.kind }

// Uint returns the bits of an Int, a Uint or a Pointer, and otherwise 0. An Int
// is extended by its sign.
func (v Value) Uint() uint64 {
	switch v.kind {
	case Int:
		unused := uint(64 - 8*len(v.b))
		return uint64(int64(decode(v.b, v.field.order)<<unused) >> unused)
	case Uint, Pointer:
		return decode(v.b, v.field.order)
	}
	return 0
}

// Int is like [Value.Uint], with a signed result.
func (v Value) Int() int64 { return int64(v.Uint()) }

// Bytes returns the text of a String, and of any other value its bytes as they
// were recorded.
func (v Value) Bytes() []byte { return v.b }

// Len returns the number of elements of an Array, and otherwise 0.
func (v Value) Len() int {
	if v.kind != Array {
		return 0
	}
	return len(v.b) / v.field.elemSize
}

// Index returns element i of an Array. It is Invalid if there is none.
func (v Value) Index(i int) Value {
	if i < 0 || i >= v.Len() {
		return Value{}
	}
	n := v.field.elemSize
	return Value{kind: v.field.elem, b: v.b[i*n:][:n], field: v.field}
}

// Append appends v to b as plain text: an integer in decimal, a pointer as
// 0x7f00, a string as it is, an array as [1,2,3], and nothing if v is Invalid.
func (v Value) Append(b []byte) []byte {
	switch v.kind {
	case Int:
		return strconv.AppendInt(b, v.Int(), 10)
	case Uint:
		return strconv.AppendUint(b, v.Uint(), 10)
	case Pointer:
		return strconv.AppendUint(append(b, "0x"...), v.Uint(), 16)
	case String:
		return append(b, v.b...)
	case Array:
		b = append(b, '[')
		for i := range v.Len() {
			if i > 0 {
				b = append(b, ',')
			}
			b = v.Index(i).Append(b)
		}
		return append(b, ']')
	}
	return b
}

// String returns the text that [Value.Append] appends.
func (v Value) String() string { return string(v.Append(nil)) }

// decode returns the number in b, which has 1, 2, 4 or 8 bytes, or else 0.
func decode(b []byte, order binary.ByteOrder) uint64 {
	switch len(b) {
	case 1:
		return uint64(b[0])
	case 2:
		return uint64(order.Uint16(b))
	case 4:
		return uint64(order.Uint32(b))
	case 8:
		return order.Uint64(b)
	}
	return 0
}

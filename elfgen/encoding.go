package elfgen

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
)

// An encoding is the class and byte order of a file.
type encoding struct {
	word uint64 // the size of an address
	big  bool
}

func encodingOf(f *File) (encoding, error) {
	e := encoding{word: 8, big: f.ByteOrder != nil && f.ByteOrder.Uint16(one) == 1}
	switch f.Class {
	case elf.ELFCLASS64:
	case elf.ELFCLASS32:
		e.word = 4
	case elf.ELFCLASSNONE:
		switch f.Machine {
		case elf.EM_386, elf.EM_ARM, elf.EM_PPC, elf.EM_SPARC:
			e.word = 4
		}
	default:
		return e, fmt.Errorf("unknown class %d", f.Class)
	}
	if f.Machine == elf.EM_NONE {
		return e, errors.New("the file's Machine is not set")
	}
	return e, nil
}

var one = []byte{0, 1} // in big-endian order

// put overwrites b, of 2, 4 or 8 bytes, with v.
func (e encoding) put(b []byte, v uint64) { e.uint(b[:0], uint64(len(b)), v) }

// get returns the value of b, of 4 or 8 bytes.
func (e encoding) get(b []byte) uint64 {
	var full [8]byte
	copy(full[:], b)
	if e.big {
		return binary.BigEndian.Uint64(full[:]) >> (64 - 8*len(b))
	}
	return binary.LittleEndian.Uint64(full[:])
}

// uint appends each value as size bytes: 2, 4 or 8.
func (e encoding) uint(b []byte, size uint64, vs ...uint64) []byte {
	for _, v := range vs {
		if e.big {
			v = bits.ReverseBytes64(v) >> (64 - 8*size)
		}
		switch size {
		case 2:
			b = binary.LittleEndian.AppendUint16(b, uint16(v))
		case 4:
			b = binary.LittleEndian.AppendUint32(b, uint32(v))
		default:
			b = binary.LittleEndian.AppendUint64(b, v)
		}
	}
	return b
}

func appendString(b []byte, s string) []byte { return append(append(b, s...), 0) }

func appendULEB(b []byte, v uint64) []byte { return binary.AppendUvarint(b, v) }

func appendSLEB(b []byte, v int64) []byte {
	for v < -64 || v > 63 {
		b = append(b, byte(v)|0x80)
		v >>= 7
	}
	return append(b, byte(v)&0x7f)
}

func alignUp(n, to uint64) uint64 { return (n + to - 1) &^ (to - 1) }

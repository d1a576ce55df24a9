package tracepoint

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"strconv"
	"strings"
)

// A Field is one member of an event's raw data.
type Field struct {
	Name string
	Type string // in C, such as "pid_t", "char[16]" or "__data_loc u64[]"
	Kind Kind   // of its values

	// Offset and Size give its place in the raw data. For a __data_loc or
	// __rel_loc field, that is the place of the word that locates the value.
	Offset, Size int

	storage  storage
	elem     Kind // of an array
	elemSize int
	order    binary.ByteOrder
}

// A storage says where a field's value lies.
type storage uint8

const (
	inPlace storage = iota
	toEnd           // from the offset to the end of the data
	dataLoc         // a word has the length above and the offset below
	relLoc          // the same, but the offset counts from the word's end
)

// Value returns the field's value in raw, a sample's raw data, without
// allocating. If raw is too short to hold it, or f is nil, its kind is [Invalid].
func (f *Field) Value(raw []byte) Value {
	b, ok := f.Bytes(raw)
	if !ok {
		return Value{}
	}
	if f.Kind == String {
		b, _, _ = bytes.Cut(b, []byte{0})
	}
	return Value{kind: f.Kind, b: b, field: f}
}

// Bytes returns the part of raw that holds the field's value, and whether there
// is one. Unlike a [String], it goes on past a zero: arrays of char hold binary
// data too.
func (f *Field) Bytes(raw []byte) ([]byte, bool) {
	if f == nil || f.Offset+f.Size > len(raw) {
		return nil, false
	}
	off, n := f.Offset, f.Size
	switch f.storage {
	case toEnd:
		n = len(raw) - off
	case dataLoc, relLoc:
		loc := f.order.Uint32(raw[off:])
		off, n = int(loc&0xffff), int(loc>>16)
		if f.storage == relLoc {
			off += f.Offset + f.Size
		}
		if off+n > len(raw) {
			return nil, false
		}
	}
	return raw[off : off+n], true
}

// parseField reads what follows "field:" in a line like
//
//	field:char prev_comm[16];	offset:8;	size:16;	signed:0;
func parseField(line string, k *kernel) (*Field, error) {
	decl, rest, _ := strings.Cut(line, ";")
	f := &Field{Offset: -1, Size: -1, order: k.order}
	signed := false
	for item := range strings.SplitSeq(rest, ";") {
		key, value, _ := strings.Cut(strings.TrimSpace(item), ":")
		n, err := strconv.Atoi(value)
		switch {
		case err != nil || n > maxOffset:
		case key == "offset":
			f.Offset = n
		case key == "size":
			f.Size = n
		case key == "signed":
			signed = n != 0
		}
	}
	if f.Offset < 0 || f.Size < 0 {
		return nil, errors.New("its offset or size is missing or too large")
	}

	// Brackets stand after the name, or in a dynamic array before it.
	decl, bounds := strings.TrimSpace(decl), ""
	if i := strings.IndexByte(decl, '['); i >= 0 && strings.HasSuffix(decl, "]") {
		decl, bounds = strings.TrimSpace(decl[:i]), decl[i:]
	}
	i := strings.LastIndexAny(decl, " *]") + 1
	f.Type, f.Name = strings.TrimSpace(decl[:i])+bounds, decl[i:]
	if f.Name == "" {
		return nil, errors.New("it has no name")
	}
	f.classify(signed, k.long)
	return f, nil
}

// classify works out from the type and the size how to read the field.
func (f *Field) classify(signed bool, long int) {
	base, bounds, isArray := strings.Cut(f.Type, "[")
	words := slices.DeleteFunc(strings.Fields(base), func(w string) bool { return w == "const" || w == "volatile" })
	switch {
	case f.Size == 0:
		f.storage = toEnd
	case f.Size != 4 || len(words) == 0:
	case words[0] == "__data_loc":
		f.storage, words = dataLoc, words[1:]
	case words[0] == "__rel_loc":
		f.storage, words = relLoc, words[1:]
	}
	base = strings.Join(words, " ")

	number := Uint
	if strings.Contains(base, "*") {
		number = Pointer
	} else if signed {
		number = Int
	}
	switch {
	case !isArray && f.storage == inPlace && isWordSize(f.Size):
		f.Kind = number
	case base == "char":
		f.Kind = String
	default:
		f.Kind, f.elem, f.elemSize = Array, number, sizeOf(base, long)
		n, err := strconv.Atoi(strings.TrimSuffix(bounds, "]"))
		if err == nil && n > 0 && f.storage == inPlace && f.Size%n == 0 {
			f.elemSize = f.Size / n
		}
		if !isWordSize(f.elemSize) {
			f.elem, f.elemSize = Uint, 1
		}
	}
}

func isWordSize(n int) bool { return n == 1 || n == 2 || n == 4 || n == 8 }

// sizeOf returns the size of a C type, or 0 if only the kernel knows it.
func sizeOf(typ string, long int) int {
	if strings.Contains(typ, "*") {
		return long
	}
	typ = strings.TrimPrefix(strings.TrimPrefix(typ, "unsigned "), "signed ")
	switch strings.TrimPrefix(typ, "__") {
	case "char", "bool", "u8", "s8", "uint8_t", "int8_t":
		return 1
	case "short", "short int", "u16", "s16", "uint16_t", "int16_t":
		return 2
	case "int", "unsigned", "u32", "s32", "uint32_t", "int32_t", "pid_t":
		return 4
	case "long long", "u64", "s64", "uint64_t", "int64_t":
		return 8
	case "long", "long int", "size_t", "ssize_t", "cpumask_t":
		return long
	}
	return 0
}

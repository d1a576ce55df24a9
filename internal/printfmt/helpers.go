package printfmt

import (
	"encoding/hex"
	"strconv"
	"strings"
)

// call reads the arguments of one of the kernel's helpers, after the parenthesis.
func (p *parser) call(name string) *expr {
	if what, ok := strings.CutPrefix(name, "__get_"); ok {
		x := p.field()
		p.expect(")")
		if x.field != nil {
			return p.get(strings.TrimPrefix(what, "rel_"), x)
		}
		return x
	}
	var args []*expr
	if name == "__print_dynamic_array" {
		args = append(args, p.field())
		p.expect(",")
	}
	args = append(args, p.list(")")...)
	for len(args) < 3 {
		args = append(args, new(expr))
	}
	x, a, b := args[0], args[1], args[2]
	var result text
	switch strings.TrimSuffix(name, "_u64") {
	case "__builtin_expect":
		return x
	case "__print_flags":
		if x.number != nil && a.literal != nil {
			result = printFlags(x, *a.literal, tableOf(args[2:]))
		}
	case "__print_symbolic":
		if x.number != nil {
			result = printSymbolic(x, tableOf(args[1:]))
		}
	case "__print_hex":
		result = printHex(x, a, " ")
	case "__print_hex_str":
		result = printHex(x, a, "")
	case "__print_array":
		result = p.printArray(x, a, b)
	case "__print_dynamic_array":
		result = p.printArray(x, operate("/", lengthOf(x), a), a)
	}
	if result == nil {
		return &expr{unknown: name}
	}
	return &expr{text: result, depth: max(x.depth, a.depth, b.depth) + 1}
}

// get returns what the helper __get_WHAT makes of a field.
func (p *parser) get(what string, x *expr) *expr {
	switch what {
	case "str", "dynamic_array", "sockaddr":
		return x
	case "dynamic_array_len":
		return lengthOf(x)
	case "bitmask", "cpumask":
		return &expr{text: func(e *env, b []byte) []byte { return p.appendMask(b, x.memory(e)) }}
	}
	return &expr{unknown: "__get_" + what}
}

func lengthOf(x *expr) *expr {
	if x.memory == nil {
		return x
	}
	return &expr{typ: ctype{size: 4}, number: func(e *env) uint64 { return uint64(len(x.memory(e))) }}
}

// An entry gives a value a name.
type entry struct {
	value uint64
	name  string
}

// tableOf returns the entries of arguments like { 1, "READ" }. It leaves out
// those whose value only the kernel knows, so such a value shows as a number.
func tableOf(args []*expr) (table []entry) {
	for _, a := range args {
		if len(a.list) == 2 && a.list[0].constant && a.list[1].literal != nil {
			table = append(table, entry{a.list[0].number(nil), *a.list[1].literal})
		}
	}
	return table
}

func appendHex(b []byte, v uint64) []byte { return appendDigits(append(b, "0x"...), v, 1) }

func printFlags(x *expr, separator string, table []entry) text {
	bits := ctype{size: x.typ.size}
	for i := range table {
		table[i].value = ctype{size: x.typ.promoted().size}.convert(table[i].value)
	}
	return func(e *env, b []byte) []byte {
		v, before, start := bits.convert(x.number(e)), "", len(b)
		for i := 0; i < len(table) && v != 0 && len(b)-start < maxText; i++ {
			if mask := table[i].value; mask != 0 && v&mask == mask {
				b = append(append(b, before...), table[i].name...)
				v, before = v&^mask, separator
			}
		}
		if v != 0 {
			b = appendHex(append(b, before...), v)
		}
		return b
	}
}

func printSymbolic(x *expr, table []entry) text {
	names := make(map[uint64]string, len(table))
	for i := range table {
		first := table[len(table)-1-i] // of equal values, the first wins
		names[first.value] = first.name
	}
	return func(e *env, b []byte) []byte {
		v := x.number(e)
		if name, ok := names[v]; ok {
			return append(b, name...)
		}
		return appendHex(b, ctype{size: x.typ.size}.convert(v))
	}
}

// first returns the first n bytes of m.
func (e *env) first(m memory, n uint64) []byte {
	b := m(e)
	if n > uint64(len(b)) {
		e.failed = true
		return nil
	}
	return b[:n]
}

func printHex(x, length *expr, separator string) text {
	if x.memory == nil || length.number == nil {
		return nil
	}
	return func(e *env, b []byte) []byte {
		return appendBytes(b, e.first(x.memory, length.number(e)), 1, separator)
	}
}

// appendBytes appends data in hexadecimal, in groups of the given size.
func appendBytes(b, data []byte, group int, separator string) []byte {
	for i := 0; i+group <= len(data); i += group {
		if i > 0 {
			b = append(b, separator...)
		}
		b = hex.AppendEncode(b, data[i:i+group])
	}
	return b
}

func (p *parser) printArray(x, count, size *expr) text {
	if x.memory == nil || count.number == nil || !size.constant {
		return nil
	}
	n, order := size.number(nil), p.format.ByteOrder
	if n != 1 && n != 2 && n != 4 && n != 8 {
		return nil
	}
	return func(e *env, b []byte) []byte {
		data := e.first(x.memory, uint64(uint32(count.number(e)))*n)
		for i := uint64(0); i < uint64(len(data)); i += n {
			if i > 0 {
				b = append(b, ' ')
			}
			b = strconv.AppendUint(b, word(data[i:i+n], order), 10)
		}
		return b
	}
}

// appendMask appends an array of longs as one number, with a comma after each 32 bits.
func (p *parser) appendMask(b, data []byte) []byte {
	long, start := p.format.LongSize, len(b)
	for i := len(data) - long; i >= 0; i -= long {
		v := word(data[i:i+long], p.format.ByteOrder)
		for shift := 8*long - 32; shift >= 0; shift -= 32 {
			if len(b) > start {
				b = append(b, ',')
			}
			b = appendDigits(b, v>>shift&0xffffffff, 8)
		}
	}
	return b
}

package printfmt

import (
	"bytes"
	"encoding/binary"
	"strconv"

	"github.com/perfsym/perfsym/perfdata/tracepoint"
)

// The three ways to evaluate an expression.
type (
	number func(*env) uint64         // extended to 64 bits as its type says
	text   func(*env, []byte) []byte // appends
	memory func(*env) []byte         // what a pointer into the sample points at
)

// An expr is a compiled expression. It has those ways of evaluation that suit
// it, and none if it needs something that only the kernel knows.
type expr struct {
	number number
	typ    ctype // of number
	text   text
	memory memory

	constant bool              // number needs no sample
	literal  *string           // it is this string
	field    *tracepoint.Field // it is this field
	list     []*expr           // it is these, in braces
	unknown  string            // the name that keeps it from being evaluated
	depth    int
}

// A ctype is an integer type of C.
type ctype struct {
	size   int
	signed bool
}

var cInt = ctype{4, true}

// convert returns v as a value of type t.
func (t ctype) convert(v uint64) uint64 {
	unused := uint(64-8*t.size) & 63
	if t.signed {
		return uint64(int64(v<<unused) >> unused)
	}
	return v << unused >> unused
}

// promoted returns the type in which C computes with values of type t.
func (t ctype) promoted() ctype {
	if t.size < cInt.size {
		return cInt
	}
	return t
}

// common returns the type to which C converts the two operands of an operator.
func common(a, b ctype) ctype {
	a, b = a.promoted(), b.promoted()
	if a.size < b.size || a.size == b.size && a.signed {
		return b
	}
	return a
}

func constant(t ctype, v uint64) *expr {
	v = t.convert(v)
	return &expr{number: func(*env) uint64 { return v }, typ: t, constant: true}
}

func literal(s string) *expr {
	return &expr{literal: &s, text: func(_ *env, b []byte) []byte { return append(b, s...) }}
}

// compute returns the number that fn makes from its operands. It is worked out
// at once if they are constants.
func compute(t ctype, fn number, operands ...*expr) *expr {
	x := &expr{number: fn, typ: t}
	fixed := true
	for _, o := range operands {
		if o.number == nil {
			return &expr{unknown: o.unknown}
		}
		fixed, x.depth = fixed && o.constant, max(x.depth, o.depth+1)
	}
	if fixed {
		var e env
		v := fn(&e)
		if !e.failed {
			return constant(t, v)
		}
	}
	return x
}

// fieldExpr returns REC->f.
func fieldExpr(f *tracepoint.Field, order binary.ByteOrder) *expr {
	x := &expr{field: f}
	x.memory = func(e *env) []byte {
		b, ok := f.Bytes(e.raw)
		e.failed = e.failed || !ok
		return b
	}
	if f.Kind == tracepoint.String || f.Kind == tracepoint.Array {
		x.text = stringIn(x.memory)
		return x
	}
	x.typ = ctype{f.Size, f.Kind == tracepoint.Int}
	x.number = load(f.Offset, x.typ, order)
	return x
}

// load returns the number at a fixed place in the sample. Most arguments are
// such, so it goes around [tracepoint.Value].
func load(off int, t ctype, order binary.ByteOrder) number {
	little, end := order == binary.LittleEndian, off+t.size
	return func(e *env) uint64 {
		switch {
		case little && off+8 <= len(e.raw):
			return t.convert(binary.LittleEndian.Uint64(e.raw[off:]))
		case end <= len(e.raw):
			return t.convert(word(e.raw[off:end], order))
		}
		e.failed = true
		return 0
	}
}

func (e *env) numberIn(v tracepoint.Value) uint64 {
	e.failed = e.failed || v.Kind() == tracepoint.Invalid
	return v.Uint()
}

// stringIn returns the C string that m points at.
func stringIn(m memory) text {
	return func(e *env, b []byte) []byte {
		s := m(e)
		if n := bytes.IndexByte(s, 0); n >= 0 {
			s = s[:n]
		}
		return append(b, s...)
	}
}

// asText returns what %s makes of x, or nil. A number is the address of one of
// the kernel's strings.
func (x *expr) asText(f *tracepoint.Format) text {
	if x.text != nil || x.number == nil {
		return x.text
	}
	return func(e *env, b []byte) []byte {
		addr := x.number(e)
		if s, ok := f.StringAt(addr); ok {
			return append(b, s...)
		}
		return strconv.AppendUint(b, addr, 16)
	}
}

var zeros [4096]byte

// index returns x[i].
func index(x, i *expr, order binary.ByteOrder) *expr {
	f := x.field
	if f == nil || x.number != nil || i.number == nil {
		return &expr{unknown: i.unknown}
	}
	if i.constant && f.Offset+f.Size <= len(zeros) {
		// An element that a sample of zeros has is in the same place in all.
		n := int(i.number(nil))
		if v := f.Value(zeros[:f.Offset+f.Size]).Index(n); v.Kind() != tracepoint.Invalid {
			t := ctype{len(v.Bytes()), v.Kind() == tracepoint.Int}
			return &expr{number: load(f.Offset+n*t.size, t, order), typ: t}
		}
	}
	element := func(e *env) uint64 { return e.numberIn(f.Value(e.raw).Index(int(i.number(e)))) }
	if f.Kind == tracepoint.String {
		rest := advance(x, i).memory
		element = func(e *env) uint64 {
			b := rest(e)
			if len(b) == 0 {
				e.failed = true
				return 0
			}
			return uint64(b[0])
		}
	}
	return &expr{number: element, typ: ctype{size: 8}, depth: i.depth + 1}
}

// advance returns x+n for a pointer to bytes.
func advance(x, n *expr) *expr {
	rest := func(e *env) []byte {
		b, skip := x.memory(e), n.number(e)
		if skip > uint64(len(b)) {
			e.failed = true
			return nil
		}
		return b[skip:]
	}
	return &expr{memory: rest, text: stringIn(rest), depth: max(x.depth, n.depth) + 1}
}

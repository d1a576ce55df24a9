package printfmt

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/perfsym/perfsym/internal/grow"
)

// verbSyntax matches the flags, width, precision, length and conversion of a
// verb. As in the kernel, %p takes all letters and digits that follow it.
var verbSyntax = regexp.MustCompile(`%([-+ #0]*)(\*|\d*)(\.\*|\.\d*)?(hh|h|ll|[lLqjzZt])?(p[[:alnum:]]*|.|$)`)

// A verb is one conversion of printf.
type verb struct {
	left, zeros, alternate bool
	sign                   string // of a number that is not negative
	width, precision       number // nil if not given
	digits                 int    // the width, if it is a number
	size                   int    // of an integer
	conversion             string
}

// compileVerbs makes the pieces of the program from printf's arguments.
func (p *Program) compileVerbs(format string, args []*expr) error {
	var missing error
	next := func() *expr {
		if len(args) == 0 {
			missing = errors.New("a verb has no argument")
			return new(expr)
		}
		x := args[0]
		args = args[1:]
		return x
	}
	amount := func(s string) number {
		if s != "*" {
			n, _ := strconv.Atoi(s) // none is 0, and too many digits are the largest int
			return constant(cInt, uint64(min(n, maxWidth))).number
		}
		x := cast(cInt, next())
		if x.number == nil {
			missing = errors.New("a width is no number")
		}
		return x.number
	}

	end := 0
	for _, at := range verbSyntax.FindAllStringSubmatchIndex(format, -1) {
		part := func(i int) string { return format[max(at[2*i], 0):max(at[2*i+1], 0)] }
		before := format[end:at[0]]
		end = at[1]
		v := newVerb(part(1), part(4), part(5), p.format.LongSize)
		if v.conversion == "%" {
			p.pieces = append(p.pieces, piece{before: before + "%"})
			continue
		}
		if part(2) != "" {
			v.width = amount(part(2))
			v.digits, _ = strconv.Atoi(part(2)) // a star gives 0
			v.digits = min(v.digits, maxWidth)
		}
		if part(3) != "" {
			v.precision = amount(part(3)[1:])
		}
		arg := next()
		converted := p.convert(v, arg)
		if converted == nil || missing != nil {
			return cmp.Or(missing, fmt.Errorf("cannot print %.40q for %.40q", cmp.Or(arg.unknown, "the argument"), part(0)))
		}
		p.pieces = append(p.pieces, piece{before, converted})
	}
	p.pieces = append(p.pieces, piece{before: format[end:]})
	return nil
}

func newVerb(flags, length, conversion string, long int) *verb {
	has := func(flag string) bool { return strings.Contains(flags, flag) }
	v := &verb{left: has("-"), zeros: has("0"), alternate: has("#"), conversion: conversion}
	if has("+") {
		v.sign = "+"
	} else if has(" ") {
		v.sign = " "
	}
	v.size = cmp.Or(map[string]int{"": 4, "hh": 1, "h": 2, "ll": 8, "L": 8, "q": 8, "j": 8}[length], long)
	return v
}

// convert returns what v makes of x, or nil if they do not go together.
func (p *Program) convert(v *verb, x *expr) text {
	switch c := v.conversion; {
	case c == "s":
		return v.padded(v.cut(x.asText(p.format)))
	case strings.HasPrefix(c, "p"):
		return p.pointer(v, x)
	case x.number == nil || len(c) != 1:
		return nil
	case c == "c":
		return v.padded(func(e *env, b []byte) []byte { return append(b, byte(x.number(e))) })
	case strings.Contains("diuxXo", c):
		return v.integer(x.number)
	}
	return nil
}

// cut limits t to the verb's precision.
func (v *verb) cut(t text) text {
	if t == nil || v.precision == nil {
		return t
	}
	return func(e *env, b []byte) []byte {
		start := len(b)
		b = t(e, b)
		if n := v.precision(e); n < uint64(len(b)-start) {
			b = b[:start+int(n)]
		}
		return b
	}
}

// padded fills t up to the verb's width.
func (v *verb) padded(t text) text {
	if t == nil || v.width == nil {
		return t
	}
	return func(e *env, b []byte) []byte {
		start, width := len(b), int64(v.width(e))
		b = t(e, b)
		if !v.left && width >= 0 {
			return grow.Pad(b, start, int(min(width, maxWidth)), ' ')
		}
		return grow.Pad(b, len(b), int(min(max(width, -width), maxWidth))-(len(b)-start), ' ')
	}
}

func (v *verb) integer(x number) text {
	c := v.conversion
	t := ctype{v.size, c == "d" || c == "i"}
	base := cmp.Or(map[string]int{"x": 16, "X": 16, "o": 8}[c], 10)
	// The usual verbs, such as %d, %lx and %08lx, take a short way.
	switch plain := v.precision == nil && !v.alternate && v.sign == "" && !v.left; {
	case plain && v.width == nil && t.signed:
		return func(e *env, b []byte) []byte { return strconv.AppendInt(b, int64(t.convert(x(e))), 10) }
	case plain && c == "x" && (v.width == nil || v.zeros && v.digits > 0):
		return func(e *env, b []byte) []byte { return appendDigits(b, t.convert(x(e)), v.digits) }
	}
	prefix := ""
	if v.alternate && base != 10 {
		prefix = strings.TrimSuffix("0"+c, "o")
	}
	return v.padded(func(e *env, b []byte) []byte {
		n, start := t.convert(x(e)), len(b)
		switch {
		case t.signed && int64(n) < 0:
			b, n = append(b, '-'), -n
		case t.signed:
			b = append(b, v.sign...)
		case n != 0:
			b = append(b, prefix...)
		}
		digits := len(b)
		b = strconv.AppendUint(b, n, base)
		if c == "X" {
			copy(b[digits:], bytes.ToUpper(b[digits:]))
		}
		switch {
		case v.precision != nil:
			return grow.Pad(b, digits, int(min(int64(v.precision(e)), maxWidth)), '0')
		case v.zeros && !v.left && v.width != nil:
			return grow.Pad(b, digits, int(min(max(int64(v.width(e)), 0), maxWidth))-(digits-start), '0')
		}
		return b
	})
}

// appendDigits appends n in hexadecimal, with at least the given number of digits.
func appendDigits(b []byte, n uint64, least int) []byte {
	start, count := len(b), max(least, (bits.Len64(n|1)+3)/4)
	b = slices.Grow(b, count)[:start+count]
	for i := len(b) - 1; i >= start; i-- {
		b[i] = "0123456789abcdef"[n&15]
		n >>= 4
	}
	return b
}

package printfmt

import (
	"cmp"

	"github.com/perfsym/perfsym/perfdata/tracepoint"
)

// precedence ranks the binary operators.
var precedence = map[string]int{
	"||": 1, "&&": 2, "|": 3, "^": 4, "&": 5, "==": 6, "!=": 6, "<": 7, "<=": 7, ">": 7, ">=": 7,
	"<<": 8, ">>": 8, "+": 9, "-": 9, "*": 10, "/": 10, "%": 10,
}

// comparisons gives the result of each for less, equal and greater.
var comparisons = map[string][3]uint64{
	"<": {1, 0, 0}, "<=": {1, 1, 0}, "==": {0, 1, 0}, "!=": {1, 0, 1}, ">=": {0, 1, 1}, ">": {0, 0, 1},
}

// arithmetic holds the operators whose bits do not depend on the sign.
var arithmetic = map[string]func(a, b uint64) uint64{
	"|": func(a, b uint64) uint64 { return a | b },
	"^": func(a, b uint64) uint64 { return a ^ b },
	"&": func(a, b uint64) uint64 { return a & b },
	"+": func(a, b uint64) uint64 { return a + b },
	"-": func(a, b uint64) uint64 { return a - b },
	"*": func(a, b uint64) uint64 { return a * b },
}

func truth(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

func unary(op string, x *expr) *expr {
	t := x.typ.promoted()
	switch op {
	case "-":
		return compute(t, func(e *env) uint64 { return t.convert(-x.number(e)) }, x)
	case "~":
		return compute(t, func(e *env) uint64 { return t.convert(^x.number(e)) }, x)
	case "!":
		return compute(cInt, func(e *env) uint64 { return truth(x.number(e) == 0) }, x)
	case "&":
		return &expr{memory: x.memory, depth: x.depth}
	}
	return x
}

func cast(t ctype, x *expr) *expr {
	if x.number != nil && x.typ == t {
		return x
	}
	return compute(t, func(e *env) uint64 { return t.convert(x.number(e)) }, x)
}

func operate(op string, x, y *expr) *expr {
	if op == "+" && x.field != nil && x.field.Kind == tracepoint.String && y.number != nil {
		return advance(x, y)
	}
	a, b, t := x.number, y.number, common(x.typ, y.typ)
	if results, ok := comparisons[op]; ok {
		return compute(cInt, func(e *env) uint64 {
			a, b := t.convert(a(e)), t.convert(b(e))
			if t.signed {
				return results[1+cmp.Compare(int64(a), int64(b))]
			}
			return results[1+cmp.Compare(a, b)]
		}, x, y)
	}
	switch op {
	case "||":
		return compute(cInt, func(e *env) uint64 { return truth(a(e) != 0 || b(e) != 0) }, x, y)
	case "&&":
		return compute(cInt, func(e *env) uint64 { return truth(a(e) != 0 && b(e) != 0) }, x, y)
	case "<<":
		t = x.typ.promoted()
		return compute(t, func(e *env) uint64 { return t.convert(a(e) << b(e)) }, x, y)
	case ">>":
		t = x.typ.promoted()
		if t.signed {
			return compute(t, func(e *env) uint64 { return uint64(int64(a(e)) >> b(e)) }, x, y)
		}
		return compute(t, func(e *env) uint64 { return a(e) >> b(e) }, x, y)
	case "/", "%":
		return compute(t, func(e *env) uint64 { return e.divide(t, t.convert(a(e)), t.convert(b(e)), op == "%") }, x, y)
	}
	fn := arithmetic[op]
	return compute(t, func(e *env) uint64 { return t.convert(fn(a(e), b(e))) }, x, y)
}

func (e *env) divide(t ctype, a, b uint64, remainder bool) uint64 {
	if b == 0 {
		e.failed = true
		return 0
	}
	q := a / b
	if t.signed {
		q = uint64(int64(a) / int64(b))
	}
	if remainder {
		return t.convert(a - q*b)
	}
	return t.convert(q)
}

// conditional returns c ? x : y.
func conditional(f *tracepoint.Format, c, x, y *expr) *expr {
	if x.text == nil && y.text == nil {
		t := common(x.typ, y.typ)
		return compute(t, func(e *env) uint64 {
			if c.number(e) != 0 {
				return t.convert(x.number(e))
			}
			return t.convert(y.number(e))
		}, c, x, y)
	}
	yes, no := x.asText(f), y.asText(f)
	if c.number == nil || yes == nil || no == nil {
		return &expr{unknown: cmp.Or(c.unknown, x.unknown, y.unknown)}
	}
	return &expr{depth: max(c.depth, x.depth, y.depth) + 1, text: func(e *env, b []byte) []byte {
		if c.number(e) != 0 {
			return yes(e, b)
		}
		return no(e, b)
	}}
}

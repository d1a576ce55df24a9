package printfmt

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/perfsym/perfsym/perfdata/tracepoint"
)

// token matches one token of C.
var token = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)+'|\w+|->|<<|>>|&&|\|\||[<>=!]=|\S`)

// A parser compiles expressions as it reads them. Its first error sticks, and
// ends the tokens.
type parser struct {
	format *tracepoint.Format
	tokens []string
	depth  int
	err    error
}

// parse returns the expressions of a print fmt. There is at least one.
func parse(f *tracepoint.Format) ([]*expr, error) {
	p := &parser{format: f, tokens: token.FindAllString(f.Print, -1)}
	args := p.list("")
	if len(args) == 0 {
		p.fail("the print fmt is empty")
	}
	return args, p.err
}

func (p *parser) fail(format string, args ...any) *expr {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
	p.tokens = nil
	return new(expr)
}

// peek returns the token i places ahead, which is empty at the end.
func (p *parser) peek(i int) string {
	if i < len(p.tokens) {
		return p.tokens[i]
	}
	return ""
}

func (p *parser) next() string {
	t := p.peek(0)
	p.tokens = p.tokens[min(1, len(p.tokens)):]
	return t
}

// accept takes the given tokens if they come next.
func (p *parser) accept(tokens ...string) bool {
	n := len(tokens)
	if n > len(p.tokens) || !slices.Equal(p.tokens[:n], tokens) {
		return false
	}
	p.tokens = p.tokens[n:]
	return true
}

func (p *parser) expect(want string) {
	got := p.next()
	if got != want {
		p.fail("found %.40q in place of %q", got, want)
	}
}

// list reads expressions with commas between them, and the token that ends them.
func (p *parser) list(end string) (list []*expr) {
	for p.peek(0) != end {
		list = append(list, p.expr())
		if !p.accept(",") {
			break
		}
	}
	p.expect(end)
	return list
}

// nested calls read, within the limit of depth.
func (p *parser) nested(read func() *expr) *expr {
	p.depth++
	defer func() { p.depth-- }()
	if p.depth <= 2*maxDepth { // a pair of parentheses counts twice
		x := read()
		if x.depth <= maxDepth {
			return x
		}
	}
	return p.fail("an expression is more than %d levels deep", maxDepth)
}

func (p *parser) expr() *expr {
	return p.nested(func() *expr {
		c := p.binary(1)
		if !p.accept("?") {
			return c
		}
		x := p.expr()
		p.expect(":")
		return conditional(p.format, c, x, p.expr())
	})
}

// binary reads operands joined by operators of at least the given precedence.
func (p *parser) binary(least int) *expr {
	x := p.nested(p.unary)
	for precedence[p.peek(0)] >= least {
		op := p.next()
		x = operate(op, x, p.binary(precedence[op]+1))
	}
	return x
}

func (p *parser) unary() *expr {
	switch op := p.peek(0); op {
	case "-", "+", "~", "!", "&":
		p.next()
		return unary(op, p.nested(p.unary))
	case "sizeof":
		p.next()
		return p.sizeof()
	}
	if words := p.typeName(); words != nil {
		return castTo(words, p.nested(p.unary), p.format.LongSize)
	}
	x := p.primary()
	for p.accept("[") {
		x = index(x, p.expr(), p.format.ByteOrder)
		p.expect("]")
	}
	return x
}

func (p *parser) sizeof() *expr {
	size := 0
	if words := p.typeName(); words != nil {
		size = typeOf(words, p.format.LongSize).size
	} else if x := p.nested(p.unary); x.field != nil {
		size = x.field.Size
	}
	if size == 0 {
		return &expr{unknown: "sizeof"}
	}
	return constant(ctype{size: p.format.LongSize}, uint64(size))
}

// typeName takes the name of a type in parentheses, if that comes next, and
// returns its words and stars.
func (p *parser) typeName() []string {
	if p.peek(0) != "(" || !isName(p.peek(1)) {
		return nil
	}
	n := 2
	for isName(p.peek(n)) && p.peek(n-1) != "*" || p.peek(n) == "*" || p.peek(n) == "const" {
		n++
	}
	if p.peek(n) != ")" {
		return nil
	}
	// One unknown word may be a constant, unless an operand follows it.
	words, after := p.tokens[1:n], p.peek(n+1)
	if len(words) == 1 && typeOf(words, p.format.LongSize).size == 0 && !isName(after) && !isNumber(after) && after != "(" && after != "~" {
		return nil
	}
	p.tokens = p.tokens[n+1:]
	return words
}

func (p *parser) primary() *expr {
	if p.accept("REC", "->") || p.accept("(", "REC", ")", "->") {
		return p.field()
	}
	switch t := p.next(); {
	case t == "(":
		x := p.expr()
		p.expect(")")
		return x
	case t == "{":
		return &expr{list: p.list("}")}
	case isQuoted(t, '"'):
		var s strings.Builder
		s.WriteString(unquote(t))
		for isQuoted(p.peek(0), '"') {
			s.WriteString(unquote(p.next()))
		}
		return literal(s.String())
	case isQuoted(t, '\''):
		return constant(cInt, uint64(unquote(t)[0]))
	case isNumber(t):
		return p.integer(t)
	case t == "true", t == "false", t == "NULL":
		return constant(cInt, truth(t == "true"))
	case isName(t) && p.peek(0) == "(":
		p.next()
		return p.call(t)
	case isName(t):
		return &expr{unknown: t}
	default:
		return p.fail("found %.40q in place of an operand", t)
	}
}

// field reads the name of a field.
func (p *parser) field() *expr {
	name := p.next()
	if name == "ent" && p.accept(".") { // the kernel's struct of the common fields
		name = "common_" + p.next()
	}
	f := p.format.Field(name)
	if f == nil {
		return p.fail("there is no field %.40q", name)
	}
	return fieldExpr(f, p.format.ByteOrder)
}

// integer gives a literal the first type that holds it, among those that C allows.
func (p *parser) integer(t string) *expr {
	digits := strings.TrimRight(t, "uUlL")
	v, err := strconv.ParseUint(digits, 0, 64)
	if err != nil {
		return p.fail("%.40q is no integer", t)
	}
	suffix := strings.ToLower(t[len(digits):])
	unsigned := strings.Contains(suffix, "u")
	for _, size := range []int{4, p.format.LongSize, 8}[min(strings.Count(suffix, "l"), 2):] {
		switch {
		case !unsigned && v>>(8*size-1) == 0:
			return constant(ctype{size, true}, v)
		case (unsigned || digits[0] == '0') && v>>(8*size) == 0:
			return constant(ctype{size, false}, v)
		}
	}
	return constant(ctype{size: 8}, v)
}

func isNumber(t string) bool { return t != "" && '0' <= t[0] && t[0] <= '9' }

func isName(t string) bool {
	return t != "" && (t[0] == '_' || 'a' <= t[0]|0x20 && t[0]|0x20 <= 'z')
}

func isQuoted(t string, quote byte) bool { return len(t) >= 2 && t[0] == quote }

// unquote returns the bytes that a literal of a string or a character stands for.
func unquote(t string) string {
	var out []byte
	for s := t[1 : len(t)-1]; s != ""; {
		c, rest := rune(s[0]), s[1:]
		if c == '\\' {
			var err error
			c, _, rest, err = strconv.UnquoteChar(s, 0)
			if err != nil { // as for a quote, or \0, which Go lacks
				c, rest = rune(s[1]), s[2:]
				if c == '0' {
					c = 0
				}
			}
		}
		out, s = append(out, byte(c)), rest
	}
	return string(out)
}

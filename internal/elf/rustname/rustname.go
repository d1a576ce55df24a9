// Package rustname demangles the symbols of Rust programs, in the legacy scheme
// and in v0 (RFC 2603).
//
// It stands before github.com/ianlancetaylor/demangle, which misreads a closure
// inside a closure, and turns __rust_alloc into _rust_alloc. It leaves Unicode
// identifiers and constants other than integers and booleans to that package.
package rustname

import (
	"strconv"
	"strings"
)

// Demangle returns the path that name encodes, without hashes, and whether it
// could decode name.
func Demangle(name string) (string, bool) {
	rest, ok := strings.CutPrefix(name, "_R")
	if !ok {
		return legacy(name)
	}
	// The instantiating crate and a suffix may follow the path; neither is shown.
	// With anything else there, name is no Rust but C, such as _RC4_set_key.
	rest, _, _ = strings.Cut(rest, ".")
	p := parser{in: rest}
	p.path(true)
	path := string(p.out)
	if p.pos < len(rest) {
		p.path(false)
	}
	return path, !p.failed && p.pos == len(rest)
}

// Back references can make the output exponential in the input, or endless.
const (
	maxSteps = 1 << 16
	maxDepth = 256
	maxOut   = 1 << 16
)

// A parser prints a v0 name while it reads it. After a failure it reads zeros.
type parser struct {
	in        string
	pos       int
	out       []byte
	lifetimes uint64 // bound by the enclosing for<...>
	steps     int
	depth     int
	failed    bool
}

func (p *parser) next() byte {
	if p.failed || p.pos >= len(p.in) {
		p.failed = true
		return 0
	}
	p.pos++
	return p.in[p.pos-1]
}

func (p *parser) eat(c byte) bool {
	if p.failed || p.pos >= len(p.in) || p.in[p.pos] != c {
		return false
	}
	p.pos++
	return true
}

func (p *parser) print(parts ...string) {
	for _, s := range parts {
		p.out = append(p.out, s...)
	}
	p.failed = p.failed || len(p.out) > maxOut
}

// enter starts a path, type or constant, and returns its tag. The caller must
// call leave.
func (p *parser) enter() byte {
	p.steps, p.depth = p.steps+1, p.depth+1
	p.failed = p.failed || p.steps > maxSteps || p.depth > maxDepth
	return p.next()
}

func (p *parser) leave() { p.depth-- }

// list reads items up to an E, printing sep between them, and counts them.
func (p *parser) list(sep string, item func()) (n int) {
	for ; !p.failed && !p.eat('E'); n++ {
		if n > 0 {
			p.print(sep)
		}
		item()
	}
	return n
}

// base62 reads a number that ends in "_". Alone that is 0, and "0_" is 1.
func (p *parser) base62() (n uint64) {
	const digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	if p.eat('_') {
		return 0
	}
	for !p.failed && !p.eat('_') {
		d := strings.IndexByte(digits, p.next())
		n, p.failed = n*62+uint64(d), d < 0
	}
	return n + 1
}

// optional reads a number after tag, counting from 1, or returns 0.
func (p *parser) optional(tag byte) uint64 {
	if !p.eat(tag) {
		return 0
	}
	return p.base62() + 1
}

func (p *parser) identifier() string {
	start := p.pos
	// A length has no leading zeros, so "00" is two empty identifiers.
	if !p.eat('0') {
		p.pos = len(p.in) - len(strings.TrimLeft(p.in[p.pos:], "0123456789"))
	}
	n, err := strconv.Atoi(p.in[start:p.pos])
	if p.eat('_'); err != nil || n > len(p.in)-p.pos {
		p.failed = true
		return ""
	}
	p.pos += n
	return p.in[p.pos-n : p.pos]
}

// backref runs read at the earlier position that follows a B.
func (p *parser) backref(read func()) {
	target := p.base62()
	if p.failed = p.failed || target >= uint64(p.pos); !p.failed {
		resume := p.pos
		p.pos = int(target)
		read()
		p.pos = resume
	}
}

// path reads a path. That of a value has "::" before generic arguments.
func (p *parser) path(value bool) {
	if p.openPath(value) {
		p.print(">")
	}
}

// openPath is path without the ">" after generic arguments. It reports whether
// one is due.
func (p *parser) openPath(value bool) (open bool) {
	defer p.leave()
	switch tag := p.enter(); tag {
	case 'C':
		p.optional('s')
		p.print(p.identifier())
	case 'M', 'X', 'Y':
		if tag != 'Y' { // the module of the impl, which is not shown
			shown := len(p.out)
			p.optional('s')
			p.path(false)
			p.out = p.out[:shown]
		}
		p.print("<")
		if p.typ(); tag != 'M' {
			p.print(" as ")
			p.path(false)
		}
		p.print(">")
	case 'N':
		namespace := p.next()
		p.path(value)
		p.member(namespace, p.optional('s'), p.identifier())
	case 'I':
		if p.path(value); value {
			p.print("::")
		}
		p.print("<")
		p.list(", ", p.argument)
		return true
	case 'B':
		p.backref(func() { open = p.openPath(value) })
	default:
		p.failed = true
	}
	return open
}

func (p *parser) member(namespace byte, index uint64, name string) {
	kind := string(rune(namespace))
	switch {
	case namespace >= 'a':
		if name != "" {
			p.print("::", name)
		}
		return
	case namespace == 'C':
		kind = "closure"
	case namespace == 'S':
		kind = "shim"
	}
	if name != "" {
		kind += ":" + name
	}
	p.print("::{", kind, "#", strconv.FormatUint(index, 10), "}")
}

package rustname

import (
	"strconv"
	"strings"
)

var basicTypes = [256]string{
	'a': "i8", 'b': "bool", 'c': "char", 'd': "f64", 'e': "str", 'f': "f32", 'h': "u8",
	'i': "isize", 'j': "usize", 'l': "i32", 'm': "u32", 'n': "i128", 'o': "u128", 'p': "_",
	's': "i16", 't': "u16", 'u': "()", 'v': "...", 'x': "i64", 'y': "u64", 'z': "!",
}

func (p *parser) argument() {
	switch {
	case p.eat('L'):
		p.print(p.lifetime(p.base62()))
	case p.eat('K'):
		p.constant()
	default:
		p.typ()
	}
}

// lifetime names the lifetime that was bound index places back.
func (p *parser) lifetime(index uint64) string {
	if index == 0 {
		return "'_"
	}
	p.failed = p.failed || index > p.lifetimes
	return "'" + string(rune('a'+p.lifetimes-index))
}

// binder reads an optional for<...> and runs read in its scope.
func (p *parser) binder(read func()) {
	outer, n := p.lifetimes, p.optional('G')
	if p.failed = p.failed || n > 26-outer; p.failed {
		return
	}
	var names []string
	for range n {
		p.lifetimes++
		names = append(names, p.lifetime(1))
	}
	if n > 0 {
		p.print("for<", strings.Join(names, ", "), "> ")
	}
	read()
	p.lifetimes = outer
}

func (p *parser) typ() {
	defer p.leave()
	switch tag := p.enter(); tag {
	case 'A', 'S':
		p.print("[")
		if p.typ(); tag == 'A' {
			p.print("; ")
			p.constant()
		}
		p.print("]")
	case 'T':
		if p.print("("); p.list(", ", p.typ) == 1 {
			p.print(",")
		}
		p.print(")")
	case 'R', 'Q':
		p.print("&")
		if index := p.optional('L'); index > 1 {
			p.print(p.lifetime(index-1), " ")
		}
		if tag == 'Q' {
			p.print("mut ")
		}
		p.typ()
	case 'P':
		p.print("*const ")
		p.typ()
	case 'O':
		p.print("*mut ")
		p.typ()
	case 'F':
		p.binder(p.signature)
	case 'D':
		p.print("dyn ")
		p.binder(func() { p.list(" + ", p.trait) })
		if index := p.optional('L'); index > 1 {
			p.print(" + ", p.lifetime(index-1))
		}
	case 'B':
		p.backref(p.typ)
	default:
		if name := basicTypes[tag]; name != "" {
			p.print(name)
		} else if !p.failed {
			p.pos--
			p.path(false)
		}
	}
}

func (p *parser) signature() {
	if p.eat('U') {
		p.print("unsafe ")
	}
	if p.eat('K') {
		abi := "C"
		if !p.eat('C') {
			abi = strings.ReplaceAll(p.identifier(), "_", "-")
		}
		p.print(`extern "`, abi, `" `)
	}
	p.print("fn(")
	p.list(", ", p.typ)
	if p.print(")"); !p.eat('u') {
		p.print(" -> ")
		p.typ()
	}
}

// trait reads a bound of a dyn type. Associated types join its generic arguments.
func (p *parser) trait() {
	open := p.openPath(false)
	for ; p.eat('p'); open = true {
		if open {
			p.print(", ")
		} else {
			p.print("<")
		}
		p.print(p.identifier(), " = ")
		p.typ()
	}
	if open {
		p.print(">")
	}
}

func (p *parser) constant() {
	defer p.leave()
	switch tag := p.enter(); {
	case tag == 'p':
		p.print("_")
	case tag == 'B':
		p.backref(p.constant)
	case strings.IndexByte("abhijlmnostxy", tag) >= 0:
		if p.eat('n') {
			p.print("-")
		}
		hex, _, ok := strings.Cut(p.in[p.pos:], "_")
		if p.failed = p.failed || !ok; p.failed {
			return
		}
		p.pos += len(hex) + 1
		switch n, err := strconv.ParseUint(hex, 16, 64); {
		case err != nil: // 128 bits
			p.print("0x", hex)
		case tag == 'b':
			p.print(strconv.FormatBool(n != 0))
		default:
			p.print(strconv.FormatUint(n, 10))
		}
	default:
		p.failed = true
	}
}

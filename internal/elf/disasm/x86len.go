package disasm

// The tables give, for each opcode of 64-bit mode, what follows it:
//
//	.  nothing           m  a ModRM byte and what that implies
//	b  1 byte            B  the same as m, then 1 byte
//	w  2 bytes           Z  the same as m, then what z has
//	e  3 bytes           t  the same as m; a TEST then has an immediate
//	d  4 bytes           r  a ModRM byte that always names registers
//	z  4 bytes, or 2 with an operand-size prefix
//	v  the same as z, or 8 bytes with REX.W
//	a  8 bytes, or 4 with an address-size prefix
//	p  a prefix          x  an escape          -  invalid
const (
	oneByte = "" +
		"mmmmbz--mmmmbz-x" + // 00
		"mmmmbz--mmmmbz--" + // 10
		"mmmmbzp-mmmmbzp-" + // 20
		"mmmmbzp-mmmmbzp-" + // 30
		"pppppppppppppppp" + // 40
		"................" + // 50
		"--xmppppzZbB...." + // 60
		"bbbbbbbbbbbbbbbb" + // 70
		"BZ-Bmmmmmmmmmmmm" + // 80
		"..........-....." + // 90
		"aaaa....bz......" + // a0
		"bbbbbbbbvvvvvvvv" + // b0
		"BBw.xxBZe.w..b-." + // c0
		"mmmm-x-.mmmmmmmm" + // d0
		"bbbbbbbbdd-b...." + // e0
		"p.pp..tt......mm" //  f0

	twoByte = "" + // after 0f
		"mmmm-.....-.-m.B" + // 00
		"mmmmmmmmmmmmmmmm" + // 10
		"rrrr----mmmmmmmm" + // 20
		"......-.x-x-----" + // 30
		"mmmmmmmmmmmmmmmm" + // 40
		"mmmmmmmmmmmmmmmm" + // 50
		"mmmmmmmmmmmmmmmm" + // 60
		"BBBBmmm.mm--mmmm" + // 70
		"dddddddddddddddd" + // 80
		"mmmmmmmmmmmmmmmm" + // 90
		"...mBmmm...mBmmm" + // a0
		"mmmmmmmmmmBmmmmm" + // b0
		"mmBmBBBm........" + // c0
		"mmmmmmmmmmmmmmmm" + // d0
		"mmmmmmmmmmmmmmmm" + // e0
		"mmmmmmmmmmmmmmmm" //  f0
)

const maxX86Len = 15

// x86Len returns the length of the instruction that starts code, or 0 if it is
// invalid or cut. It knows the shape of each encoding, not the instructions.
func x86Len(code []byte) int {
	var d x86Reader
	size := copy(d.code[:maxX86Len], code)
	shape := d.opcode()
	if shape == '-' {
		return 0
	}
	d.operands(shape)
	if d.n > size {
		return 0
	}
	return d.n
}

// An x86Reader measures one instruction.
type x86Reader struct {
	code                 [2 * maxX86Len]byte // padded, so that a cut instruction only reads zeros
	n                    int                 // bytes read
	op                   byte
	data16, addr32, wide bool
	repne                bool
}

func (d *x86Reader) next() byte {
	d.n++
	return d.code[d.n-1]
}

// opcode reads the prefixes and the opcode, and returns its table entry.
func (d *x86Reader) opcode() byte {
	for d.op = d.next(); oneByte[d.op] == 'p'; d.op = d.next() {
		d.wide = d.op&0xf8 == 0x48 // a REX prefix counts only if it is the last
		d.data16 = d.data16 || d.op == 0x66
		d.addr32 = d.addr32 || d.op == 0x67
		d.repne = d.repne || d.op == 0xf2
	}
	payload := d.code[d.n]
	switch d.op {
	case 0x0f:
		return d.escaped()
	case 0xc5: // VEX
		return d.vector(1, 1)
	case 0xc4: // VEX
		return d.vector(2, payload&0x1f)
	case 0x62: // EVEX
		return d.vector(3, payload&7)
	case 0x8f:
		if payload&0x1f >= 8 { // AMD's XOP; otherwise it is a POP
			return d.vector(2, payload&0x1f)
		}
	case 0xd5: // REX2, of APX
		d.n++
		d.op, d.wide = d.next(), payload&8 != 0
		if payload&0x80 != 0 {
			return twoByte[d.op]
		}
	}
	return oneByte[d.op]
}

// escaped reads the rest of an opcode that starts with 0f.
func (d *x86Reader) escaped() byte {
	switch d.op = d.next(); {
	case d.op == 0x38:
		d.n++
		return 'm'
	case d.op == 0x3a:
		d.n++
		return 'B'
	case d.op == 0x78 && (d.data16 || d.repne):
		return 'e' // EXTRQ and INSERTQ have two registers and two immediates
	}
	return twoByte[d.op]
}

// vector reads the payload of a VEX, EVEX or XOP prefix and then an opcode of
// the given map.
func (d *x86Reader) vector(payload int, opcodeMap byte) byte {
	d.n += payload
	d.op = d.next()
	switch opcodeMap {
	case 1:
		if d.op == 0x77 || twoByte[d.op] == 'B' { // 77 is VZEROUPPER
			return twoByte[d.op]
		}
		return 'm'
	case 2, 5, 6, 9:
		return 'm'
	case 3, 8:
		return 'B'
	case 7, 10:
		return 'Z'
	case 4: // APX's forms of the integer instructions
		d.data16, d.wide = d.code[d.n-3]&3 == 1, d.code[d.n-3]&0x80 != 0
		switch shape := oneByte[d.op]; {
		case d.op == 0x24, d.op == 0x2c: // SHLD, SHRD
			return 'B'
		case shape == 'B', shape == 'Z', shape == 't':
			return shape
		}
		return 'm'
	}
	return '-'
}

// operands passes over what follows an opcode with the given table entry.
func (d *x86Reader) operands(shape byte) {
	z := 4
	if d.data16 && !d.wide {
		z = 2
	}
	switch shape {
	case 'm':
		d.modRM()
	case 'B':
		d.modRM()
		d.n++
	case 'Z':
		d.modRM()
		d.n += z
	case 't':
		switch isTest := d.modRM()>>3&7 < 2; {
		case isTest && d.op == 0xf6:
			d.n++
		case isTest:
			d.n += z
		}
	case 'b', 'r':
		d.n++
	case 'w':
		d.n += 2
	case 'e':
		d.n += 3
	case 'd':
		d.n += 4
	case 'z':
		d.n += z
	case 'v':
		if d.wide {
			z = 8
		}
		d.n += z
	case 'a':
		if d.n += 8; d.addr32 {
			d.n -= 4
		}
	}
}

// modRM reads a ModRM byte, with its index byte and displacement.
func (d *x86Reader) modRM() byte {
	b := d.next()
	mod, base := b>>6, b&7
	if mod != 3 && base == 4 {
		base = d.next() & 7
	}
	switch {
	case mod == 1:
		d.n++
	case mod == 2, mod == 0 && base == 5:
		d.n += 4
	}
	return b
}

package unwind

// The DWARF operations, DW_OP_*, that make sense in call frame information.
const (
	opDeref      = 0x06
	opConst1u    = 0x08 // then const1s, const2u and so on
	opConst8s    = 0x0f
	opConstu     = 0x10
	opConsts     = 0x11
	opDup        = 0x12
	opDrop       = 0x13
	opOver       = 0x14
	opPick       = 0x15
	opSwap       = 0x16
	opRot        = 0x17
	opAbs        = 0x19
	opAnd        = 0x1a
	opDiv        = 0x1b
	opMinus      = 0x1c
	opMod        = 0x1d
	opMul        = 0x1e
	opNeg        = 0x1f
	opNot        = 0x20
	opOr         = 0x21
	opPlus       = 0x22
	opPlusUconst = 0x23
	opShl        = 0x24
	opShr        = 0x25
	opShra       = 0x26
	opXor        = 0x27
	opBra        = 0x28
	opEq         = 0x29
	opGe         = 0x2a
	opGt         = 0x2b
	opLe         = 0x2c
	opLt         = 0x2d
	opNe         = 0x2e
	opSkip       = 0x2f
	opLit0       = 0x30
	opBreg0      = 0x70
	opBregx      = 0x92
	opDerefSize  = 0x94
	opNop        = 0x96
)

// maxOps ends an expression that loops. Real ones take a dozen operations.
const maxOps = 256

// An operands is the stack of an expression. Misuse makes it bad.
type operands struct {
	val [32]uint64
	n   int
	bad bool
}

func (s *operands) push(values ...uint64) {
	n := copy(s.val[s.n:], values)
	s.n += n
	s.bad = s.bad || n < len(values)
}

// pick returns the value that is i below the top.
func (s *operands) pick(i int) uint64 {
	if i >= s.n {
		s.bad = true
		return 0
	}
	return s.val[s.n-1-i]
}

func (s *operands) pop() uint64 {
	v := s.pick(0)
	s.n = max(s.n-1, 0)
	return v
}

// eval returns the value of an expression, which starts with *cfa on its stack
// unless cfa is nil.
func (w *walk) eval(expr []byte, cfa *uint64) (uint64, bool) {
	var s operands
	if cfa != nil {
		s.push(*cfa)
	}
	c := cursor{Data: expr}
	for ops := 0; c.More() && !s.bad; ops++ {
		switch op := c.Byte(); {
		case ops == maxOps:
			c.Fail("an expression takes more than %d operations", maxOps)
		case op-opBreg0 < 32, op == opBregx:
			n := uint64(op - opBreg0)
			if op == opBregx {
				n = c.ULEB()
			}
			v, ok := w.reg(w.arch.track(n))
			if !ok {
				return 0, false
			}
			s.push(v + uint64(c.SLEB()))
		case op == opDeref, op == opDerefSize:
			size := 8
			if op == opDerefSize {
				size = min(int(c.Byte()), 8)
			}
			v, ok := w.load(s.pop(), size)
			if !ok {
				return 0, false
			}
			s.push(v)
		case op == opSkip, op == opBra:
			delta := int(c.Int(2))
			if op == opSkip || s.pop() != 0 {
				c.MoveTo(uint64(c.Pos + delta))
			}
		default:
			s.apply(op, &c)
		}
	}
	v := s.pop()
	w.failure = BadTable
	return v, !s.bad && c.Err == nil
}

// apply carries out an operation that needs nothing but the stack.
func (s *operands) apply(op byte, c *cursor) {
	switch {
	case op-opLit0 < 32:
		s.push(uint64(op - opLit0))
		return
	case op >= opConst1u && op <= opConst8s:
		if size := uint8(1) << ((op - opConst1u) / 2); op%2 == 0 {
			s.push(c.Uint(size))
		} else {
			s.push(uint64(c.Int(size)))
		}
		return
	}
	switch op {
	case opNop:
	case opConstu:
		s.push(c.ULEB())
	case opConsts:
		s.push(uint64(c.SLEB()))
	case opDup:
		s.push(s.pick(0))
	case opOver:
		s.push(s.pick(1))
	case opPick:
		s.push(s.pick(int(c.Byte())))
	case opDrop:
		s.pop()
	case opSwap:
		s.push(s.pop(), s.pop())
	case opRot:
		top, second, third := s.pop(), s.pop(), s.pop()
		s.push(top, third, second)
	case opAbs:
		v := int64(s.pop())
		s.push(uint64(max(v, -v)))
	case opNeg:
		s.push(-s.pop())
	case opNot:
		s.push(^s.pop())
	case opPlusUconst:
		s.push(s.pop() + c.ULEB())
	default:
		y, x := s.pop(), s.pop()
		v, ok := binaryOp(op, x, y)
		s.push(v)
		s.bad = s.bad || !ok
	}
}

func binaryOp(op byte, x, y uint64) (v uint64, ok bool) {
	var holds bool
	switch op {
	case opAnd:
		return x & y, true
	case opOr:
		return x | y, true
	case opXor:
		return x ^ y, true
	case opPlus:
		return x + y, true
	case opMinus:
		return x - y, true
	case opMul:
		return x * y, true
	case opDiv, opMod:
		switch {
		case y == 0:
			return 0, false
		case op == opMod:
			return x % y, true
		}
		return uint64(int64(x) / int64(y)), true
	case opShl:
		return x << y, true
	case opShr:
		return x >> y, true
	case opShra:
		return uint64(int64(x) >> y), true
	case opEq:
		holds = x == y
	case opNe:
		holds = x != y
	case opGe:
		holds = int64(x) >= int64(y)
	case opGt:
		holds = int64(x) > int64(y)
	case opLe:
		holds = int64(x) <= int64(y)
	case opLt:
		holds = int64(x) < int64(y)
	default:
		return 0, false
	}
	if holds {
		return 1, true
	}
	return 0, true
}

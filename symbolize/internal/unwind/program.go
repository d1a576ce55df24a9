package unwind

// Call frame instructions, DW_CFA_*. The last three hold an operand in their
// low six bits.
const (
	cfaNop              = 0x00
	cfaSetLoc           = 0x01
	cfaAdvanceLoc1      = 0x02
	cfaAdvanceLoc2      = 0x03
	cfaAdvanceLoc4      = 0x04
	cfaOffsetExtended   = 0x05
	cfaRestoreExtended  = 0x06
	cfaUndefined        = 0x07
	cfaSameValue        = 0x08
	cfaRegister         = 0x09
	cfaRememberState    = 0x0a
	cfaRestoreState     = 0x0b
	cfaDefCFA           = 0x0c
	cfaDefCFARegister   = 0x0d
	cfaDefCFAOffset     = 0x0e
	cfaDefCFAExpression = 0x0f
	cfaExpression       = 0x10
	cfaOffsetExtendedSF = 0x11
	cfaDefCFASF         = 0x12
	cfaDefCFAOffsetSF   = 0x13
	cfaValOffset        = 0x14
	cfaValOffsetSF      = 0x15
	cfaValExpression    = 0x16
	cfaNegateRAStatePC  = 0x2c
	cfaNegateRAState    = 0x2d
	cfaArgsSize         = 0x2e
	cfaNegativeOffset   = 0x2f
	cfaAdvanceLoc       = 0x40
	cfaOffset           = 0x80
	cfaRestore          = 0xc0
)

// maxStates bounds the nesting of DW_CFA_remember_state.
const maxStates = 64

// A row is the state of a function's frame at one address.
type row struct {
	cfa     regRule // a register and an offset, which outlast an expression
	cfaExpr regRule
	regs    [numRegs]regRule
	signed  bool
}

// A machine runs call frame instructions up to a target address.
type machine struct {
	row
	arch        *Arch
	cie         *cie
	loc, target uint64
	initial     row
	states      []row
}

// rule returns the rule for vaddr, which f covers.
func (f *fde) rule(a *Arch, vaddr uint64) *rule {
	m := machine{arch: a, cie: &f.cie, loc: f.start, target: vaddr}
	m.cfa.reg = noReg
	ok := m.run(f.program)
	m.initial = m.row
	ra := a.track(f.ra)
	if !ok || !m.run(f.body) || ra == noReg {
		return &rule{kind: damaged}
	}
	r := &rule{ra: ra, signed: m.signed, cfa: m.cfa}
	switch {
	case m.regs[ra].how == undefined:
		return &rule{kind: outermost}
	case m.regs[ra].how == sameValue && ra == a.pc:
		return &rule{kind: damaged} // the function would be its own caller
	case m.cfaExpr.how == valExpr:
		r.cfa = m.cfaExpr
	case m.cfa.reg == noReg:
		return &rule{kind: damaged}
	}
	if f.signal {
		r.kind = signalFrame
	}
	for _, s := range m.regs {
		if s.how != sameValue {
			r.saved = append(r.saved, s)
		}
	}
	return r
}

// run reports whether the instructions up to the target are well formed.
func (m *machine) run(c cursor) bool {
	for c.More() && m.loc <= m.target {
		op := c.Byte()
		var low uint64
		if op >= cfaAdvanceLoc {
			op, low = op&0xc0, uint64(op&0x3f)
		}
		switch op {
		case cfaNop:
		case cfaArgsSize:
			c.ULEB()
		case cfaSetLoc:
			m.loc = pointer(&c, m.cie.enc)
		case cfaAdvanceLoc:
			m.loc += low * m.cie.codeAlign
		case cfaAdvanceLoc1, cfaAdvanceLoc2, cfaAdvanceLoc4:
			m.loc += c.Uint(1<<(op-cfaAdvanceLoc1)) * m.cie.codeAlign

		case cfaDefCFA:
			m.defineCFA(m.arch.track(c.ULEB()), int64(c.ULEB()))
		case cfaDefCFASF:
			m.defineCFA(m.arch.track(c.ULEB()), c.SLEB()*m.cie.dataAlign)
		case cfaDefCFARegister:
			m.defineCFA(m.arch.track(c.ULEB()), m.cfa.n)
		case cfaDefCFAOffset:
			m.cfa.n = int64(c.ULEB())
		case cfaDefCFAOffsetSF:
			m.cfa.n = c.SLEB() * m.cie.dataAlign
		case cfaDefCFAExpression:
			m.cfaExpr = expression(&c, valExpr)

		case cfaOffset:
			m.set(low, m.factored(atOffset, int64(c.ULEB())))
		case cfaOffsetExtended:
			m.set(c.ULEB(), m.factored(atOffset, int64(c.ULEB())))
		case cfaOffsetExtendedSF:
			m.set(c.ULEB(), m.factored(atOffset, c.SLEB()))
		case cfaNegativeOffset:
			m.set(c.ULEB(), m.factored(atOffset, -int64(c.ULEB())))
		case cfaValOffset:
			m.set(c.ULEB(), m.factored(valOffset, int64(c.ULEB())))
		case cfaValOffsetSF:
			m.set(c.ULEB(), m.factored(valOffset, c.SLEB()))
		case cfaUndefined:
			m.set(c.ULEB(), regRule{how: undefined})
		case cfaSameValue:
			m.set(c.ULEB(), regRule{how: sameValue})
		case cfaRegister:
			m.set(c.ULEB(), regRule{how: inRegister, n: int64(m.arch.track(c.ULEB()))})
		case cfaExpression:
			m.set(c.ULEB(), expression(&c, atExpr))
		case cfaValExpression:
			m.set(c.ULEB(), expression(&c, valExpr))
		case cfaRestore:
			m.restore(low)
		case cfaRestoreExtended:
			m.restore(c.ULEB())

		case cfaRememberState:
			if len(m.states) == maxStates {
				return false
			}
			m.states = append(m.states, m.row)
		case cfaRestoreState:
			n := len(m.states) - 1
			if n < 0 {
				return false
			}
			m.row, m.states = m.states[n], m.states[:n]
		case cfaNegateRAState, cfaNegateRAStatePC:
			m.signed = !m.signed
		default:
			return false
		}
	}
	return c.Err == nil
}

func (m *machine) defineCFA(r reg, offset int64) {
	m.cfa, m.cfaExpr = regRule{reg: r, n: offset}, regRule{}
}

func (m *machine) factored(how how, n int64) regRule {
	return regRule{how: how, n: n * m.cie.dataAlign}
}

func (m *machine) set(n uint64, s regRule) {
	s.reg = m.arch.track(n)
	if s.reg != noReg {
		m.regs[s.reg] = s
	}
}

func (m *machine) restore(n uint64) {
	if r := m.arch.track(n); r != noReg {
		m.regs[r] = m.initial.regs[r]
	}
}

// expression passes over an expression and returns a rule that points to it.
func expression(c *cursor, how how) regRule {
	b := c.Bytes(c.ULEB())
	return regRule{how: how, n: int64(c.Pos - len(b)), size: uint32(len(b))}
}

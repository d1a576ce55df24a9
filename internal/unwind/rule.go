package unwind

// A rule says how to get from one instruction to its function's caller.
type rule struct {
	kind   ruleKind
	ra     reg       // holds the return address once the registers are restored
	signed bool      // the return address has a pointer authentication code
	noCall bool      // the code shows that this is no return address
	cfa    regRule   // valExpr, or else the register reg plus n
	saved  []regRule // registers that are not listed keep their values
	exprs  []byte    // the section that holds the expressions
}

type ruleKind uint8

const (
	plainFrame   ruleKind = iota
	signalFrame           // a trampoline; the caller was interrupted
	injectedCall          // a call that Go faked; the caller was interrupted
	framePointer          // nothing is known but what the frame pointer says
	stackSwitch           // only the frame pointer holds, and may lead off this stack
	lostStack             // the caller is on another stack
	outermost             // there is no caller
	damaged               // the table covers the address but cannot be read
)

// A regRule says where the caller's value of a register is.
type regRule struct {
	reg  reg
	how  how
	size uint32 // of an expression
	n    int64  // an offset from the CFA, a register, or where an expression starts
}

type how uint8

const (
	sameValue how = iota
	undefined
	atOffset
	valOffset
	inRegister
	atExpr
	valExpr
)

// find returns the rule for a register, or nil if it keeps its value.
func (r *rule) find(reg reg) *regRule {
	for i := range r.saved {
		if r.saved[i].reg == reg {
			return &r.saved[i]
		}
	}
	return nil
}

func (r *rule) expr(s *regRule) []byte { return r.exprs[s.n:][:s.size] }

// entryRule returns the rule for a function that has put size bytes on the
// stack and has saved nothing that its caller needs.
func entryRule(a *Arch, size int64) *rule {
	if a == ARM64 {
		return &rule{ra: a.lr, cfa: regRule{reg: a.sp, n: size}}
	}
	return &rule{
		ra:    a.pc,
		cfa:   regRule{reg: a.sp, n: size + 8},
		saved: []regRule{{reg: a.pc, how: atOffset, n: -8}},
	}
}

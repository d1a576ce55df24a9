package unwind

// A rule says how to get from one instruction to its function's caller.
type rule struct {
	kind     ruleKind
	ra       reg       // holds the return address once the registers are restored
	signed   bool      // the return address has a pointer authentication code
	uncalled bool      // the frame's address is the first of its function, and follows no call
	cfa      regRule   // valExpr, or else the register reg plus n
	saved    []regRule // registers that are not listed keep their values
	exprs    []byte    // the section that holds the expressions

	place           place
	checked, isCall bool // the answer of mayFollowCall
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

// mayFollowCall reports whether the code allows r's address to be a return
// address. Those of trampolines and of a thread's first function are made up.
func (r *rule) mayFollowCall(a *Arch) bool {
	if t := r.place.table; t == nil || t.generated || r.kind == outermost || r.kind == signalFrame {
		return true
	}
	if !r.checked {
		r.checked, r.isCall = true, r.place.mayEndCall(a)
	}
	return r.isCall
}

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

package unwind

import "strings"

// A GoFrame is what Go's function table says about an instruction.
type GoFrame struct {
	Func    string // the function's name
	Size    int64  // how far the stack pointer has moved since its entry
	Top     bool   // it has no caller
	SPWrite bool   // it sets the stack pointer in ways that Size leaves out
}

func (f GoFrame) rule(a *Arch) *rule {
	name := strings.TrimSuffix(f.Func, ".abi0")
	switch {
	case name == "runtime.sigtramp":
		// Marked as the top, but it returns to the signal trampoline.
	case f.Top, name == "runtime.mcall":
		// After mcall the scheduler runs for no goroutine.
		return &rule{kind: outermost}
	case f.SPWrite && f.Size == 0:
		return &rule{kind: lostStack}
	case f.SPWrite:
		return &rule{kind: stackSwitch}
	case f.Size < 0:
		return &rule{kind: damaged}
	}
	r := entryRule(a, f.Size)
	switch {
	case f.Size == 0:
	case a == ARM64:
		// The return address is at the stack pointer, the frame pointer below it.
		r.saved = []regRule{
			{reg: a.lr, how: atOffset, n: -f.Size},
			{reg: a.fp, how: atOffset, n: -f.Size - 8},
		}
	default:
		r.saved = append(r.saved, regRule{reg: a.fp, how: atOffset, n: -16})
	}
	if name == "runtime.asyncPreempt" || name == "runtime.sigpanic" {
		r.kind = injectedCall
		if a == ARM64 {
			// The signal handler put the interrupted address in the link
			// register, and the register's own value in 16 new bytes of stack.
			pc := regRule{reg: a.pc, how: inRegister, n: int64(a.lr)}
			if f.Size > 0 {
				pc = regRule{reg: a.pc, how: atOffset, n: -f.Size - 16}
			}
			r.ra, r.cfa.n = a.pc, f.Size+16
			r.saved = []regRule{pc, {reg: a.lr, how: atOffset, n: -16}, {reg: a.fp, how: atOffset, n: -24}}
		}
	}
	return r
}

package unwind

import "github.com/perfsym/perfsym/internal/elf/pclntab"

// goRule returns the rule for an instruction of a Go function.
func goRule(a *Arch, f pclntab.Frame) *rule {
	switch {
	case f.Func == "runtime.sigtramp":
		// Marked as the top, but it returns to the signal trampoline.
	case f.Top, f.Func == "runtime.mcall":
		// After mcall the scheduler runs for no goroutine.
		return &rule{kind: outermost}
	case f.SPWrite && f.Size == 0:
		return &rule{kind: lostStack}
	case f.SPWrite:
		return &rule{kind: stackSwitch}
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
	if f.Func == "runtime.asyncPreempt" || f.Func == "runtime.sigpanic" {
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

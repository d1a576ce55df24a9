package unwind

import (
	"strings"

	"github.com/perfsym/perfsym/internal/object"
)

// A goFrame is what Go's function table says about an instruction.
type goFrame struct {
	name    string // the function's name
	size    int64  // how far the stack pointer has moved since its entry
	top     bool   // it has no caller
	spWrite bool   // it sets the stack pointer in ways that size leaves out
}

func findGoFrame(f *object.File, vaddr uint64) (goFrame, bool) {
	size, ok := f.GoFrameSize(vaddr)
	if !ok {
		return goFrame{}, false
	}
	return goFrame{size: int64(size)}, true
}

func (f goFrame) rule(a *Arch) *rule {
	name := strings.TrimSuffix(f.name, ".abi0")
	switch {
	case name == "runtime.sigtramp":
		// Marked as the top, but it returns to the signal trampoline.
	case f.top, name == "runtime.mcall":
		// After mcall the scheduler runs for no goroutine.
		return &rule{kind: outermost}
	case f.spWrite && f.size == 0:
		return &rule{kind: lostStack}
	case f.spWrite:
		return &rule{kind: stackSwitch}
	case f.size < 0:
		return &rule{kind: damaged}
	}
	r := entryRule(a, f.size)
	switch {
	case f.size == 0:
	case a == ARM64:
		// The return address is at the stack pointer, the frame pointer below it.
		r.saved = []regRule{
			{reg: a.lr, how: atOffset, n: -f.size},
			{reg: a.fp, how: atOffset, n: -f.size - 8},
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
			if f.size > 0 {
				pc = regRule{reg: a.pc, how: atOffset, n: -f.size - 16}
			}
			r.ra, r.cfa.n = a.pc, f.size+16
			r.saved = []regRule{pc, {reg: a.lr, how: atOffset, n: -16}, {reg: a.fp, how: atOffset, n: -24}}
		}
	}
	return r
}

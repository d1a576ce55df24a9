package unwind

// A walk is the state of one stack as it is unwound.
type walk struct {
	arch   *Arch
	dump   dump
	regs   Regs            // as they are in the current frame
	values [numRegs]uint64 // those that a step is about to set

	floor    uint64 // no caller's frame lies below this address
	stalls   int    // steps in a row that did not raise the floor
	guessed  bool   // the last step trusted a frame pointer
	switched bool   // a signal frame led to another stack
	failure  End    // why the last value could not be had
}

// maxSignalFrame is above the size of what the kernel pushes for a signal,
// with the largest vector state.
const maxSignalFrame = 32 << 10

// step replaces the registers with the caller's. If it cannot, it says why.
func (w *walk) step(r *rule) (End, bool) {
	switch r.kind {
	case outermost:
		return Complete, false
	case damaged:
		return BadTable, false
	case lostStack:
		return OtherStack, false
	case framePointer:
		return w.followFramePointer()
	case stackSwitch:
		_, ok := w.followFramePointer()
		return OtherStack, ok
	}

	a := w.arch
	cfa, ok := w.cfa(r)
	if !ok {
		return w.failure, false
	}
	// Each value comes from the registers as they were, so none is set until
	// all are known.
	var lost uint64
	failure := NoTable // a sample can lack the register that holds the return address
	for i := range r.saved {
		s := &r.saved[i]
		if s.how == atOffset {
			if w.values[i], ok = w.dump.word(cfa + uint64(s.n)); ok {
				continue // the usual case, without two calls
			}
		}
		if w.values[i], ok = w.restore(r, s, cfa); !ok {
			lost |= 1 << s.reg
			if s.reg == r.ra || s.reg == a.sp {
				failure = w.failure
			}
		}
	}
	regs, callee := &w.regs, w.regs.val[a.pc]
	regs.set(a.sp, cfa)
	for i := range r.saved {
		regs.set(r.saved[i].reg, w.values[i])
	}
	regs.known &^= lost
	pc, okPC := regs.get(r.ra)
	sp, okSP := regs.get(a.sp)
	if !okPC || !okSP {
		return failure, false
	}
	// The call overwrote this register, so the caller must have saved its own.
	regs.forget(r.ra)
	regs.set(a.pc, pc)

	switch {
	case r.kind == signalFrame && (sp < w.dump.base || sp > w.floor+maxSignalFrame):
		if w.switched {
			return BadTable, false
		}
		w.switched = true
	case sp < w.floor:
		return BadTable, false
	case sp == w.floor:
		// A function need not have a frame, but its callers soon must.
		if w.stalls++; w.stalls > 2 || pc == callee {
			return BadTable, false
		}
	default:
		w.stalls = 0
	}
	w.floor = sp
	return 0, true
}

// cfa returns the canonical frame address: the caller's stack pointer.
func (w *walk) cfa(r *rule) (uint64, bool) {
	a := w.arch
	w.guessed = false
	if r.cfa.how == valExpr {
		return w.eval(r.expr(&r.cfa), nil)
	}
	if v, ok := w.regs.get(r.cfa.reg); ok {
		return v + uint64(r.cfa.n), true
	}
	// A step by frame pointer leaves the arm64 stack pointer unknown. If this
	// function keeps a frame record, the rule says where in the frame it is.
	fp, ra := r.find(a.fp), r.find(r.ra)
	if r.cfa.reg == a.sp && fp != nil && ra != nil && fp.how == atOffset && ra.how == atOffset && ra.n == fp.n+8 {
		w.guessed = true
		v, ok := w.reg(a.fp)
		return v - uint64(fp.n), ok
	}
	w.failure = NoTable
	return 0, false
}

// restore returns the value that a register had in the caller.
func (w *walk) restore(r *rule, s *regRule, cfa uint64) (uint64, bool) {
	switch s.how {
	case atOffset:
		return w.loadSaved(r, s, cfa+uint64(s.n))
	case valOffset:
		return cfa + uint64(s.n), true
	case inRegister:
		return w.reg(reg(s.n))
	case atExpr:
		addr, ok := w.eval(r.expr(s), &cfa)
		if !ok {
			return 0, false
		}
		// In a realigned frame, gcc says to the end that the frame pointer is
		// saved where it points. Once it points out of the frame, it is the caller's.
		if s.reg == w.arch.fp && r.kind == plainFrame && addr == w.regs.val[s.reg] && addr-w.floor >= cfa-w.floor {
			return addr, true
		}
		return w.loadSaved(r, s, addr)
	case valExpr:
		return w.eval(r.expr(s), &cfa)
	}
	w.failure = BadTable
	return 0, false
}

func (w *walk) loadSaved(r *rule, s *regRule, addr uint64) (uint64, bool) {
	// Compilers do not note in the table that an epilogue has popped a
	// register. Its slot is then just below the dump, and it holds its value.
	if s.reg != w.arch.pc && w.floor == w.dump.base && w.dump.base-addr-1 < 128 {
		return w.reg(s.reg)
	}
	return w.load(addr, 8)
}

func (w *walk) reg(r reg) (uint64, bool) {
	v, ok := w.regs.get(r)
	if !ok {
		w.failure = NoTable
	}
	return v, ok
}

func (w *walk) load(addr uint64, size int) (uint64, bool) {
	v, ok := w.dump.load(addr, size)
	switch {
	case ok:
	case w.switched:
		w.failure = OtherStack
	case w.dump.justPast(addr):
		w.failure = ShortDump
	default:
		w.failure = BadTable
	}
	return v, ok
}

// followFramePointer steps through a frame record: the caller's frame pointer,
// and above it the return address.
func (w *walk) followFramePointer() (End, bool) {
	a := w.arch
	fp, ok := w.regs.get(a.fp)
	if ok && fp == 0 && w.guessed {
		return Complete, false // the mark at the end of a chain of records
	}
	if !ok || fp%8 != 0 || fp < w.floor {
		return NoTable, false
	}
	callerFP, ok1 := w.load(fp, 8)
	pc, ok2 := w.load(fp+8, 8)
	if !ok1 || !ok2 {
		if w.failure == BadTable {
			return NoTable, false
		}
		return w.failure, false
	}
	w.regs = Regs{}
	w.regs.set(a.pc, pc)
	w.regs.set(a.fp, callerFP)
	if a == AMD64 {
		w.regs.set(a.sp, fp+16) // on arm64 the record can be anywhere in the frame
	}
	w.floor, w.stalls, w.guessed = fp+16, 0, true
	return 0, true
}

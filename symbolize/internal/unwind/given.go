package unwind

// Given returns registers that come from no recording. The link register counts
// only on an architecture that has one. The others are by DWARF number, and
// those that unwinding never needs are left out.
func (a *Arch) Given(pc, sp, fp, lr uint64, others map[int]uint64) Regs {
	var regs Regs
	for n, v := range others {
		if r := a.track(uint64(n)); r != noReg {
			regs.set(r, v)
		}
	}
	regs.set(a.pc, pc)
	regs.set(a.sp, sp)
	regs.set(a.fp, fp)
	if a.lr != noReg {
		regs.set(a.lr, lr)
	}
	return regs
}

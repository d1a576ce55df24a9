package unwind

import (
	"debug/elf"
	"math/bits"
)

// A reg is a DWARF register number.
type reg uint8

const (
	numRegs     = 33 // the general registers and the program counter of arm64
	noReg   reg = 63 // a register that is not tracked, and so is never known
)

// An Arch is a processor architecture: AMD64 or ARM64.
type Arch struct {
	machine        elf.Machine
	pc, sp, fp, lr reg
	perf           []reg  // indexed by the kernel's number, from asm/perf_regs.h
	addrBits       []uint // the sizes of an address under pointer authentication
}

// The architectures that can be unwound.
var (
	AMD64 = &Arch{
		machine: elf.EM_X86_64,
		pc:      16, sp: 7, fp: 6, lr: noReg,
		perf: []reg{
			0, 3, 2, 1, 4, 5, 6, 7, 16, // ax bx cx dx si di bp sp ip
			noReg, noReg, noReg, noReg, noReg, noReg, noReg, // flags and segments
			8, 9, 10, 11, 12, 13, 14, 15,
		},
	}
	ARM64 = &Arch{
		machine: elf.EM_AARCH64,
		pc:      32, sp: 31, fp: 29, lr: 30,
		perf: []reg{
			0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16,
			17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32,
		},
		addrBits: []uint{48, 47, 42, 39, 36},
	}
)

// power serves only to read where a function of powerpc keeps its return address.
var power = &Arch{pc: 31, sp: 1, lr: 32}

// track returns DWARF register n, or noReg if it is not a general register.
func (a *Arch) track(n uint64) reg {
	const powerLR = 65
	if a == power && n == powerLR {
		return a.lr
	}
	if n > uint64(a.pc) {
		return noReg
	}
	return reg(n)
}

// Regs holds those of a thread's registers that are known.
type Regs struct {
	val   [numRegs]uint64
	known uint64
}

// Regs returns the registers of a perf sample, which holds one value for each
// bit set in mask.
func (a *Arch) Regs(mask uint64, values []uint64) Regs {
	var regs Regs
	for _, v := range values {
		i := bits.TrailingZeros64(mask)
		if i >= len(a.perf) {
			break
		}
		mask &= mask - 1
		if r := a.perf[i]; r != noReg {
			regs.set(r, v)
		}
	}
	return regs
}

func (s *Regs) get(r reg) (uint64, bool) {
	if s.known&(1<<r) == 0 {
		return 0, false
	}
	return s.val[r], true
}

func (s *Regs) set(r reg, v uint64) {
	s.val[r] = v
	s.known |= 1 << r
}

func (s *Regs) forget(r reg) { s.known &^= 1 << r }

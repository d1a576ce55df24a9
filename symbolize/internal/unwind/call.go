package unwind

import (
	"debug/elf"
	"encoding/binary"
	"slices"

	"github.com/perfsym/perfsym/internal/elf/object"
)

// A Call says whether a call instruction ends at some address.
type Call uint8

// The answers of [CallBefore].
const (
	MaybeCall Call = iota // the code is not at hand, or is for an unknown machine
	IsCall
	NoCall
)

// callBytes are the bytes before a return address. They hold the longest call.
type callBytes [8]byte

// CallBefore reports whether a call instruction of f ends at a link-time address,
// whose lowest bit marks Thumb code on 32-bit Arm.
func CallBefore(f *object.File, vaddr uint64) Call {
	var b callBytes
	thumb := f.Machine() == elf.EM_ARM && vaddr&1 != 0
	if thumb {
		vaddr--
	}
	// Zeros only hold the place of code, as in a packed program.
	if !f.ReadCode(b[:], vaddr-uint64(len(b))) || b == (callBytes{}) {
		return MaybeCall
	}
	le := binary.LittleEndian
	word, half := le.Uint32(b[4:]), le.Uint16(b[6:])
	var call bool
	switch f.Machine() {
	case elf.EM_X86_64, elf.EM_386:
		// The byte of a direct call is common in other instructions.
		call = b[3] == x86Call && holdsCode(f, vaddr+uint64(int32(word))) || b.endsIndirectCall()
	case elf.EM_AARCH64:
		call = vaddr%4 == 0 && isARM64Call(word)
	case elf.EM_ARM:
		if f.ByteOrder() != le {
			return MaybeCall
		}
		call = isARMCall(le.Uint32(b[:]), word)
		if thumb {
			call = half&0xff87 == 0x4780 || word&0xc000f800 == 0xc000f000 // blx Rm; bl, blx
		}
	case elf.EM_PPC64, elf.EM_PPC:
		inst := f.ByteOrder().Uint32(b[4:])
		call = inst&1 != 0 && (inst>>26 == 16 || inst>>26 == 18 || inst>>26 == 19) // a branch that links
	case elf.EM_RISCV:
		call = (word&0x7f == 0x6f || word&0x7f == 0x67) && word>>7&31 != 0 || half&0xf07f == 0x9002 || half&0xe003 == 0x2001 // jal, jalr; c.jalr; c.jal
	case elf.EM_S390:
		call = b[2] == 0xc0 && b[3]&15 == 5 || b[4] == 0xa7 && b[5]&15 == 5 || b[4] == 0x4d || b[6] == 0x0d // brasl, bras, bas, basr
	default:
		return MaybeCall
	}
	if call {
		return IsCall
	}
	return NoCall
}

// holdsCode reports whether vaddr is in an executable segment of f. In a relocatable
// file, which has none, any address may be.
func holdsCode(f *object.File, vaddr uint64) bool {
	return len(f.Segments()) == 0 || slices.ContainsFunc(f.Segments(), func(p elf.ProgHeader) bool {
		return p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 && vaddr-p.Vaddr < p.Memsz
	})
}

// isARM64Call reports whether inst is bl, or blr or one of its signed forms.
func isARM64Call(inst uint32) bool { return inst>>26 == 0x25 || inst&0xfefff000 == 0xd63f0000 }

// isARMCall reports whether inst is bl or blx, or follows "mov lr, pc".
func isARMCall(before, inst uint32) bool {
	return inst>>24&15 == 0xb || inst>>25 == 0x7d || inst&0x0ffffff0 == 0x012fff30 || before&0x0fffffff == 0x01a0e00f
}

// x86Call starts a direct call, which has five bytes.
const x86Call = 0xe8

// endsIndirectCall reports whether b ends with x86's ff /2, which has an optional
// index byte and displacement.
func (b *callBytes) endsIndirectCall() bool {
	for i := range len(b) - 1 {
		mod, rm := b[i+1]>>6, b[i+1]&7
		if b[i] != 0xff || b[i+1]>>3&7 != 2 {
			continue
		}
		size := 2 + [4]int{0, 1, 4, 0}[mod]
		if mod != 3 && rm == 4 && i+2 < len(b) {
			size++
			rm = b[i+2] & 7
		}
		if mod == 0 && rm == 5 {
			size += 4
		}
		if i+size == len(b) {
			return true
		}
	}
	return false
}

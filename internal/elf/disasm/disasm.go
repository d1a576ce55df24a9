// Package disasm splits x86-64 and arm64 machine code into instructions and
// writes them in GNU syntax. It gets the length of an instruction right even
// where it cannot name it, so that what follows stays aligned.
package disasm

import (
	"debug/elf"
	"fmt"
	"strings"
)

// An Inst is a machine instruction.
type Inst struct {
	Len  int    // at least 1
	Text string // empty if the instruction is unknown

	Branch bool   // it is a direct call or jump
	Target uint64 // where a Branch leads
}

// A Decoder decodes the first instruction of code, which is at addr and is not empty.
type Decoder func(code []byte, addr uint64) Inst

// For returns the Decoder for an architecture, or nil if there is none.
func For(m elf.Machine) Decoder {
	switch m {
	case elf.EM_X86_64:
		return decodeX86
	case elf.EM_AARCH64:
		return decodeARM64
	}
	return nil
}

// withTarget replaces the last operand of an instruction with an address.
func withTarget(text string, addr uint64) string {
	return fmt.Sprintf("%s%#x", text[:strings.LastIndexByte(text, ' ')+1], addr)
}

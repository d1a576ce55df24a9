package disasm

import (
	"encoding/binary"
	"strings"

	"golang.org/x/arch/arm64/arm64asm"
)

// arm64Extra names the instructions of branch protection, which arm64asm
// lacks or shows as numbered hints.
var arm64Extra = map[uint32]string{
	0xd503233f: "paciasp",
	0xd503237f: "pacibsp",
	0xd50323bf: "autiasp",
	0xd50323ff: "autibsp",
	0xd50320ff: "xpaclri",
	0xd503241f: "bti",
	0xd503245f: "bti c",
	0xd503249f: "bti j",
	0xd50324df: "bti jc",
	0xd65f0bff: "retaa",
	0xd65f0fff: "retab",
}

func decodeARM64(code []byte, addr uint64) Inst {
	if len(code) < 4 {
		return Inst{Len: len(code)}
	}
	if text, ok := arm64Extra[binary.LittleEndian.Uint32(code)]; ok {
		return Inst{Len: 4, Text: text}
	}
	in, err := arm64asm.Decode(code)
	if err != nil {
		return Inst{Len: 4}
	}
	out := Inst{Len: 4, Text: strings.TrimSpace(arm64asm.GNUSyntax(in))}
	for _, arg := range in.Args {
		rel, ok := arg.(arm64asm.PCRel)
		if !ok {
			continue
		}
		switch in.Op {
		case arm64asm.ADRP:
			addr &^= 0xfff
		case arm64asm.B, arm64asm.BL, arm64asm.CBZ, arm64asm.CBNZ, arm64asm.TBZ, arm64asm.TBNZ:
			out.Branch, out.Target = true, addr+uint64(rel)
		}
		out.Text = withTarget(out.Text, addr+uint64(rel))
	}
	return out
}

package disasm

import (
	"strings"

	"golang.org/x/arch/x86/x86asm"
)

// x86Extra names common instructions that x86asm lacks.
var x86Extra = map[string]string{
	"\xf3\x0f\x1e\xfa": "endbr64",
	"\x0f\x01\xca":     "clac",
	"\x0f\x01\xcb":     "stac",
}

func decodeX86(code []byte, addr uint64) Inst {
	n := x86Len(code)
	if n == 0 {
		return Inst{Len: 1}
	}
	if text, ok := x86Extra[string(code[:n])]; ok {
		return Inst{Len: n, Text: text}
	}
	in, text := x86Text(code[:n], addr)
	out := Inst{Len: n, Text: text}
	if rel, ok := in.Args[0].(x86asm.Rel); ok && text != "" {
		out.Branch, out.Target = true, addr+uint64(n)+uint64(rel)
		out.Text = withTarget(text, out.Target)
	}
	return out
}

// x86Text decodes exactly one instruction. The text is empty if x86asm does
// not know it, or takes it for one of another length.
func x86Text(code []byte, addr uint64) (in x86asm.Inst, text string) {
	defer func() {
		if recover() != nil { // x86asm panics on some invalid encodings
			text = ""
		}
	}()
	in, err := x86asm.Decode(code, 64)
	if err != nil || in.Op == 0 || in.Len != len(code) {
		return in, ""
	}
	mendMemory(&in, code)
	return in, strings.Replace(x86asm.GNUSyntax(in, addr, nil), zeroText, "0x0", 1)
}

// x86asm prints nothing for address 0, so another address stands in for it.
const zeroAddr, zeroText = 0x7fedcba987654321, "0x7fedcba987654321"

// mendMemory corrects the memory operands that x86asm v0.33 prints wrongly.
func mendMemory(in *x86asm.Inst, code []byte) {
	// The bytes that follow a VEX or EVEX prefix are no segment prefixes.
	vector := false
	for i := range code {
		if vector && i < len(in.Prefix) && in.Prefix[i] != 0 {
			in.Prefix[i] |= x86asm.PrefixImplicit
		}
		if !vector && oneByte[code[i]] != 'p' {
			if vector = code[i] == 0xc4 || code[i] == 0xc5 || code[i] == 0x62; !vector {
				break
			}
		}
	}
	for i, arg := range in.Args {
		m, ok := arg.(x86asm.Mem)
		if !ok || m.Index != 0 {
			continue
		}
		switch {
		case m.Base != 0:
		case vector && m.Scale == 0:
			m.Base = x86asm.RIP
		case m.Disp == 0:
			m.Disp = zeroAddr
		}
		if m.Base == x86asm.RIP {
			m.Disp = int64(int32(m.Disp))
		}
		m.Scale = 0 // or (%r12) gains an index
		in.Args[i] = m
	}
}

package annotate

import (
	"fmt"
	stdmaps "maps"
	"slices"

	"github.com/perfsym/perfsym/internal/elf/disasm"
	"github.com/perfsym/perfsym/maps"
)

// instructions decodes the function. With an error, it returns the sampled
// addresses alone.
func (c *counts) instructions() ([]Inst, error) {
	sampled := slices.Sorted(stdmaps.Keys(c.sites))
	var insts []Inst
	err := c.err
	if err == nil {
		if decode := disasm.For(c.code.Machine); decode != nil {
			insts, sampled = c.decode(decode, sampled)
		} else {
			err = fmt.Errorf("cannot decode %s: it is for %v, not x86-64 or arm64", c.symbol.Name, c.code.Machine)
		}
	}
	for _, off := range sampled {
		insts = append(insts, *c.sites[off])
	}
	return insts, err
}

// decode returns the instructions, and those sampled offsets that lie past them.
func (c *counts) decode(decode disasm.Decoder, sampled []uint64) (insts []Inst, rest []uint64) {
	code := c.code.Bytes
	for off := 0; off < len(code); {
		inst := Inst{Addr: c.symbol.Addr + uint64(off)}
		if len(sampled) > 0 && sampled[0] == uint64(off) {
			inst.Samples, sampled = c.sites[sampled[0]].Samples, sampled[1:]
		}
		in := decode(code[off:], inst.Addr)
		// An instruction starts wherever a sample fell. If that is inside this
		// one, these bytes are data, or were patched, or are jumped over.
		if len(sampled) > 0 && sampled[0] < uint64(off+in.Len) {
			in = disasm.Inst{Len: int(sampled[0]) - off}
		}
		end := off + in.Len
		inst.Bytes, inst.Text, inst.Lines = code[off:end:end], in.Text, c.code.Lines(inst.Addr)
		if in.Branch && !c.unlinked(inst, in) {
			inst.Target = c.name(in.Target)
		}
		insts, off = append(insts, inst), end
	}
	return insts, sampled
}

// unlinked reports whether a branch waits for the kernel's module loader to
// fill in its distance, which is zero until then.
func (c *counts) unlinked(inst Inst, in disasm.Inst) bool {
	return c.dso.Kind == maps.Module && (in.Target == inst.Addr || in.Target == inst.Addr+uint64(in.Len))
}

func (c *counts) name(addr uint64) string {
	switch sym, off := c.code.Target(addr); {
	case sym == nil:
		return ""
	case off == 0:
		return sym.Name
	default:
		return fmt.Sprintf("%s+%#x", sym.Name, off)
	}
}

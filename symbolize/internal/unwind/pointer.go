package unwind

import "github.com/perfsym/perfsym/internal/elf/elffile"

// A cursor over a section has the section's address as its Base.
type cursor = elffile.Cursor

// The parts of a DW_EH_PE pointer encoding.
const (
	peFormat  = 0x0f
	peSdata4  = 0x0b
	pePCRel   = 0x10
	peDataRel = 0x30
)

// pointer reads an address in a DW_EH_PE encoding.
func pointer(c *cursor, enc byte) uint64 {
	var base uint64
	switch enc &^ peFormat {
	case 0:
	case pePCRel:
		base = c.Offset()
	default:
		c.Fail("unknown pointer encoding %#x", enc)
	}
	switch f := enc & peFormat; f {
	case 0x0, 0x8:
		return base + c.Uint(8)
	case 0x1:
		return base + c.ULEB()
	case 0x2, 0x3, 0x4:
		return base + c.Uint(1<<(f-1))
	case 0x9:
		return base + uint64(c.SLEB())
	case 0xa, 0xb, 0xc:
		return base + uint64(c.Int(1<<(f-9)))
	}
	c.Fail("unknown pointer encoding %#x", enc)
	return 0
}

package unwind

import (
	"encoding/binary"

	"github.com/perfsym/perfsym/internal/elf/object"
)

// Bounds knows where the functions of a file start and end, from its .eh_frame,
// which strip keeps. It is safe for many goroutines.
type Bounds struct{ eh frameSection }

// FileBounds returns the bounds of the functions of f.
func FileBounds(f *object.File) *Bounds {
	frames, _ := f.Section(".eh_frame") // one that cannot be read bounds nothing
	header, _ := f.Section(".eh_frame_hdr")
	b := &Bounds{frameSection{section: section{frames.Addr, frames.Data}, eh: true, bigEndian: f.ByteOrder() == binary.BigEndian}}
	b.eh.load(section{header.Addr, header.Data})
	return b
}

// load indexes an .eh_frame, by its .eh_frame_hdr if that is sound.
func (s *frameSection) load(header section) {
	if !s.useHeader(header) {
		s.scan()
	}
}

// Find returns the function that holds a link-time address. The size is 0 if
// there is none.
func (b *Bounds) Find(vaddr uint64) (start, size uint64) {
	off, ok := b.eh.search(vaddr)
	if !ok {
		return 0, 0
	}
	f, ok := b.eh.fde(off)
	if !ok || vaddr-f.start >= f.size {
		return 0, 0
	}
	return f.start, f.size
}

// A Link says where a function of powerpc has its return address.
type Link uint8

// The answers of [Bounds.Link].
const (
	UnknownLink Link = iota
	Frameless        // in the link register, and the function has no frame
	InRegister       // in the link register, although it has a frame
	OnStack          // in its caller's frame; the register may be stale
)

// Link returns where the return address is at an instruction of powerpc.
func (b *Bounds) Link(vaddr uint64) Link {
	switch r := b.eh.rule(power, vaddr); {
	case r == nil || r.kind != plainFrame:
		return UnknownLink
	case r.cfa.how == sameValue && r.cfa.reg == power.sp && r.cfa.n == 0:
		return Frameless
	case r.find(power.lr) == nil:
		return InRegister
	}
	return OnStack
}

// MemSize estimates the bytes that b holds.
func (b *Bounds) MemSize() int64 {
	return int64(len(b.eh.data) + len(b.eh.header.data) + 16*len(b.eh.index))
}

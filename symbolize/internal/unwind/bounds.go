package unwind

import (
	"encoding/binary"

	"github.com/perfsym/perfsym/internal/elf/object"
)

// Bounds knows where the functions of a file start and end, from its .eh_frame,
// which strip keeps. It is safe for many goroutines.
type Bounds struct{ eh frameSection }

// FileBounds returns the bounds of the functions of f. They are unknown in a
// big-endian file.
func FileBounds(f *object.File) *Bounds {
	b := new(Bounds)
	if f.ByteOrder() == binary.LittleEndian {
		frames, _ := f.Section(".eh_frame") // one that cannot be read bounds nothing
		header, _ := f.Section(".eh_frame_hdr")
		b.eh = ehSection(section{frames.Addr, frames.Data}, section{header.Addr, header.Data})
	}
	return b
}

// ehSection indexes an .eh_frame, by its .eh_frame_hdr if that is sound.
func ehSection(frames, header section) frameSection {
	s := frameSection{section: frames, eh: true}
	if !s.useHeader(header) {
		s.scan()
	}
	return s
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

// MemSize estimates the bytes that b holds.
func (b *Bounds) MemSize() int64 {
	return int64(len(b.eh.data) + len(b.eh.header.data) + 16*len(b.eh.index))
}

package elffile

import (
	"debug/elf"
	"fmt"
)

// Tools such as patchelf, prelink and LIEF move the code of a binary, in the file
// or in memory, and keep its build ID. This file relates one layout to the other.

// Follow moves the debug file f to where bin has its code now. It fails with
// [ErrMismatch] if the code was not moved as a whole. No one else may use f yet.
func (f *File) Follow(bin *File) error {
	old, text := f.Section(".text"), bin.Section(".text")
	if old == nil || text == nil || bin.Type == elf.ET_REL {
		return nil
	}
	shift := text.Addr - old.Addr
	for _, name := range [...]string{".text", ".init", ".fini"} {
		if was, is := f.Section(name), bin.Section(name); was != nil && is != nil && (is.Size != was.Size || is.Addr != was.Addr+shift) {
			return fmt.Errorf("%w: its %s has %d bytes at %#x, but the binary's has %d at %#x, so the binary was rewritten after the link",
				ErrMismatch, name, was.Size, was.Addr, is.Size, is.Addr)
		}
	}
	f.Shift = shift
	for i := range f.Sections {
		if s := &f.Sections[i]; s.Flags&elf.SHF_ALLOC != 0 {
			s.Addr += shift
		}
	}
	return nil
}

// MapOffset returns the offset in f of the code that a process had in size bytes
// at addr, mapped from the offset off of a file with the same build ID. That is
// off itself unless one of the two files was rewritten. If the map fits no code
// of a debug file, whose offsets are only inferred, ok is false.
func (f *File) MapOffset(addr, off, size uint64) (_ uint64, ok bool) {
	const minPage, maxPage = 4 << 10, 64 << 10
	if (addr|off|size)%minPage != 0 || len(f.Segments) == 0 {
		return off, true // no loader made this map
	}
	var moved []uint64
	for page := uint64(minPage); page <= maxPage && (addr|off|size)%page == 0; page *= 4 {
		for _, p := range f.Segments {
			if p.Type != elf.PT_LOAD || p.Flags&elf.PF_X == 0 {
				continue
			}
			lead := p.Vaddr % page
			first, length := p.Off-lead, alignUp(lead+p.Filesz, page)
			switch start := p.Vaddr - lead; {
			case p.Off < lead:
			case f.Type == elf.ET_EXEC && addr-start < length:
				return first + addr - start, true // such a program is loaded where it was linked
			case off >= first && off+size <= first+length, off <= first && off+size >= first+length:
				if f.Type != elf.ET_EXEC {
					return off, true
				}
				ok = true
			case size == length && off != 0 && f.Type == elf.ET_DYN:
				moved = append(moved, first)
			}
		}
		if len(moved) == 1 {
			return moved[0], true
		}
	}
	return off, ok || !f.DebugOnly()
}

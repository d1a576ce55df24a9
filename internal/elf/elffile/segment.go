package elffile

import (
	"debug/elf"
	"fmt"
	"io"
)

func (f *File) readSegments(off, size, count uint64) error {
	if count == 0 {
		return nil
	}
	if want := uint64(8 + 6*f.WordSize()); size != want {
		return Errorf("", off, "program header size is %d, want %d", size, want)
	}
	b, err := f.read("program headers", off, size*count)
	if err != nil {
		return err
	}
	f.Segments = make([]elf.ProgHeader, count)
	d := fields{f, b}
	for i := range f.Segments {
		p := &f.Segments[i]
		p.Type = elf.ProgType(d.u32())
		if f.Class == elf.ELFCLASS64 {
			p.Flags = elf.ProgFlag(d.u32())
		}
		p.Off, p.Vaddr, p.Paddr, p.Filesz, p.Memsz = d.word(), d.word(), d.word(), d.word(), d.word()
		if f.Class == elf.ELFCLASS32 {
			p.Flags = elf.ProgFlag(d.u32())
		}
		p.Align = d.word()
	}
	return nil
}

// DebugOnly reports whether f is a separate debug file, which describes code
// that it does not hold.
func (f *File) DebugOnly() bool {
	s := f.Section(".text")
	return s != nil && s.Type == elf.SHT_NOBITS
}

// inferOffsets gives the segments of a separate debug file the file offsets
// that they had in the binary, which objcopy does not keep. Linkers put each
// segment at the first free offset that equals its address modulo its
// alignment.
func (f *File) inferOffsets() {
	for _, p := range f.Segments {
		if p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 && p.Filesz == p.Memsz {
			return // eu-strip keeps the program headers as they were
		}
	}
	var end uint64
	for i := range f.Segments {
		if p := &f.Segments[i]; p.Type == elf.PT_LOAD {
			p.Off = end + (p.Vaddr-end)%max(p.Align, 1)
			p.Filesz = p.Memsz
			end = p.Off + p.Filesz
		}
	}
}

// Addr returns the link-time address of the byte at the file offset off.
// Where segments overlap, the executable one wins. A relocatable file has no
// segments: there off counts from the start of .text, as addresses do.
func (f *File) Addr(off uint64) (vaddr uint64, ok bool) {
	if f.Type == elf.ET_REL {
		return off, true
	}
	for i := range f.Segments {
		p := &f.Segments[i]
		if p.Type != elf.PT_LOAD || off < p.Off || off-p.Off >= p.Filesz {
			continue
		}
		if p.Flags&elf.PF_X != 0 {
			return off - p.Off + p.Vaddr, true
		}
		if !ok {
			vaddr, ok = off-p.Off+p.Vaddr, true
		}
	}
	return vaddr, ok
}

// extent returns the file offset of vaddr and how many bytes of its segment
// follow it in the file. The count is 0 if the file does not hold vaddr.
func (f *File) extent(vaddr uint64) (off, n uint64) {
	if f.DebugOnly() {
		return 0, 0
	}
	for i := range f.Segments {
		if p := &f.Segments[i]; p.Type == elf.PT_LOAD && vaddr >= p.Vaddr && vaddr-p.Vaddr < p.Filesz {
			return p.Off + vaddr - p.Vaddr, p.Filesz - (vaddr - p.Vaddr)
		}
	}
	if s := f.SectionAt(vaddr); s != nil && s.Type != elf.SHT_NOBITS {
		return s.Offset + vaddr - s.Addr, s.Size - (vaddr - s.Addr)
	}
	return 0, 0
}

// ReadAddr returns the n bytes at a link-time address, or fewer if their
// segment ends first.
func (f *File) ReadAddr(vaddr, n uint64) ([]byte, error) {
	off, avail := f.extent(vaddr)
	if avail == 0 {
		return nil, fmt.Errorf("the file holds no bytes for address %#x: %w", vaddr, io.EOF)
	}
	return f.read("segment", off, min(n, avail))
}

// inferSections makes up the sections that can be found through the program
// headers, for a file without section headers.
func (f *File) inferSections() {
	f.Sections = []Section{{f: f}}
	for _, p := range f.Segments {
		switch p.Type {
		case elf.PT_GNU_EH_FRAME:
			f.inferFrames(p)
		case elf.PT_DYNAMIC:
			f.inferDynsym(p)
		}
	}
}

// addSection adds a section at vaddr, cut at the end of its segment.
func (f *File) addSection(name string, typ elf.SectionType, vaddr, size uint64) *Section {
	off, avail := f.extent(vaddr)
	f.Sections = append(f.Sections, Section{
		Name: name, Type: typ, Flags: elf.SHF_ALLOC,
		Addr: vaddr, Offset: off, Size: min(size, avail), f: f,
	})
	return &f.Sections[len(f.Sections)-1]
}

func (f *File) inferFrames(p elf.ProgHeader) {
	if f.Section(".eh_frame_hdr") != nil {
		return
	}
	f.addSection(".eh_frame_hdr", elf.SHT_PROGBITS, p.Vaddr, p.Filesz)
	// Every linker writes the pointer as DW_EH_PE_pcrel|DW_EH_PE_sdata4.
	const pcrelSdata4 = 0x1b
	if b, _ := f.ReadAddr(p.Vaddr, 8); len(b) == 8 && b[1] == pcrelSdata4 {
		f.addSection(".eh_frame", elf.SHT_PROGBITS, p.Vaddr+4+uint64(int32(f.ByteOrder.Uint32(b[4:]))), maxBytes)
	}
}

func (f *File) inferDynsym(p elf.ProgHeader) {
	if f.Section(".dynsym") != nil {
		return
	}
	b, _ := f.read("dynamic segment", p.Off, min(p.Filesz, 1<<16))
	tags := make(map[elf.DynTag]uint64)
	for d := (fields{f, b}); len(d.b) >= 2*f.WordSize(); {
		tag := elf.DynTag(d.word())
		if tag == elf.DT_NULL {
			break
		}
		tags[tag] = d.word()
	}
	var count uint64
	if addr, ok := tags[elf.DT_GNU_HASH]; ok {
		count = f.countGNUHash(addr)
	} else if b, _ := f.ReadAddr(tags[elf.DT_HASH], 8); len(b) == 8 && tags[elf.DT_HASH] != 0 {
		count = uint64(f.ByteOrder.Uint32(b[4:]))
	}
	strtab := uint32(len(f.Sections))
	f.addSection(".dynstr", elf.SHT_STRTAB, tags[elf.DT_STRTAB], tags[elf.DT_STRSZ])
	f.addSection(".dynsym", elf.SHT_DYNSYM, tags[elf.DT_SYMTAB], count*uint64(f.symSize())).Link = strtab
}

// countGNUHash returns the number of dynamic symbols, which a GNU hash table
// tells only through the end of its last chain.
func (f *File) countGNUHash(addr uint64) uint64 {
	b, _ := f.ReadAddr(addr, 16)
	if len(b) < 16 {
		return 0
	}
	d := fields{f, b}
	buckets, first, bloom := uint64(d.u32()), uint64(d.u32()), uint64(d.u32())
	addr += 16 + bloom*uint64(f.WordSize())
	var last uint64
	for d.b, _ = f.ReadAddr(addr, 4*buckets); len(d.b) >= 4; {
		last = max(last, uint64(d.u32()))
	}
	if last < first {
		return first
	}
	for d.b, _ = f.ReadAddr(addr+4*(buckets+last-first), 4096); len(d.b) >= 4 && d.u32()&1 == 0; {
		last++
	}
	return last + 1
}

package elffile

import (
	"cmp"
	"debug/elf"
	"fmt"
	"io"
	"strings"
)

// A Section is a section header.
type Section struct {
	Name       string
	Type       elf.SectionType
	Flags      elf.SectionFlag
	Addr       uint64 // in a relocatable file, counted from the start of .text
	Offset     uint64
	Size       uint64 // in the file, so before decompression
	Link, Info uint32
	Align      uint64

	f      *File
	index  uint32
	zdebug bool // named .zdebug_* in the file, and compressed in GNU's old way
}

// maxSectionName is the length at which a section's name is cut. Only fixed
// names matter here, and -ffunction-sections makes long ones.
const maxSectionName = 64

func (f *File) readSections(off, size, count uint64, names uint32) error {
	if want := uint64(16 + 6*f.WordSize()); size != want {
		return Errorf("", off, "section header size is %d, want %d", size, want)
	}
	// Values that do not fit the ELF header are in the first section header.
	if count == 0 || names == uint32(elf.SHN_XINDEX) {
		b, err := f.read("section headers", off, size)
		if err != nil {
			return err
		}
		first, _ := f.decodeSection(b)
		if count == 0 {
			count = first.Size
		}
		if names == uint32(elf.SHN_XINDEX) {
			names = first.Link
		}
	}
	if count > maxSections {
		return Errorf("", off, "%d sections are above the limit of %d", count, maxSections)
	}
	if uint64(names) >= count {
		return Errorf("", off, "the names are in section %d of %d", names, count)
	}
	b, err := f.read("section headers", off, size*count)
	if err != nil {
		return err
	}
	strtab, _ := f.decodeSection(b[uint64(names)*size:])
	text, err := f.read("section names", strtab.Offset, strtab.Size)
	if err != nil {
		return err
	}
	f.Sections = make([]Section, count)
	for i := range f.Sections {
		s, nameOff := f.decodeSection(b[uint64(i)*size:])
		name := CString(text[:min(uint64(len(text)), nameOff+maxSectionName)], nameOff)
		s.Name, s.index = string(name), uint32(i)
		if rest, ok := strings.CutPrefix(s.Name, ".zdebug_"); ok {
			s.Name, s.zdebug = ".debug_"+rest, true
		}
		f.Sections[i] = s
	}
	return nil
}

func (f *File) decodeSection(b []byte) (s Section, nameOff uint64) {
	d := fields{f, b}
	nameOff = uint64(d.u32())
	return Section{
		Type: elf.SectionType(d.u32()), Flags: elf.SectionFlag(d.word()),
		Addr: d.word(), Offset: d.word(), Size: d.word(),
		Link: d.u32(), Info: d.u32(), Align: d.word(), f: f,
	}, nameOff
}

// placeSections gives addresses to the sections of a relocatable file. The
// kernel's module loader packs the code sections in their order, leaving out
// .init*, so those after .text have a known distance from it. All others go
// where no sample can fall, as do those after a .plt, which the loader resizes.
func (f *File) placeSections() {
	near, far := uint64(0), uint64(1<<30)
	packed := false
	for i := range f.Sections {
		s := &f.Sections[i]
		if s.Flags&elf.SHF_ALLOC == 0 {
			s.Addr = 0
			continue
		}
		packed = (packed || s.Name == ".text") && s.Name != ".plt"
		next := &far
		if packed && s.IsCode() && !strings.HasPrefix(s.Name, ".init") {
			next = &near
		}
		s.Addr = alignUp(*next, s.Align)
		*next = s.Addr + s.Size
	}
}

// TextOffset returns how far from the start of a kernel module the loader puts
// .text. That is unknown if it follows a table of stubs, which the loader resizes.
func (f *File) TextOffset() (off uint64, known bool) {
	for i := range f.Sections {
		switch s := &f.Sections[i]; {
		case f.Type != elf.ET_REL:
			return 0, true
		case s.Name == ".text":
			return alignUp(off, s.Align), true
		case s.Name == ".plt", s.Name == ".stubs", s.Name == ".text.ftrace_trampoline":
			return 0, false
		case s.IsCode() && !strings.HasPrefix(s.Name, ".init"):
			off = alignUp(off, s.Align) + s.Size
		}
	}
	return 0, true
}

// Section returns the first section with the given name, or nil.
func (f *File) Section(name string) *Section {
	for i := range f.Sections {
		if f.Sections[i].Name == name {
			return &f.Sections[i]
		}
	}
	return nil
}

// Filled is like [File.Section], but leaves out a section that has no bytes
// in this file.
func (f *File) Filled(name string) *Section {
	if s := f.Section(name); s != nil && s.Type != elf.SHT_NOBITS && s.Size > 0 {
		return s
	}
	return nil
}

// SectionAt returns the section that holds a link-time address, or nil.
func (f *File) SectionAt(vaddr uint64) *Section {
	for i := range f.Sections {
		if s := &f.Sections[i]; s.Flags&(elf.SHF_ALLOC|elf.SHF_TLS) == elf.SHF_ALLOC && s.Contains(vaddr) {
			return s
		}
	}
	return nil
}

// Contains reports whether a link-time address lies in s.
func (s *Section) Contains(vaddr uint64) bool { return vaddr >= s.Addr && vaddr-s.Addr < s.Size }

// IsCode reports whether s is loaded and executable.
func (s *Section) IsCode() bool {
	const code = elf.SHF_ALLOC | elf.SHF_EXECINSTR
	return s.Flags&code == code
}

// Data reads the contents of s, decompressed and, for debug information and
// function descriptors in a relocatable file, relocated. With an error it returns
// the bytes that it could decompress.
func (s *Section) Data() ([]byte, error) {
	b, err := s.contents()
	if err == nil && s.relocatable() {
		err = s.relocate(b)
	}
	return b, err
}

func (s *Section) contents() ([]byte, error) {
	switch {
	case s.Type == elf.SHT_NOBITS:
		return nil, nil
	case s.Compressed():
		z, err := s.inflater()
		if err != nil {
			return nil, err
		}
		return s.inflate(z, z.limit)
	}
	return s.ReadRange(0, s.Size)
}

// inflate returns at least the first n bytes of s, or an error.
func (s *Section) inflate(z *inflater, n uint64) ([]byte, error) {
	if z.fill(n); uint64(len(z.buf)) < n {
		return z.buf, Errorf(s.Name, uint64(len(z.buf)), "decompressing: %w", cmp.Or(z.err, io.ErrUnexpectedEOF))
	}
	return z.buf, nil
}

// ReadRange reads up to n bytes at off in s, as they are in the file.
func (s *Section) ReadRange(off, n uint64) ([]byte, error) {
	if off > s.Size {
		return nil, Errorf(s.Name, off, "beyond the section's end at %#x", s.Size)
	}
	start := min(s.Offset, maxOffset) + min(off, maxOffset)
	return s.f.read(fmt.Sprintf("section %q", s.Name), start, min(n, s.Size-off))
}

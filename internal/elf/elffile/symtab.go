package elffile

import (
	"bytes"
	"debug/elf"
)

// A Symtab is a symbol table, held as it is in the file. The zero Symtab is
// empty.
type Symtab struct {
	f       *File
	entries []byte
	names   []byte
	indexes []byte // SHT_SYMTAB_SHNDX
}

// A Sym is an entry of a [Symtab].
type Sym struct {
	Addr, Size uint64
	Section    *Section // nil if undefined or absolute, or if the file has no section headers
	NameOff    uint32
	Info       uint8
	Other      uint8
	Defined    bool
}

// Type returns the STT_ value of s.
func (s *Sym) Type() elf.SymType { return elf.ST_TYPE(s.Info) }

// Bind returns the STB_ value of s.
func (s *Sym) Bind() elf.SymBind { return elf.ST_BIND(s.Info) }

func (f *File) symSize() int { return 8 + 2*f.WordSize() }

// Symtab reads the table of type SHT_SYMTAB or SHT_DYNSYM. The table is empty
// if there is none or with an error.
func (f *File) Symtab(typ elf.SectionType) (*Symtab, error) {
	s := f.sectionOfType(typ)
	if s == nil {
		return &Symtab{}, nil
	}
	if uint64(s.Link) >= uint64(len(f.Sections)) {
		return &Symtab{}, Errorf(s.Name, 0, "the names are in section %d of %d", s.Link, len(f.Sections))
	}
	t := &Symtab{f: f}
	var err error
	if t.entries, err = s.contents(); err == nil {
		t.names, err = f.Sections[s.Link].contents()
	}
	if x := f.sectionOfType(elf.SHT_SYMTAB_SHNDX); err == nil && x != nil && x.Link == s.index {
		t.indexes, err = x.contents()
	}
	if err != nil {
		return &Symtab{}, err
	}
	t.names = t.names[:bytes.LastIndexByte(t.names, 0)+1] // half a name is a wrong one
	return t, nil
}

func (f *File) sectionOfType(typ elf.SectionType) *Section {
	for i := range f.Sections {
		if f.Sections[i].Type == typ {
			return &f.Sections[i]
		}
	}
	return nil
}

// Len returns the number of entries.
func (t *Symtab) Len() int {
	if t.f == nil {
		return 0
	}
	return len(t.entries) / t.f.symSize()
}

// MemSize returns the number of bytes that t holds.
func (t *Symtab) MemSize() int { return len(t.entries) + len(t.names) + len(t.indexes) }

// Name returns the name of s, which points into the table. It is nil if the
// table does not hold all of it.
func (t *Symtab) Name(s *Sym) []byte { return CString(t.names, uint64(s.NameOff)) }

// At returns entry i. Its address is a link-time address even in a
// relocatable file, and has no Thumb bit.
func (t *Symtab) At(i int) Sym {
	f, order := t.f, t.f.ByteOrder
	b := t.entries[i*f.symSize():]
	s := Sym{NameOff: order.Uint32(b)}
	if f.Class == elf.ELFCLASS64 {
		s.Addr, s.Size, b = order.Uint64(b[8:]), order.Uint64(b[16:]), b[4:]
	} else {
		s.Addr, s.Size, b = uint64(order.Uint32(b[4:])), uint64(order.Uint32(b[8:])), b[12:]
	}
	s.Info, s.Other = b[0], b[1]
	index := uint64(order.Uint16(b[2:]))
	s.Defined = index != uint64(elf.SHN_UNDEF)
	if index == uint64(elf.SHN_XINDEX) && i < len(t.indexes)/4 {
		index = uint64(order.Uint32(t.indexes[4*i:]))
	} else if index >= uint64(elf.SHN_LORESERVE) {
		index = 0
	}
	// Sections that were inferred have no index.
	if index != 0 && index < uint64(len(f.Sections)) && f.Sections[index].index != 0 {
		s.Section = &f.Sections[index]
		s.Addr += f.Shift
		if f.Type == elf.ET_REL {
			s.Addr += s.Section.Addr
		}
	}
	if f.Machine == elf.EM_ARM && (s.Type() == elf.STT_FUNC || s.Type() == elf.STT_GNU_IFUNC) {
		s.Addr &^= 1
	}
	return s
}

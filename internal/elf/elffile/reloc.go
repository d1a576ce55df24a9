package elffile

import (
	"debug/elf"
	"iter"
	"strings"
)

// A Reloc is a relocation.
type Reloc struct {
	Offset    uint64
	Sym, Type uint32
	Addend    uint64 // 0 in an SHT_REL section
}

func (s *Section) hasAddends() bool { return s.Type == elf.SHT_RELA } //nolint:misspell // an ELF term

func (s *Section) isRelocs() bool { return s.hasAddends() || s.Type == elf.SHT_REL }

// Relocs reads the relocations in s.
func (s *Section) Relocs() (iter.Seq[Reloc], error) {
	b, err := s.contents()
	size := 2 * s.f.WordSize()
	if s.hasAddends() {
		size += s.f.WordSize()
	}
	return func(yield func(Reloc) bool) {
		for d := (fields{s.f, b}); len(d.b) >= size; {
			r := Reloc{Offset: d.word()}
			if info := d.word(); s.f.Class == elf.ELFCLASS64 {
				r.Sym, r.Type = elf.R_SYM64(info), elf.R_TYPE64(info)
			} else {
				r.Sym, r.Type = elf.R_SYM32(uint32(info)), elf.R_TYPE32(uint32(info))
			}
			if s.hasAddends() {
				r.Addend = d.word()
			}
			if !yield(r) {
				return
			}
		}
	}, err
}

func (s *Section) relocatable() bool {
	return s.f.Type == elf.ET_REL && (s.Name == ".opd" || strings.HasPrefix(s.Name, ".debug_") && !strings.HasSuffix(s.Name, ".dwo"))
}

// absolute lists each machine's relocation types for "symbol plus addend" in
// 4 and in 8 bytes. Addresses and offsets in DWARF need no others.
var absolute = map[elf.Machine][2]uint32{
	elf.EM_X86_64:  {uint32(elf.R_X86_64_32), uint32(elf.R_X86_64_64)},
	elf.EM_AARCH64: {uint32(elf.R_AARCH64_ABS32), uint32(elf.R_AARCH64_ABS64)},
	elf.EM_386:     {uint32(elf.R_386_32)},
	elf.EM_ARM:     {uint32(elf.R_ARM_ABS32)},
	elf.EM_PPC64:   {uint32(elf.R_PPC64_ADDR32), uint32(elf.R_PPC64_ADDR64)},
	elf.EM_S390:    {uint32(elf.R_390_32), uint32(elf.R_390_64)},
}

// relocate applies the relocations of s to its contents b.
func (s *Section) relocate(b []byte) error {
	f := s.f
	var rel *Section
	for i := range f.Sections {
		if r := &f.Sections[i]; r.isRelocs() && r.Info == s.index {
			rel = r
		}
	}
	if rel == nil {
		return nil
	}
	types, ok := absolute[f.Machine]
	if !ok {
		return Errorf(rel.Name, 0, "relocations for %v are not supported", f.Machine)
	}
	syms, err := f.Symtab(elf.SHT_SYMTAB)
	if err != nil {
		return err
	}
	relocs, err := rel.Relocs()
	for r := range relocs {
		var size uint64
		switch r.Type {
		case 0:
			continue
		case types[0]:
			size = 4
		case types[1]:
			size = 8
		default:
			continue
		}
		if r.Offset > uint64(len(b)) || size > uint64(len(b))-r.Offset || uint64(r.Sym) >= uint64(syms.Len()) {
			return Errorf(s.Name, r.Offset, "relocation against symbol %d is out of bounds", r.Sym)
		}
		v, place := syms.At(int(r.Sym)).Addr+r.Addend, b[r.Offset:]
		if size == 8 {
			f.ByteOrder.PutUint64(place, v)
			continue
		}
		if rel.Type == elf.SHT_REL {
			v += uint64(f.ByteOrder.Uint32(place))
		}
		f.ByteOrder.PutUint32(place, uint32(v))
	}
	return err
}

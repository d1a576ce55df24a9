package object

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"slices"
	"sort"
	"sync"

	"github.com/perfsym/perfsym/internal/elf/elffile"
)

// A stub is an entry of a procedure linkage table. Linkers disagree on the
// order and size of stubs, so each is decoded to find the GOT slot that it
// jumps through, and is named after the relocation of that slot.
type stub struct {
	addr, size uint64
	slot       uint64
	sym        func() *Symbol // nil if it has no name; demangling all of them would take long
}

// findPLTs returns the sections of e that hold stubs.
func findPLTs(e *elffile.File) (list []*elffile.Section) {
	for _, name := range []string{".plt", ".plt.sec", ".plt.got", ".iplt"} {
		if s := e.Section(name); s != nil {
			list = append(list, s)
		}
	}
	return list
}

func (f *File) inPLT(addr uint64) bool {
	return slices.ContainsFunc(f.plts, func(s *elffile.Section) bool { return s.Contains(addr) })
}

// stubSymbol returns the PLT stub that covers addr, or nil.
func (f *File) stubSymbol(addr uint64) *Symbol {
	if !f.inPLT(addr) {
		return nil
	}
	stubs := f.symbols().stubs()
	i := sort.Search(len(stubs), func(i int) bool { return stubs[i].addr > addr }) - 1
	if i < 0 || addr-stubs[i].addr >= stubs[i].size {
		return nil
	}
	return stubs[i].sym()
}

func (f *File) loadStubs() []stub {
	var stubs []stub
	for _, s := range f.plts {
		code, _ := s.Data() // unreadable stubs stay unnamed
		switch f.bin.Machine {
		case elf.EM_X86_64, elf.EM_386:
			stubs = append(stubs, x86Stubs(f.bin, s.Addr, code)...)
		case elf.EM_AARCH64:
			stubs = append(stubs, arm64Stubs(s.Addr, code)...)
		}
	}
	slices.SortFunc(stubs, func(a, b stub) int { return cmp.Compare(a.addr, b.addr) })
	f.nameStubs(stubs)
	return slices.DeleteFunc(stubs, func(s stub) bool { return s.sym == nil })
}

func (f *File) nameStubs(stubs []stub) {
	bySlot := make(map[uint64]*stub, len(stubs))
	for i := range stubs {
		bySlot[stubs[i].slot] = &stubs[i]
	}
	tables := f.symbols().tables
	dynsym := tables[len(tables)-1]
	for _, name := range []string{".rela.plt", ".rela.dyn", ".rel.plt", ".rel.dyn"} {
		sec := f.bin.Filled(name)
		if sec == nil {
			continue
		}
		relocs, _ := sec.Relocs()
		for r := range relocs {
			st := bySlot[r.Offset]
			if st == nil || st.sym != nil {
				continue
			}
			var target string
			if r.Sym != 0 && uint64(r.Sym) < uint64(dynsym.Len()) {
				s := dynsym.At(int(r.Sym))
				target = string(dynsym.Name(&s))
			} else if s, _ := f.tableSymbol(r.Addend); s != nil && s.Addr == r.Addend {
				target = s.Mangled // an IRELATIVE relocation names its resolver
			}
			if target != "" {
				addr, size := st.addr, st.size
				st.sym = sync.OnceValue(func() *Symbol {
					sym := f.newSymbol(target, addr, size)
					sym.Name += "@plt"
					sym.Mangled += "@plt"
					return sym
				})
			}
		}
	}
}

// x86Stubs finds the indirect jumps in a PLT at addr. Stubs take 8 or 16 bytes.
func x86Stubs(e *elffile.File, addr uint64, code []byte) []stub {
	got, gotPLT := e.Section(".got"), e.Section(".got.plt")
	base := cmp.Or(gotPLT, got) // what %ebx points to
	var stubs []stub
	size := uint64(16)
	for i := 0; i+6 <= len(code); i++ {
		if code[i] != 0xff {
			continue
		}
		at := addr + uint64(i)
		slot := uint64(int32(binary.LittleEndian.Uint32(code[i+2:])))
		switch {
		case code[i+1] == 0x25 && e.Machine == elf.EM_X86_64: // jmp *disp(%rip)
			slot += at + 6
		case code[i+1] == 0x25: // jmp *abs
			slot = uint64(uint32(slot))
		case code[i+1] == 0xa3 && base != nil: // jmp *disp(%ebx)
			slot += base.Addr
		default:
			continue
		}
		if (got == nil || !got.Contains(slot)) && (gotPLT == nil || !gotPLT.Contains(slot)) {
			continue
		}
		if n := len(stubs); n > 0 && at-stubs[n-1].addr == 8 {
			size = 8
		}
		stubs = append(stubs, stub{addr: at, slot: slot})
		i += 5
	}
	for i := range stubs {
		s := &stubs[i]
		s.addr -= (s.addr - addr) % size
		s.size = min(size, addr+uint64(len(code))-s.addr)
	}
	return stubs
}

// arm64Stubs finds the pairs "adrp x16, page; ldr x17, [x16, offset]" in a PLT
// at addr. A stub runs to the next one.
func arm64Stubs(addr uint64, code []byte) []stub {
	const btiC = 0xd503245f
	word := func(i int) uint32 { return binary.LittleEndian.Uint32(code[i:]) }
	var stubs []stub
	for i := 0; i+8 <= len(code); i += 4 {
		adrp, ldr := word(i), word(i+4)
		if adrp&0x9f00001f != 0x90000010 || ldr&0xffc003ff != 0xf9400211 {
			continue
		}
		pages := int64(int32((adrp>>5&0x7ffff<<2|adrp>>29&3)<<11) >> 11)
		s := stub{addr: addr + uint64(i)}
		s.slot = s.addr&^0xfff + uint64(pages<<12) + uint64(ldr>>10&0xfff)*8
		if i >= 4 && word(i-4) == btiC {
			s.addr -= 4
		}
		s.size = addr + uint64(len(code)) - s.addr
		if n := len(stubs); n > 0 {
			stubs[n-1].size -= s.size
		}
		stubs = append(stubs, s)
	}
	return stubs
}

package object

import (
	"bytes"
	"cmp"
	"debug/elf"
	"math"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/perfsym/perfsym/internal/elf/elffile"
)

// A symbolTable merges the ELF symbol tables of a file and its companions.
// Loading it sorts addresses and no more: the choice among aliases and the
// demangling wait until an address is hit.
type symbolTable struct {
	machine  elf.Machine
	tables   []*elffile.Symtab
	entries  []symbolEntry // by address, then in the order of the tables
	starts   []uint64      // starts[i] is the address of spans[i]
	spans    []span
	names    []atomic.Pointer[Symbol] // parallel to spans
	full     bool                     // there is more than .dynsym
	unplaced bool                     // some functions are listed, but not where their code is
	locals   bool                     // static functions are listed
	stubs    func() []stub
	opd      descriptors
	err      error
}

type symbolEntry struct {
	addr         uint64
	table, index uint32
}

// A span is the range of the symbols that start at one address.
type span struct {
	end   uint64
	first uint32 // index in entries
	outer int32  // the span that this one starts in, or -1

	named     bool // else the table only says that some function is here
	stretched bool // it has no size of its own
	variable  bool
}

const (
	maxNesting = 64  // bounds the search for a symbol that encloses others
	maxAliases = 256 // bounds the names that are compared for one address
)

// collect fills t.entries with the symbols of code or data.
func (t *symbolTable) collect() {
	total := 0
	for _, syms := range t.tables {
		total += syms.Len()
	}
	t.entries = make([]symbolEntry, 0, total)
	for ti, syms := range t.tables {
		for i := range syms.Len() {
			s := syms.At(i)
			if !namesMemory(&s) {
				continue
			}
			name := syms.Name(&s)
			if name == nil && t.err == nil {
				t.err = elffile.Errorf(".strtab", uint64(s.NameOff), "the table ends before the name of symbol %d does", i)
			}
			if name != nil && s.Type() != elf.STT_FUNC && isMarker(t.machine, name) {
				continue
			}
			if !t.opd.follow(&s) {
				t.unplaced = true
				continue
			}
			t.locals = t.locals || s.Type() == elf.STT_FUNC && s.Bind() == elf.STB_LOCAL
			t.entries = append(t.entries, symbolEntry{s.Addr, uint32(ti), uint32(i)})
		}
	}
	slices.SortFunc(t.entries, func(a, b symbolEntry) int {
		if a.addr != b.addr {
			return cmp.Compare(a.addr, b.addr)
		}
		return cmp.Or(cmp.Compare(a.table, b.table), cmp.Compare(a.index, b.index))
	})
}

func namesMemory(s *elffile.Sym) bool {
	if !s.Defined || s.Section != nil && s.Section.Flags&elf.SHF_ALLOC == 0 {
		return false
	}
	switch s.Type() {
	case elf.STT_FUNC, elf.STT_GNU_IFUNC, elf.STT_OBJECT:
		return s.Size > 0 || s.Section != nil
	case elf.STT_NOTYPE: // a label in assembly code
		return s.Section != nil && s.Section.IsCode() && s.Section.Contains(s.Addr)
	}
	return false
}

// isMarker reports whether name is empty, an assembler's temporary label, or a
// mapping symbol, which tells code from data.
func isMarker(machine elf.Machine, name []byte) bool {
	if len(name) < 2 || name[0] != '$' {
		return len(name) == 0 || bytes.HasPrefix(name, []byte(".L"))
	}
	switch machine {
	case elf.EM_ARM, elf.EM_AARCH64:
		return strings.IndexByte("adtx", name[1]) >= 0 && (len(name) == 2 || name[2] == '.')
	case elf.EM_RISCV:
		return name[1] == 'd' || name[1] == 'x'
	}
	return false
}

func (t *symbolTable) sym(e symbolEntry) elffile.Sym {
	s := t.tables[e.table].At(int(e.index))
	t.opd.follow(&s)
	return s
}

// name returns the name of the symbol s of e, or nil if it has none to show. Such a
// symbol still ends the one before it.
func (t *symbolTable) name(e symbolEntry, s *elffile.Sym) []byte {
	name, vis := t.tables[e.table].Name(s), elf.ST_VISIBILITY(s.Other)
	if isMarker(t.machine, name) || s.Type() == elf.STT_NOTYPE && s.Size == 0 && (vis == elf.STV_HIDDEN || vis == elf.STV_INTERNAL) {
		return nil
	}
	return name
}

// aliases returns the entries from first on that share its address.
func (t *symbolTable) aliases(first int) []symbolEntry {
	end := first + 1
	for end < len(t.entries) && t.entries[end].addr == t.entries[first].addr {
		end++
	}
	return t.entries[first:end]
}

// measure works out the range of addresses that each symbol covers.
func (t *symbolTable) measure() {
	t.starts = make([]uint64, 0, len(t.entries))
	t.spans = make([]span, 0, len(t.entries))
	open := int32(-1) // the innermost span that may not have ended
	for i := 0; i < len(t.entries); {
		group := t.aliases(i)
		addr := group[0].addr
		sp := span{first: uint32(i), variable: true}
		i += len(group)

		var size, room uint64
		global := false
		for _, e := range group {
			s := t.sym(e)
			size = max(size, s.Size)
			sp.variable = sp.variable && s.Type() == elf.STT_OBJECT
			if !global && t.name(e, &s) != nil {
				sp.named, global = true, s.Bind() != elf.STB_LOCAL
			}
			if sec := s.Section; sec != nil && sec.IsCode() && sec.Contains(addr) {
				room = sec.Size - (addr - sec.Addr)
			}
		}
		if open >= 0 && t.spans[open].stretched {
			t.spans[open].end = min(t.spans[open].end, addr)
		}
		for open >= 0 && t.spans[open].end <= addr {
			open = t.spans[open].outer
		}
		sp.outer = open
		if size == 0 && (room == 0 || !sp.named || sp.outer >= 0 && !global) {
			continue // an end marker, or a local label inside a function
		}
		sp.stretched, open = size == 0, int32(len(t.spans))
		switch {
		case size > 0:
		case sp.outer >= 0:
			size = t.spans[sp.outer].end - addr
		case t.full && !t.unplaced:
			size = room
		default:
			size = 1 // in .dynsym, unlisted functions may follow
		}
		sp.end = addr + min(size, math.MaxUint64-addr)
		t.starts, t.spans = append(t.starts, addr), append(t.spans, sp)
	}
	t.names = make([]atomic.Pointer[Symbol], len(t.spans))
}

// find returns the index of the innermost span that holds addr, or -1.
func (t *symbolTable) find(addr uint64) int {
	i, exact := slices.BinarySearch(t.starts, addr)
	if !exact {
		i--
	}
	for n := 0; i >= 0 && n < maxNesting; n++ {
		if addr < t.spans[i].end {
			return i
		}
		i = int(t.spans[i].outer)
	}
	return -1
}

// cuts reports whether the symbols show that [lo, hi) is not a run of whole functions.
func (t *symbolTable) cuts(lo, hi uint64) bool {
	first, last := t.find(lo), t.find(hi-1)
	opens, closes := first >= 0 && t.starts[first] == lo, last >= 0 && t.spans[last].end == hi
	sized := func(i int) bool { return i >= 0 && !t.spans[i].stretched }
	switch {
	case sized(last) && !closes:
		return true
	case opens || first == last: // patchable no-ops may come before the described code
		return false
	}
	return sized(first) || t.locals && !closes
}

// bestName picks among the aliases of a span as perf does: sized, then not
// weak, then global, then with fewer leading underscores, then longer.
func (t *symbolTable) bestName(i int) string {
	group := t.aliases(int(t.spans[i].first))
	group = group[:min(len(group), maxAliases)]
	var best string
	var bestRank [5]int
	for _, e := range group {
		s := t.sym(e)
		name := string(t.name(e, &s))
		if len(group) == 1 {
			return name
		}
		if name == "" {
			continue
		}
		shown := Demangle(name)
		rank := [...]int{
			oneIf(s.Size > 0), oneIf(s.Bind() != elf.STB_WEAK), oneIf(s.Bind() == elf.STB_GLOBAL),
			len(strings.TrimLeft(shown, "_")) - len(shown), len(shown),
		}
		if best == "" || slices.Compare(rank[:], bestRank[:]) > 0 {
			best, bestRank = name, rank
		}
	}
	return best
}

func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}

// descriptors is the section .opd of big-endian ppc64, where the symbol of a
// function points to a descriptor that starts with the address of its code.
type descriptors struct {
	bin  *elffile.File // nil if there are none
	opd  *elffile.Section
	data []byte
}

func readDescriptors(bin *elffile.File) descriptors {
	opd := bin.Section(".opd")
	if bin.Machine != elf.EM_PPC64 || opd == nil {
		return descriptors{}
	}
	data, err := opd.Data()
	if err != nil {
		data = nil
	}
	return descriptors{bin, opd, data}
}

// follow moves s to its code if it is a descriptor. It reports false if that cannot
// be read, as in a debug file.
func (d *descriptors) follow(s *elffile.Sym) bool {
	if d.bin == nil || s.Type() == elf.STT_OBJECT || !d.opd.Contains(s.Addr) {
		return true
	}
	off := s.Addr - d.opd.Addr
	if off >= uint64(len(d.data)) || len(d.data[off:]) < 8 {
		return false
	}
	s.Addr = d.bin.ByteOrder.Uint64(d.data[off:])
	s.Section = d.bin.SectionAt(s.Addr)
	return s.Section != nil && s.Section.IsCode()
}

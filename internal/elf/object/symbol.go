package object

import (
	"bytes"
	"cmp"
	"debug/elf"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/perfsym/perfsym/internal/elf/elffile"
)

// A Symbol is an objfile.Symbol.
type Symbol struct {
	Name    string
	Mangled string
	Addr    uint64
	Size    uint64
}

// A symbolTable merges the ELF symbol tables of a file and its companions.
// Loading it sorts addresses and no more: the choice among aliases and the
// demangling wait until an address is hit.
type symbolTable struct {
	tables  []*elffile.Symtab
	entries []symbolEntry // by address, then in the order of the tables
	starts  []uint64      // starts[i] is the address of spans[i]
	spans   []span
	names   []atomic.Pointer[Symbol] // parallel to spans
	full    bool                     // there is more than .dynsym
	locals  bool                     // static functions are listed
	stubs   func() []stub
	err     error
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
}

const (
	maxNesting = 64  // bounds the search for a symbol that encloses others
	maxAliases = 256 // bounds the names that are compared for one address
)

// symbols returns the table that the files known so far give.
func (f *File) symbols() *symbolTable {
	if debug := f.debug.Load(); debug != nil && debug.elf != nil && !f.hasSymtab() {
		return debug.symbols()
	}
	return f.alone()
}

// hasSymtab reports whether the binary's own .symtab makes any other needless.
func (f *File) hasSymtab() bool {
	syms, _ := f.symtab()
	return syms.Len() > 1
}

func (f *File) readSymtab(e *elffile.File, typ elf.SectionType) (*elffile.Symtab, error) {
	syms, err := e.Symtab(typ)
	f.held.Add(int64(syms.MemSize()))
	return syms, err
}

// loadSymbols merges the tables of the binary and of debug, which may be nil.
func (f *File) loadSymbols(debug *elffile.File) *symbolTable {
	t := &symbolTable{err: f.bin.Damage, stubs: sync.OnceValue(f.loadStubs)}
	add := func(syms *elffile.Symtab, err error) bool {
		t.tables, t.err = append(t.tables, syms), cmp.Or(t.err, err)
		return syms.Len() > 1
	}
	t.full = add(f.symtab())
	if !t.full && debug != nil {
		t.full = add(f.readSymtab(debug, elf.SHT_SYMTAB))
	}
	if !t.full {
		mini, err := f.bin.MiniDebugInfo()
		t.err = cmp.Or(t.err, err)
		if mini != nil {
			t.full = add(f.readSymtab(mini, elf.SHT_SYMTAB))
		}
	}
	add(f.readSymtab(f.bin, elf.SHT_DYNSYM))
	t.collect(f.bin.Machine)
	t.measure()
	f.held.Add(int64(16*cap(t.entries) + 32*cap(t.spans)))
	return t
}

// collect fills t.entries with the symbols that name code or data.
func (t *symbolTable) collect(machine elf.Machine) {
	total := 0
	for _, syms := range t.tables {
		total += syms.Len()
	}
	t.entries = make([]symbolEntry, 0, total)
	for ti, syms := range t.tables {
		for i := range syms.Len() {
			s := syms.At(i)
			if !namesMemory(&s) || isMarker(machine, syms.Name(&s)) {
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
		vis := elf.ST_VISIBILITY(s.Other)
		return s.Section != nil && s.Section.IsCode() && s.Section.Contains(s.Addr) &&
			(s.Size > 0 || vis != elf.STV_HIDDEN && vis != elf.STV_INTERNAL)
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

func (t *symbolTable) sym(e symbolEntry) elffile.Sym { return t.tables[e.table].At(int(e.index)) }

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
	stretched := false // the last span has no size of its own
	for i := 0; i < len(t.entries); {
		group := t.aliases(i)
		addr := group[0].addr
		sp := span{first: uint32(i), outer: int32(len(t.spans) - 1)}
		i += len(group)

		var size, room uint64
		global := false
		for _, e := range group {
			s := t.sym(e)
			size = max(size, s.Size)
			global = global || s.Bind() != elf.STB_LOCAL
			if sec := s.Section; sec != nil && sec.IsCode() && sec.Contains(addr) {
				room = sec.Size - (addr - sec.Addr)
			}
		}
		if stretched {
			t.spans[sp.outer].end = min(t.spans[sp.outer].end, addr)
		}
		for sp.outer >= 0 && t.spans[sp.outer].end <= addr {
			sp.outer = t.spans[sp.outer].outer
		}
		if size == 0 && (room == 0 || sp.outer >= 0 && !global) {
			continue // an end marker, or a local label inside a function
		}
		stretched = size == 0
		switch {
		case size > 0:
		case sp.outer >= 0:
			size = t.spans[sp.outer].end - addr
		case t.full:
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

// bestName picks among the aliases of a span as perf does: sized, then not
// weak, then global, then with fewer leading underscores, then longer.
func (t *symbolTable) bestName(i int) string {
	group := t.aliases(int(t.spans[i].first))
	group = group[:min(len(group), maxAliases)]
	var best string
	var bestRank [5]int
	for j, e := range group {
		s := t.sym(e)
		name := string(t.tables[e.table].Name(&s))
		if len(group) == 1 {
			return name
		}
		shown := demangled(name, false)
		rank := [...]int{
			oneIf(s.Size > 0), oneIf(s.Bind() != elf.STB_WEAK), oneIf(s.Bind() == elf.STB_GLOBAL),
			len(strings.TrimLeft(shown, "_")) - len(shown), len(shown),
		}
		if j == 0 || slices.Compare(rank[:], bestRank[:]) > 0 {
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

// symbolSize is the size of a Symbol without its strings.
const symbolSize = 48

func (f *File) newSymbol(mangled string, addr, size uint64) *Symbol {
	s := &Symbol{Name: f.display(mangled), Mangled: mangled, Addr: addr, Size: size}
	f.held.Add(int64(symbolSize + len(s.Name) + len(mangled)))
	return s
}

// tableSymbol returns the entry of a symbol table that covers addr, or nil.
func (f *File) tableSymbol(addr uint64) *Symbol {
	t := f.symbols()
	i := t.find(addr)
	if i < 0 {
		return nil
	}
	if t.names[i].Load() == nil {
		t.names[i].CompareAndSwap(nil, f.newSymbol(t.bestName(i), t.starts[i], t.spans[i].end-t.starts[i]))
	}
	return t.names[i].Load()
}

// elfSymbol returns the symbol or PLT stub that covers addr, or nil.
func (f *File) elfSymbol(addr uint64) *Symbol {
	// Stubs come first, as mold lists them under names such as puts$plt.
	if s := f.stubSymbol(addr); s != nil {
		return s
	}
	return f.tableSymbol(addr)
}

// Symbol returns the symbol that covers addr, or nil.
func (f *File) Symbol(addr uint64) *Symbol {
	if s := f.elfSymbol(addr); s != nil {
		return s
	}
	return f.sourceSymbol(addr)
}

// Lookup returns the address of the defined symbol with the given name, as it
// is in the table, of any type. It prefers a symbol that is not local. It
// scans the tables, so keep the result.
func (f *File) Lookup(name string) (vaddr uint64, ok bool) {
	for _, syms := range f.symbols().tables {
		for i := range syms.Len() {
			s := syms.At(i)
			if !s.Defined || s.Type() == elf.STT_FILE || string(syms.Name(&s)) != name {
				continue
			}
			if s.Bind() != elf.STB_LOCAL {
				return s.Addr, true
			}
			if !ok {
				vaddr, ok = s.Addr, true
			}
		}
	}
	return vaddr, ok
}

// Stripped reports whether the file and its companions lack a full symbol
// table, so that only exported and Go functions have names. The error, if any,
// says why a table could not be read.
func (f *File) Stripped() (bool, error) {
	t := f.symbols()
	return !t.full, t.err
}

package object

import (
	"cmp"
	"debug/elf"
	"sync"

	"github.com/perfsym/perfsym/internal/elf/elffile"
)

// A Symbol is an objfile.Symbol.
type Symbol struct {
	Name    string
	Mangled string
	Addr    uint64
	Size    uint64
}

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
	t := &symbolTable{err: f.bin.Damage, stubs: sync.OnceValue(f.loadStubs), opd: readDescriptors(f.bin)}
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
		if mini != nil && mini.Follow(f.bin) == nil {
			t.full = add(f.readSymtab(mini, elf.SHT_SYMTAB))
		}
	}
	add(f.readSymtab(f.bin, elf.SHT_DYNSYM))
	t.machine = f.bin.Machine
	t.collect()
	t.measure()
	f.held.Add(int64(16*cap(t.entries) + 40*cap(t.spans)))
	return t
}

// symbolSize is the size of a Symbol without its strings.
const symbolSize = 48

func (f *File) newSymbol(mangled string, addr, size uint64) *Symbol {
	s := &Symbol{Name: f.display(mangled), Mangled: mangled, Addr: addr, Size: size}
	f.held.Add(int64(symbolSize + len(s.Name) + len(mangled)))
	return s
}

// tableSymbol returns the entry of a symbol table that covers addr, or nil. It is
// sure if the entry has a size.
func (f *File) tableSymbol(addr uint64) (_ *Symbol, sure bool) {
	t := f.symbols()
	i := t.find(addr)
	if i < 0 || !t.spans[i].named {
		return nil, false
	}
	if t.names[i].Load() == nil {
		t.names[i].CompareAndSwap(nil, f.newSymbol(t.bestName(i), t.starts[i], t.spans[i].end-t.starts[i]))
	}
	return t.names[i].Load(), !t.spans[i].stretched
}

// Symbol returns the symbol that covers addr, or nil.
func (f *File) Symbol(addr uint64) *Symbol {
	// Stubs come first, as mold lists them under names such as puts$plt.
	if s := f.stubSymbol(addr); s != nil {
		return s
	}
	s, sure := f.tableSymbol(addr)
	if sure {
		return s
	}
	if fn := f.sourceSymbol(addr); fn != nil && (s == nil || fn.Addr > s.Addr) {
		return fn
	}
	return s
}

// IsVariable reports whether a symbol table says that addr is in a variable.
func (f *File) IsVariable(addr uint64) bool {
	t := f.symbols()
	i := t.find(addr)
	return i >= 0 && t.spans[i].variable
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

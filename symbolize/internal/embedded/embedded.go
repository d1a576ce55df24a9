// Package embedded reads the symbol tables that Android's simpleperf keeps in a
// recording. They list the sampled functions of each file, without lines.
package embedded

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"github.com/perfsym/perfsym/internal/elf/object"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// Tables are the symbol tables of one recording. They serve one goroutine.
type Tables struct {
	byPath map[string]*table
	kernel *table
}

// A table is the symbols of one file.
type table struct {
	path    string
	kind    uint64
	symbols []objfile.Symbol // by address; Name is set on first use

	// The file's code starts at the link-time address vaddr, which lies at offset
	// in the file, or for a module in its memory. Old versions give no offset.
	vaddr, offset uint64
}

// The kinds of file, simpleperf's DsoType.
const (
	kindKernel = iota
	kindModule
	kindELF
	kindDex
	kindSymbolMap
)

const noOffset = 1<<64 - 1

// Read returns the tables in info, which most recordings lack. If they are
// damaged, it returns those before the damage, and an error.
func Read(info *perfdata.Info) (*Tables, error) {
	ts := &Tables{byPath: make(map[string]*table)}
	feature, decode := perfdata.FeatureSimpleperfFile2, decodeMessage
	if info.Features[feature] == nil {
		feature, decode = perfdata.FeatureSimpleperfFile, decodeStruct
	}
	all := info.Features[feature]
	for c := (cursor{b: all}); len(c.b) > 0; {
		at := len(all) - len(c.b)
		entry := cursor{b: c.bytes(c.u32())}
		t := decode(&entry)
		if c.short || entry.short {
			return ts, fmt.Errorf("the recording's own symbol tables are damaged at byte %d of feature %v; those from there on are not used", at, feature)
		}
		if len(t.symbols) == 0 {
			continue
		}
		slices.SortStableFunc(t.symbols, func(a, b objfile.Symbol) int { return cmp.Compare(a.Addr, b.Addr) })
		ts.byPath[t.path] = t
		if t.kind == kindKernel {
			ts.kernel = t
		}
	}
	return ts, nil
}

// Has reports whether there are symbols for dso.
func (ts *Tables) Has(dso *maps.DSO) bool {
	return ts.byPath[dso.Path] != nil || dso.Kind == maps.Kernel && ts.kernel != nil
}

// Find returns the symbol at addr, which lies in span, and the offset of addr in
// it. The symbol is nil if there is none.
func (ts *Tables) Find(span maps.Span, addr uint64, demangle bool) (sym *objfile.Symbol, off uint64) {
	m := span.Map
	if t := ts.byPath[m.DSO.Path]; t != nil {
		sym, off = t.find(t.linkAddr(span, addr))
	}
	// The kernel's table is from kallsyms, which lists the modules too.
	if sym == nil && ts.kernel != nil && (m.DSO.Kind == maps.Kernel || m.DSO.Kind == maps.Module) {
		sym, off = ts.kernel.find(addr)
	}
	if sym != nil && sym.Name == "" {
		sym.Name = sym.Mangled
		if demangle {
			sym.Name = object.Demangle(sym.Mangled)
		}
	}
	return sym, off
}

// linkAddr returns addr as t counts it.
func (t *table) linkAddr(span maps.Span, addr uint64) uint64 {
	m, off := span.Map, span.Offset(addr)
	inMap := off - m.Offset
	// Each method that ART has compiled gets a map of its own, and a symbol at
	// the same address.
	if sym, _ := t.find(addr); sym != nil && sym.Addr == m.Start && sym.Size == m.Size {
		return addr
	}
	switch {
	case t.kind == kindKernel || t.kind == kindSymbolMap:
		return addr
	case t.kind == kindDex:
		return off
	case t.offset == noOffset:
		return inMap + t.vaddr
	case t.kind == kindModule:
		return inMap - t.offset + t.vaddr
	}
	return off - t.offset + t.vaddr
}

func (t *table) find(vaddr uint64) (*objfile.Symbol, uint64) {
	i := sort.Search(len(t.symbols), func(i int) bool { return t.symbols[i].Addr > vaddr })
	if i == 0 || vaddr-t.symbols[i-1].Addr >= t.symbols[i-1].Size {
		return nil, 0
	}
	return &t.symbols[i-1], vaddr - t.symbols[i-1].Addr
}

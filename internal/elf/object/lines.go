package object

import (
	"cmp"
	"context"

	"github.com/perfsym/perfsym/internal/elf/dwarf"
	"github.com/perfsym/perfsym/internal/elf/pclntab"
	"github.com/perfsym/perfsym/internal/elf/srcline"
)

// A Line is an objfile.Line.
type Line = srcline.Line

func (f *File) loadDWARF() *dwarf.Data {
	e := f.bin
	if !hasDWARF(e) {
		if e = f.debug(); !hasDWARF(e) {
			return nil
		}
	}
	return dwarf.New(e, companions{f}, f.display, &f.held)
}

// AppendLines appends the calls at addr to dst, innermost first. With an error
// it appends what it could read.
func (f *File) AppendLines(dst []Line, addr uint64) ([]Line, error) {
	if f.inPLT(addr) {
		// No unit covers a stub, and learning that would read all of them.
		return dst, nil
	}
	// Go's own table comes first: it needs no decompression, and has the very
	// names and start lines that profile-guided optimization matches.
	n := len(dst)
	table, err := f.goTable()
	if table != nil {
		dst, err = table.AppendLines(dst, addr)
	}
	if len(dst) == n && f.dwarf() != nil {
		var dwarfErr error
		dst, dwarfErr = f.dwarf().AppendLines(dst, addr)
		if len(dst) > n || dwarfErr != nil {
			err = dwarfErr
		}
	}
	if len(dst) == n {
		return dst, cmp.Or(err, f.bin.Damage)
	}
	if sym := f.tableSymbol(addr); sym != nil {
		outer := &dst[len(dst)-1]
		outer.Func, outer.Mangled = sym.Name, sym.Mangled
	}
	return dst, err
}

// WarmLines does ahead of time the decompression that AppendLines will need, as
// [dwarf.Data.Warm] describes.
func (f *File) WarmLines(ctx context.Context, limit uint64) uint64 {
	if table, _ := f.goTable(); table != nil || f.dwarf() == nil {
		return 0
	}
	return f.dwarf().Warm(ctx, limit)
}

// sourceSymbol makes a symbol from debug information, for an address that no
// symbol table covers.
func (f *File) sourceSymbol(addr uint64) *Symbol {
	var fn srcline.Func
	ok := false
	if table, _ := f.goTable(); table != nil {
		fn, ok = table.Func(addr)
	}
	// Where static functions are listed, the address is padding or a stub.
	if !ok && !f.symbols().locals && !f.inPLT(addr) && f.dwarf() != nil {
		fn, ok = f.dwarf().Func(addr)
	}
	if !ok {
		return nil
	}
	s, ok := f.funcs.Load(fn)
	if !ok {
		s, _ = f.funcs.LoadOrStore(fn, f.newSymbol(fn.Name, fn.Addr, fn.Size))
	}
	return s.(*Symbol)
}

// HasLines reports whether the file or its debug file has DWARF or a Go
// function table.
func (f *File) HasLines() bool {
	table, _ := f.goTable()
	return table != nil || f.dwarf() != nil
}

// GoFrame describes the stack at addr, if that is in Go code.
func (f *File) GoFrame(addr uint64) (pclntab.Frame, bool) {
	if table, _ := f.goTable(); table != nil {
		return table.Frame(addr)
	}
	return pclntab.Frame{}, false
}

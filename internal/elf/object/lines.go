package object

import (
	"cmp"
	"context"

	"github.com/perfsym/perfsym/internal/elf/pclntab"
	"github.com/perfsym/perfsym/internal/elf/srcline"
)

// A Line is an objfile.Line.
type Line = srcline.Line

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
	if d := f.dwarf.Load(); len(dst) == n && d != nil {
		var dwarfErr error
		dst, dwarfErr = d.AppendLines(dst, addr)
		if len(dst) > n || dwarfErr != nil {
			err = dwarfErr
		}
	}
	if len(dst) == n {
		return dst, cmp.Or(err, f.bin.Damage)
	}
	outer := &dst[len(dst)-1]
	if sym := f.Symbol(addr); sym != nil {
		sym = f.Described(sym, outer.Mangled)
		outer.Func, outer.Mangled = sym.Name, sym.Mangled
	}
	return dst, err
}

// WarmLines does ahead of time the decompression that AppendLines will need, as
// dwarf.Data.Warm describes.
func (f *File) WarmLines(ctx context.Context, limit uint64) uint64 {
	if table, _ := f.goTable(); table != nil || f.dwarf.Load() == nil {
		return 0
	}
	return f.dwarf.Load().Warm(ctx, limit)
}

// sourceSymbol makes a symbol from debug information, for an address that no
// symbol table covers.
func (f *File) sourceSymbol(addr uint64) *Symbol {
	fn, ok := f.goFunc(addr)
	if d := f.dwarf.Load(); !ok && d != nil && f.mayLackSymbol(addr) {
		fn, ok = d.Func(addr)
	}
	if !ok {
		return nil
	}
	return f.funcSymbol(fn)
}

// funcSymbol returns the one symbol for a function that no table gives.
func (f *File) funcSymbol(fn srcline.Func) *Symbol {
	s, ok := f.funcs.Load(fn)
	if !ok {
		s, _ = f.funcs.LoadOrStore(fn, f.newSymbol(fn.Name, fn.Addr, fn.Size))
	}
	return s.(*Symbol)
}

func (f *File) goFunc(addr uint64) (srcline.Func, bool) {
	if table, _ := f.goTable(); table != nil {
		return table.Func(addr)
	}
	return srcline.Func{}, false
}

// mayLackSymbol reports whether addr can be in a function that no symbol table
// has. Where static functions are listed, what is left is padding or a stub.
func (f *File) mayLackSymbol(addr uint64) bool {
	t := f.symbols()
	return (!t.locals || t.err != nil) && !f.inPLT(addr)
}

// Checksum returns the MD5 of a source file of the code at addr, or nil if the
// debug information has none.
func (f *File) Checksum(addr uint64, path string) []byte {
	if d := f.dwarf.Load(); d != nil {
		return d.Checksum(addr, path)
	}
	return nil
}

// HasLines reports whether the file or its debug file has DWARF or a Go
// function table.
func (f *File) HasLines() bool {
	table, _ := f.goTable()
	return table != nil || f.dwarf.Load() != nil
}

// GoFrame describes the stack at addr, if that is in Go code.
func (f *File) GoFrame(addr uint64) (pclntab.Frame, bool) {
	if table, _ := f.goTable(); table != nil {
		return table.Frame(addr)
	}
	return pclntab.Frame{}, false
}

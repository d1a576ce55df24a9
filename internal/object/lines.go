package object

import "sync/atomic"

// A Line is an objfile.Line.
type Line struct {
	Func      string
	Mangled   string
	File      string
	Line      int
	Column    int
	StartLine int
}

type source struct{ held atomic.Int64 }

func (f *File) sourceSymbol(uint64) *Symbol { return nil }

// AppendLines appends the calls at addr to dst, innermost first.
func (f *File) AppendLines(dst []Line, addr uint64) ([]Line, error) { return dst, nil }

// HasLines reports whether the file or its debug file has DWARF or a Go
// function table.
func (f *File) HasLines() bool { return hasDWARF(f.bin) || hasDWARF(f.debug()) }

// GoFrameSize returns the distance from the stack pointer at addr to the stack
// pointer at the function's entry, if addr is in Go code.
func (f *File) GoFrameSize(addr uint64) (size int, ok bool) { return 0, false }

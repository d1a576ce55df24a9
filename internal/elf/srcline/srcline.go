// Package srcline holds what the readers of DWARF and of Go's function table
// have in common.
package srcline

// A Line is an objfile.Line.
type Line struct {
	Func      string
	Mangled   string
	File      string
	Line      int
	Column    int
	StartLine int
}

// A Func is a contiguous range of one function's code.
type Func struct {
	Name       string // the linkage name
	Addr, Size uint64
}

// MaxDepth is the limit on calls inlined at one address.
const MaxDepth = 1024

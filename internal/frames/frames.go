// Package frames says how a frame is shown, so that all outputs agree.
package frames

import (
	"cmp"
	"path"
	"strconv"
	"strings"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// Unknown stands for a missing name, as in perf.
const Unknown = "[unknown]"

// Name returns the name of the function that encloses f.
func Name(f *batch.Frame) string {
	if f.Symbol == nil {
		return Unknown
	}
	return f.Symbol.Name
}

// Label returns what stands for the function of f where frames are grouped: its
// name; or else its file and link-time address, as in "[git+0x2ab160]"; or else
// its file alone, as in "[git]".
func Label(f *batch.Frame) string {
	switch {
	case f.Symbol != nil:
		return f.Symbol.Name
	case f.Map == nil || f.Map.DSO.Path == "":
		return Unknown
	}
	file := path.Base(File(f))
	if strings.HasPrefix(file, "[") && strings.HasSuffix(file, "]") {
		file = file[1 : len(file)-1]
	}
	if f.Start != 0 {
		file += "+0x" + strconv.FormatUint(f.Start, 16)
	}
	return "[" + file + "]"
}

// File returns the name of the file or memory that holds f.
func File(f *batch.Frame) string {
	if f.Map == nil {
		return Unknown
	}
	return FileName(f.Map.DSO.Path)
}

// FileName returns what perf calls a recorded path. That of the kernel ends in
// the name of a reference symbol, as in "[kernel.kallsyms]_text".
func FileName(path string) string {
	if strings.HasPrefix(path, "[kernel.kallsyms") {
		return "[kernel.kallsyms]"
	}
	return path
}

// Split returns the calls inlined at f, innermost first, and the position in
// the enclosing function, which is zero if unknown.
func Split(t *batch.Table, f *batch.Frame, noInline bool) (inlined []batch.Line, outer objfile.Line) {
	n := len(f.Lines) - 1
	if n < 0 {
		return nil, objfile.Line{}
	}
	if !noInline {
		inlined = f.Lines[:n]
	}
	return inlined, t.Position(f.Lines[n])
}

// Inlined returns an inlined call in full. Its Func is never empty.
func Inlined(t *batch.Table, l batch.Line) objfile.Line {
	call := t.Position(l)
	call.Func = cmp.Or(call.Func, Unknown)
	return call
}

// Package frames says how a frame is shown, so that all outputs agree.
package frames

import (
	"strings"

	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// Unknown stands for a missing name, as in perf.
const Unknown = "[unknown]"

// File returns the name of the file or memory that holds f.
func File(f *symbolize.Frame) string {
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
func Split(f *symbolize.Frame, noInline bool) (inlined []objfile.Line, outer objfile.Line) {
	n := len(f.Lines) - 1
	if n < 0 {
		return nil, objfile.Line{}
	}
	if noInline {
		return nil, f.Lines[n]
	}
	return f.Lines[:n], f.Lines[n]
}

// InlinedName returns the name of an inlined function.
func InlinedName(l objfile.Line) string {
	if l.Func == "" {
		return Unknown
	}
	return l.Func
}

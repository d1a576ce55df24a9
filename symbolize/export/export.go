// Package export writes symbolized samples in the formats that other tools
// read: pprof profiles, folded stacks, the text of perf script, and JSON lines.
//
// Each function reads its [symbolize.Source] to the end, calling it only from
// the caller's goroutine, and does the rest of its work in other goroutines
// that end before it returns. The writer may be called from one of those, and
// needs no buffering. The output does not depend on the number of cores.
//
// [Script] and [JSON] write as they read, in bounded memory, and keep up with
// a live stream. The others grow with the number of distinct stacks, and write
// nothing if the source fails.
//
// Names in a recording can hold any bytes. JSON escapes them in its own way.
// The other formats write each byte of a control character or of invalid UTF-8
// as \xNN.
//
// On a hybrid CPU, perf opens one event for each core type. Profiles and
// folded stacks count "cpu_core/cycles/" and "cpu_atom/cycles/" as one event,
// "cycles".
package export

import (
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

const unknown = "[unknown]"

// splitLines returns the calls inlined at f, innermost first, and the position
// in the enclosing function, which is zero if unknown.
func splitLines(f *symbolize.Frame, noInline bool) (inlined []objfile.Line, outer objfile.Line) {
	n := len(f.Lines) - 1
	if n < 0 {
		return nil, objfile.Line{}
	}
	if noInline {
		return nil, f.Lines[n]
	}
	return f.Lines[:n], f.Lines[n]
}

// inlinedName returns the name of an inlined function.
func inlinedName(l objfile.Line) string {
	if l.Func == "" {
		return unknown
	}
	return l.Func
}

// dsoPath returns the name of the file or memory that holds f.
func dsoPath(f *symbolize.Frame) string {
	if f.Map == nil {
		return unknown
	}
	return f.Map.DSO.Path
}

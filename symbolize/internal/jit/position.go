package jit

import (
	"slices"

	"github.com/perfsym/perfsym/symbolize/objfile"
)

// Position returns the source position of an address of f, as a frame has it.
// It is empty if there is none, or if [Config.NoLines] is set.
func (f *Func) Position(addr uint64) []objfile.Line { return slices.Clone(f.BriefPosition(addr)) }

// BriefPosition is like Position, but the result is valid only until the next
// call for a function of the same jitdump.
func (f *Func) BriefPosition(addr uint64) []objfile.Line {
	if f.dump == nil || f.dump.owner.tracker.NoLines {
		return nil
	}
	row, ok := f.Line(addr)
	if !ok {
		return nil
	}
	f.dump.position[0] = objfile.Line{Func: f.Name, Mangled: f.Name, File: row.File, Line: row.Line, Column: row.Column}
	return f.dump.position[:]
}

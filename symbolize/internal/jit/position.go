package jit

import "github.com/perfsym/perfsym/symbolize/objfile"

// Position returns the source position of an address of f, as a frame has it.
// It is empty if there is none, or if [Config.NoLines] is set.
func (f *Func) Position(addr uint64) []objfile.Line {
	if f.dump == nil || f.dump.owner.tracker.NoLines {
		return nil
	}
	row, ok := f.Line(addr)
	if !ok {
		return nil
	}
	return []objfile.Line{{Func: f.Name, Mangled: f.Name, File: row.File, Line: row.Line, Column: row.Column}}
}

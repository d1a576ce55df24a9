package batch

import (
	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

type (
	// A FrameID is the index of a frame in a [Table]. Here and below, equal things
	// nearly always have one index, but a result must not depend on that.
	FrameID uint32
	// A ThreadID is the index of a thread.
	ThreadID uint32
	// An EventID is the index of an event.
	EventID uint32
	// A MapID is the index of a map, or 0 for none.
	MapID uint32
	// A SymbolID is the index of a symbol, or 0 for none.
	SymbolID uint32
	// A FuncID is the index of a [Func].
	FuncID uint32
)

// A Table is a view of what a [Builder] had at one time. What it shows never
// changes, so any goroutine may read it while the Builder goes on.
type Table struct {
	Threads []*maps.Thread    // by ThreadID
	Events  []*perfdata.Event // by EventID
	Funcs   []Func            // by FuncID

	serial  uint64 // the same in all views of one table
	frames  []frame
	lines   []Line
	maps    []*maps.Map
	ids     []buildid.ID // by MapID; one is set once, before any frame refers to it
	symbols []*objfile.Symbol
	starts  []uint64 // of the functions of frames without a symbol
}

// Continues reports whether t and earlier are views of one table, so that the
// indexes of earlier hold in t.
func (t *Table) Continues(earlier *Table) bool { return t.serial == earlier.serial }

// A frame is a [Frame] as it is stored, in 32 bytes.
type frame struct {
	addr, offset uint64
	m            MapID
	symbol       uint32 // an index in symbols or, if reason is set, in starts
	linesEnd     uint32 // its lines start where those of the frame before it end
	mode         perfdata.Mode
	caller       bool
	reason       uint8
	hasID        bool
}

// A Site is a symbolize.Frame without its lines.
type Site struct {
	Addr    uint64
	Map     *maps.Map
	BuildID buildid.ID // a table keeps the first that it is given for a map
	Symbol  *objfile.Symbol
	Start   uint64
	Offset  uint64
	Mode    perfdata.Mode
	Caller  bool
	Reason  uint8 // a symbolize.Reason
}

// A Frame is one address of a stack and what is known about it.
type Frame struct {
	Site
	MapID    MapID
	SymbolID SymbolID
	Lines    []Line // the innermost inlined call first, the enclosing function last
}

// A Line is a place in a function.
type Line struct {
	Line   int
	Column int32
	Func   FuncID
}

// A Func is the part of an [objfile.Line] that is the same all through a function.
type Func struct {
	Name, Mangled, File string
	StartLine           int
}

// Frame returns the frame with the given index.
func (t *Table) Frame(id FrameID) Frame {
	f := &t.frames[id]
	var start uint32
	if id > 0 {
		start = t.frames[id-1].linesEnd
	}
	site := Site{Addr: f.addr, Map: t.maps[f.m], Offset: f.offset, Mode: f.mode, Caller: f.caller, Reason: f.reason}
	if f.hasID {
		site.BuildID = t.ids[f.m]
	}
	if f.reason == 0 {
		site.Symbol = t.symbols[f.symbol]
	} else {
		site.Start = t.starts[f.symbol]
	}
	return Frame{site, f.m, t.Symbol(id), t.lines[start:f.linesEnd]}
}

// Symbol returns the SymbolID of a frame, and costs less than [Table.Frame].
func (t *Table) Symbol(id FrameID) SymbolID {
	if f := &t.frames[id]; f.reason == 0 {
		return SymbolID(f.symbol)
	}
	return 0
}

// Position returns l in full.
func (t *Table) Position(l Line) objfile.Line {
	fn := &t.Funcs[l.Func]
	return objfile.Line{Func: fn.Name, Mangled: fn.Mangled, File: fn.File, Line: l.Line, Column: int(l.Column), StartLine: fn.StartLine}
}

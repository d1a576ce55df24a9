package batch

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/grow"
	"github.com/perfsym/perfsym/internal/ptrmap"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// A Builder makes a [Table], which only grows. To keep memory flat, its user
// starts a new Builder when this one is full. It serves one goroutine.
type Builder struct {
	table   Table
	threads ptrmap.Map[maps.Thread, ThreadID]
	events  ptrmap.Map[perfdata.Event, EventID]
	maps    ptrmap.Map[maps.Map, MapID]
	symbols ptrmap.Map[objfile.Symbol, SymbolID]
	funcs   []FuncID // the latest with each hash
	jit     []jitIDs // by MapID
}

// jitIDs are those of the latest frame in a JIT function. Its map holds nothing
// else, so they are found without hashing.
type jitIDs struct {
	symbol SymbolID
	fn     FuncID
}

// The sizes at which a table is full.
const (
	MaxFrames  = 5 << 16
	maxLines   = 1 << 21
	maxThreads = 1 << 15
)

var serials atomic.Uint64

// NewBuilder returns a Builder of a new, empty table.
func NewBuilder() *Builder {
	return &Builder{table: Table{serial: serials.Add(1), maps: []*maps.Map{nil}, symbols: []*objfile.Symbol{nil}, starts: []uint64{0}}}
}

// Table returns a view of all that has been added.
func (b *Builder) Table() *Table { return &b.table }

// Full reports whether it is time for a new Builder. This one still takes more.
func (b *Builder) Full() bool {
	t := &b.table
	return len(t.frames) >= MaxFrames || len(t.maps) >= MaxFrames || len(t.lines) >= maxLines || len(t.Threads) >= maxThreads
}

// intern returns the index of p in list, to which it adds p if it is new.
func intern[T any, ID ~uint32](known *ptrmap.Map[T, ID], list *[]*T, p *T) ID {
	if p == nil {
		return 0
	}
	id, ok := known.Get(p)
	if !ok {
		id = ID(len(*list))
		*list = append(*list, p)
		known.Put(p, id)
	}
	return id
}

// Thread returns the index of t, which must not be nil.
func (b *Builder) Thread(t *maps.Thread) ThreadID { return intern(&b.threads, &b.table.Threads, t) }

// Event returns the index of e, which must not be nil.
func (b *Builder) Event(e *perfdata.Event) EventID { return intern(&b.events, &b.table.Events, e) }

// Map returns the index of m.
func (b *Builder) Map(m *maps.Map) MapID { return intern(&b.maps, &b.table.maps, m) }

// AddFrame adds a frame, and does not look whether the table has it.
func (b *Builder) AddFrame(s Site, lines []objfile.Line) FrameID {
	t := &b.table
	m := b.Map(s.Map)
	var own *jitIDs
	if s.Symbol != nil && s.Map != nil && s.Map.DSO.Kind == maps.JIT {
		for len(b.jit) <= int(m) {
			b.jit = push(b.jit, jitIDs{})
		}
		own = &b.jit[m]
	}
	for i := range lines {
		l, own := &lines[i], own
		if i < len(lines)-1 {
			own = nil // another function, inlined
		}
		t.lines = push(t.lines, Line{l.Line, int32(l.Column), b.function(Func{l.Func, l.Mangled, l.File, l.StartLine}, own)})
	}
	symbol := uint32(b.symbol(s.Symbol, own))
	switch {
	case s.Symbol != nil:
		s.Reason = 0
	case s.Start != 0 && s.Reason != 0:
		symbol, t.starts = uint32(len(t.starts)), append(t.starts, s.Start)
	}
	b.setBuildID(m, s.BuildID)
	t.frames = push(t.frames, frame{s.Addr, s.Offset, m, symbol, uint32(len(t.lines)), s.Mode, s.Caller, s.Reason, s.BuildID != ""})
	return FrameID(len(t.frames) - 1)
}

// CopyFrame adds a frame that is like an earlier one, but at addr in m.
func (b *Builder) CopyFrame(id FrameID, addr uint64, m *maps.Map) FrameID {
	t := &b.table
	old, f := t.Frame(id), t.frames[id]
	t.lines = append(grow.Double(t.lines, len(old.Lines)), old.Lines...)
	f.addr, f.m, f.linesEnd = addr, b.Map(m), uint32(len(t.lines))
	b.setBuildID(f.m, old.BuildID)
	t.frames = push(t.frames, f)
	return FrameID(len(t.frames) - 1)
}

func (b *Builder) setBuildID(m MapID, id buildid.ID) {
	if t := &b.table; id != "" {
		t.ids = append(t.ids, make([]buildid.ID, len(t.maps)-len(t.ids))...)
		if t.ids[m] == "" {
			t.ids[m] = id
		}
	}
}

// push is append for a long list.
func push[T any](list []T, v T) []T { return append(grow.Double(list, 1), v) }

var funcSeed = maphash.MakeSeed()

// symbol returns an index of sym. If that is a JIT function, own is not nil.
func (b *Builder) symbol(sym *objfile.Symbol, own *jitIDs) SymbolID {
	t := &b.table
	if own == nil {
		return intern(&b.symbols, &t.symbols, sym)
	}
	if t.symbols[own.symbol] != sym {
		own.symbol, t.symbols = SymbolID(len(t.symbols)), push(t.symbols, sym)
	}
	return own.symbol
}

// function is like symbol for fn. A cache is enough to keep duplicates few.
func (b *Builder) function(fn Func, own *jitIDs) FuncID {
	const size = 1 << 16
	var id *FuncID
	if own != nil {
		id = &own.fn
	} else {
		if b.funcs == nil {
			b.funcs = make([]FuncID, size)
		}
		id = &b.funcs[(maphash.String(funcSeed, fn.Mangled)+uint64(len(fn.Name)+len(fn.File)<<8))%size]
	}
	t := &b.table
	if int(*id) >= len(t.Funcs) || t.Funcs[*id] != fn {
		*id = FuncID(len(t.Funcs))
		t.Funcs = push(t.Funcs, fn)
	}
	return *id
}

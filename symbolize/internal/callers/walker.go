package callers

import (
	"context"

	"github.com/perfsym/perfsym/internal/elf/object"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/jit"
	"github.com/perfsym/perfsym/symbolize/internal/replay"
	"github.com/perfsym/perfsym/symbolize/internal/unwind"
)

// tables holds the tables of the code that stacks have led through.
type tables struct {
	maps  map[*maps.Map]mappedTable
	files map[*object.File]*unwind.Table
	grown bool // a file was added since the last look at their size
}

// of returns the table of a file, or nil if it is for another architecture.
func (t *tables) of(arch *unwind.Arch, f *object.File) *unwind.Table {
	if t.files == nil {
		t.files = make(map[*object.File]*unwind.Table)
	}
	if t.files[f] == nil {
		t.files[f], t.grown = unwind.FileTable(arch, f), true
	}
	return t.files[f]
}

// A mappedTable is the table of one map.
type mappedTable struct {
	table *unwind.Table // nil if there is none
	file  *object.File  // nil if the table uses run-time addresses
	moved uint64        // added to an offset of the map, gives that in file
}

// maxMappedTables bounds tables, which starts afresh when it is full.
const maxMappedTables = 1 << 15

// A walker unwinds stacks on one goroutine. It is the [unwind.Space] of the
// sample at hand.
type walker struct {
	*unwind.Unwinder
	arch   *unwind.Arch
	tables *tables
	// load gives the files whose tables are missing. If it is nil, the walker only
	// reads what it shares with others, and notes that it missed one.
	load   func(pid int, m *maps.Map) *object.File
	missed bool

	task   *replay.Task
	time   uint64
	recent [2]tableSpan // a stack tends to go back and forth between two files
}

type tableSpan struct {
	maps.Span
	mappedTable
}

// walker returns the ith walker, set to load tables through load, which may be nil.
func (f *Finder) walker(i int, load func(int, *maps.Map) *object.File) *walker {
	for len(f.walkers) <= i {
		f.walkers = append(f.walkers, &walker{Unwinder: unwind.New(f.arch), arch: f.arch, tables: &f.tables})
	}
	f.walkers[i].load = load
	return f.walkers[i]
}

// ownWalker returns the walker of the Finder's own goroutine, which may load tables.
func (f *Finder) ownWalker(ctx context.Context) *walker {
	f.trimTables()
	return f.walker(0, func(pid int, m *maps.Map) *object.File { return f.Files(ctx, pid, m) })
}

// trimTables keeps tables and rules from holding on to the files that the memory
// limit has dropped.
func (f *Finder) trimTables() {
	if f.MemoryLimit > 0 && f.tables.grown {
		f.tables.grown = false
		var size int64
		for file := range f.tables.files {
			size += file.MemSize()
		}
		if size > f.MemoryLimit {
			f.tables, f.walkers = tables{}, nil
		}
	}
}

// enter makes w the address space of a task at a time.
func (w *walker) enter(task *replay.Task, time uint64) {
	w.task, w.time, w.missed, w.recent = task, time, false, [2]tableSpan{}
}

func (w *walker) unwind(dst []unwind.Frame, task *replay.Task, s *perfdata.Sample) ([]unwind.Frame, unwind.End) {
	w.enter(task, s.Time)
	regs := w.arch.Regs(s.Event.Attr.SampleRegsUser, s.UserRegs.Values)
	return w.Unwind(dst, w, &regs, s.UserStack)
}

// Find implements [unwind.Space].
func (w *walker) Find(addr uint64) (*unwind.Table, uint64, bool) {
	s := &w.recent[0]
	if !s.holds(addr) {
		s = &w.recent[1]
	}
	if !s.holds(addr) {
		found, ok := w.search(addr)
		if !ok {
			return nil, 0, false
		}
		w.recent[0], *s = *s, found
	}
	if s.file == nil {
		return s.table, addr, true
	}
	vaddr, ok := s.file.Addr(s.Offset(addr) + s.moved)
	return s.table, vaddr, ok
}

func (s *tableSpan) holds(addr uint64) bool { return s.Map != nil && s.First <= addr && addr <= s.Last }

// search finds the code at addr.
func (w *walker) search(addr uint64) (tableSpan, bool) {
	span := w.task.Space.Find(addr)
	var fn *jit.Func
	if w.load != nil && w.task.JIT.Untimed() && (span.Map == nil || span.Map.DSO.Kind != maps.JIT) {
		span.First, span.Last = addr, addr
		fn, _ = w.task.JIT.Resolve(addr, w.time, span.Map, jit.CodeOnly)
		if fn != nil {
			span.Map = fn.Map
		}
	}
	m := span.Map
	if m == nil || m.Data {
		return tableSpan{}, false
	}
	t, ok := w.tables.maps[m]
	if ok || m.DSO.Kind == maps.Anon {
		return tableSpan{span, t}, true
	}
	if w.load == nil {
		w.missed = true
		return tableSpan{}, false
	}
	if w.tables.maps == nil || len(w.tables.maps) == maxMappedTables {
		*w.tables = tables{maps: make(map[*maps.Map]mappedTable)}
	}
	if m.DSO.Kind == maps.JIT {
		if fn == nil {
			fn, _ = w.task.JIT.Resolve(addr, w.time, m, jit.CodeOnly)
		}
		t.table = jitTable(fn)
	} else if f := w.load(w.task.Thread.PID, m); f != nil {
		t = mappedTable{table: w.tables.of(w.arch, f), file: f}
		off, ok := f.MapOffset(m.Start, m.Offset, m.Size)
		t.moved = off - m.Offset
		if !ok {
			t = mappedTable{}
		}
	}
	w.tables.maps[m] = t
	return tableSpan{span, t}, true
}

// jitTable returns the table of a JIT function, or nil.
func jitTable(fn *jit.Func) *unwind.Table {
	if fn == nil {
		return nil
	}
	code, err := fn.Code()
	if err != nil {
		return nil
	}
	var ehFrame []byte
	if u := fn.Unwind(); u != nil {
		ehFrame = u.EHFrame
	}
	return unwind.JITTable(fn.Map.Start, code, ehFrame)
}

package symbolize

import (
	"context"

	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/locate"
)

// twins finds the maps that show the same code at other addresses. Each process has
// a library at a random place of its own, so a recording of many short processes has
// about as many addresses as samples. Only those in the first of some twins are named;
// see BenchmarkProcesses.
type twins struct {
	first  map[view]*maps.Map
	recent [256]struct{ m, first *maps.Map } // by the start of m
}

// A view is all that decides the names in a map of a file.
type view struct {
	file         *locate.Binding
	companions   int // a stream may get a debug file late
	offset, size uint64
	inPage       uint64 // of its start; only a map that no loader made has any
}

// move returns span as it lies in the first twin of its map, which may be that map
// itself, and what that adds to its addresses.
func (w *twins) move(ctx context.Context, files *locate.Files, pid int, span maps.Span) (_ maps.Span, shift uint64) {
	m := span.Map
	if m == nil || m.Data || !inProcess(m.DSO) {
		return span, 0
	}
	known := &w.recent[m.Start*golden>>56]
	if known.m != m {
		known.m, known.first = m, w.firstOf(ctx, files, pid, m)
	}
	shift = known.first.Start - m.Start
	return maps.Span{First: span.First + shift, Last: span.Last + shift, Map: known.first}, shift
}

func (w *twins) firstOf(ctx context.Context, files *locate.Files, pid int, m *maps.Map) *maps.Map {
	bind := files.Bind(ctx, pid, m)
	b := files.Binary(ctx, bind)
	if b == nil {
		return m // a later process may still be running, and supply the file
	}
	const pageSize = 1 << 12
	v := view{bind, len(b.Companions()), m.Offset, m.Size, m.Start % pageSize}
	if w.first == nil {
		w.first = make(map[view]*maps.Map)
	}
	if w.first[v] == nil {
		w.first[v] = m
	}
	return w.first[v]
}

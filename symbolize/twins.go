package symbolize

import (
	"context"
	"weak"

	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/locate"
	"github.com/perfsym/perfsym/symbolize/internal/store"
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
	loaded       weak.Pointer[store.Binary] // it is loaded anew if its debug file comes late
	offset, size uint64
	code         uint64 // its offset in loaded, which can depend on its address
	fits         bool   // loaded has code there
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
	code, fits := b.MapOffset(m.Start, m.Offset, m.Size)
	v := view{bind, weak.Make(b), m.Offset, m.Size, code, fits}
	if w.first == nil {
		w.first = make(map[view]*maps.Map)
	}
	if w.first[v] == nil {
		w.first[v] = m
	}
	return w.first[v]
}

// forgetTwins keeps the frames to come from having the addresses of earlier processes.
// It forgets the places too, which lead to twins.
func (t *frameTable) forgetTwins() {
	t.twins = twins{}
	t.places.forget()
}

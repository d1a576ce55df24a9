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
	first  map[view]mapping
	shared map[*maps.Map]bool // the first twins that have served a second process
	recent [256]struct {
		mapping
		first *maps.Map
	}
}

// A mapping is a map of one process.
type mapping struct {
	*maps.Map
	pid int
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
	known := &w.recent[(m.Start+uint64(pid))*golden>>56]
	if asked := (mapping{m, pid}); known.mapping != asked {
		known.mapping, known.first = asked, w.firstOf(ctx, files, pid, m)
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
		w.first, w.shared = make(map[view]mapping), make(map[*maps.Map]bool)
	}
	first, ok := w.first[v]
	if !ok {
		first = mapping{m, pid}
		w.first[v] = first
	} else if first.pid != pid {
		w.shared[first.Map] = true
	}
	return first.Map
}

// forgetTwins keeps the frames to come from having the addresses of earlier processes.
// It forgets the places too, which lead to twins.
func (t *frameTable) forgetTwins() {
	t.twins = twins{}
	t.places.forget()
}

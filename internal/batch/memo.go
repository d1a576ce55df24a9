package batch

import "slices"

// A Memo keeps a value for each index of one kind, such as each frame's text. A
// value is zero until its user sets it. When a source starts a new table, the
// values of the old one are dropped. The zero Memo is ready for use.
type Memo[V any] struct {
	lanes []memoLane[V]
}

type memoLane[V any] struct {
	serial uint64
	values []V
}

// Frames returns the values for the frames of b, by FrameID. Like those of the
// other methods, the result is valid until the next call.
func (m *Memo[V]) Frames(b *Batch) []V { return m.values(b, len(b.frames)) }

// Threads returns the values for the threads of b, by ThreadID.
func (m *Memo[V]) Threads(b *Batch) []V { return m.values(b, len(b.Threads)) }

// Events returns the values for the events of b, by EventID.
func (m *Memo[V]) Events(b *Batch) []V { return m.values(b, len(b.Events)) }

// Maps returns the values for the maps of b, by MapID.
func (m *Memo[V]) Maps(b *Batch) []V { return m.values(b, len(b.maps)) }

// Symbols returns the values for the symbols of b, by SymbolID.
func (m *Memo[V]) Symbols(b *Batch) []V { return m.values(b, len(b.symbols)) }

// Funcs returns the values for the functions of b, by FuncID.
func (m *Memo[V]) Funcs(b *Batch) []V { return m.values(b, len(b.Funcs)) }

// Clear makes all values zero.
func (m *Memo[V]) Clear() {
	for _, l := range m.lanes {
		clear(l.values)
	}
}

func (m *Memo[V]) values(b *Batch, n int) []V {
	for len(m.lanes) <= b.Lane {
		m.lanes = append(m.lanes, memoLane[V]{})
	}
	l := &m.lanes[b.Lane]
	if l.serial != b.serial {
		clear(l.values)
		l.serial, l.values = b.serial, l.values[:0]
	}
	if n > cap(l.values) {
		l.values = slices.Grow(l.values, max(n-len(l.values), len(l.values)))
	}
	l.values = l.values[:max(n, len(l.values))]
	return l.values
}

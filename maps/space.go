package maps

import (
	"iter"

	"github.com/perfsym/perfsym/internal/interval"
)

// A Map is a range of addresses that shows part of a DSO. It never changes,
// not even when later maps cover some of it.
type Map struct {
	Start, Size uint64
	Offset      uint64 // the offset in the DSO of Start
	DSO         *DSO
	Data        bool // the memory is not executable
}

func (m *Map) empty() bool { return m == nil || m.Size == 0 }

func (m *Map) bounds() interval.Range { return interval.Sized(m.Start, m.Size) }

// A Span is a range of addresses that all belong to one map, or to none.
type Span struct {
	First, Last uint64 // both are included
	Map         *Map   // nil if the addresses are unmapped
	// Shift, added to an address of the span, gives the address in Map. It
	// is zero except in an alias.
	Shift uint64
}

// Offset returns the offset in the DSO of addr, which must be in s. Without a
// Map it is 0.
func (s Span) Offset(addr uint64) uint64 {
	if s.Map == nil {
		return 0
	}
	return addr + s.Shift - s.Map.Start + s.Map.Offset
}

// A Space is the address space of a process or of a kernel. It has three
// layers: aliases above JIT overlays above maps. Every change and lookup takes
// logarithmic time, plus that of removing what a change covers.
//
// The zero Space is empty. Goroutines may share one while none changes it.
type Space struct {
	maps, overlays interval.Tree[*Map]
	aliases        interval.Tree[uint64] // the shift
}

// Clone returns a copy of s, in constant time. Later changes to either leave the
// other alone.
func (s *Space) Clone() *Space {
	return &Space{s.maps.Clone(), s.overlays.Clone(), s.aliases.Clone()}
}

// Mmap adds m in place of whatever maps it overlaps.
//
// A map of an [Anon] DSO leaves the overlays alone, because runtimes map their
// code regions again when they grow them or change their protection. So does
// the part of a map that repeats what is there. Any other map removes the
// overlays below it.
func (s *Space) Mmap(m *Map) {
	if m.empty() {
		return
	}
	if m.DSO.Kind != Anon {
		for r := range s.overlays.Overlapping(m.bounds()) {
			r = r.Intersect(m.bounds())
			if _, old, _ := s.maps.Find(r.First); old == nil || !old.sameView(m) {
				s.overlays.Clear(r)
			}
		}
	}
	s.maps.Set(m.bounds(), m)
}

// sameView reports whether m and n put the same file at the same addresses.
func (m *Map) sameView(n *Map) bool {
	return *m.DSO == *n.DSO && m.Start-m.Offset == n.Start-n.Offset
}

// Overlay adds the JIT function m above the maps, in place of whatever
// overlays it overlaps. It reports whether there were any.
func (s *Space) Overlay(m *Map) (overlapped bool) {
	return !m.empty() && s.overlays.Set(m.bounds(), m)
}

// Remove takes what is left of the map or overlay m out of s.
func (s *Space) Remove(m *Map) {
	if m.empty() {
		return
	}
	for _, layer := range [...]*interval.Tree[*Map]{&s.maps, &s.overlays} {
		for r, found := range layer.Overlapping(m.bounds()) {
			if found == m {
				layer.Clear(r)
			}
		}
	}
}

// Alias makes the size bytes at start a second view of those at target, as
// the x86-64 entry trampolines are of a page of kernel text. The target is
// looked up at each use, and is not itself followed if it is an alias.
func (s *Space) Alias(start, size, target uint64) {
	if size != 0 {
		s.aliases.Set(interval.Sized(start, size), target-start)
	}
}

// Find returns the span that holds addr. The answer is good for all the
// addresses of the span until s changes.
func (s *Space) Find(addr uint64) Span {
	r, shift, _ := s.aliases.Find(addr)
	target := addr + shift
	in, m, ok := s.overlays.Find(target)
	if !ok {
		var below interval.Range
		below, m, _ = s.maps.Find(target)
		in = in.Intersect(below)
	}
	return Span{
		First: addr - min(addr-r.First, target-in.First),
		Last:  addr + min(r.Last-addr, in.Last-target),
		Map:   m,
		Shift: shift,
	}
}

// Maps yields, in order and uncut, the spans of maps that overlap the
// addresses from first to last. It ignores overlays and aliases.
func (s *Space) Maps(first, last uint64) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		for r, m := range s.maps.Overlapping(interval.Range{First: first, Last: last}) {
			if !yield(Span{First: r.First, Last: r.Last, Map: m}) {
				return
			}
		}
	}
}

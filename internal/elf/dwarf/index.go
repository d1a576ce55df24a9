package dwarf

import (
	"cmp"
	"slices"
)

// An interval gives the addresses [lo, hi) a value, which is not negative.
type interval struct {
	lo, hi uint64
	value  int32
}

// An index maps addresses to values. values[i] holds from starts[i] up to
// starts[i+1], and is -1 in a gap.
type index struct {
	starts []uint64
	values []int32
}

// A precedence says which of two overlapping intervals counts.
type precedence int32

const (
	highestWins precedence = 1
	lowestWins  precedence = -1
)

// newIndex builds an index from intervals, which it reorders.
func (d *Data) newIndex(list []interval, p precedence) index {
	slices.SortFunc(list, func(a, b interval) int { return cmp.Compare(a.lo, b.lo) })
	x := index{d.sweep.starts[:0], d.sweep.values[:0]}
	open := openIntervals{p: p}
	for len(list) > 0 || len(open.heap) > 0 {
		// Move to the next address at which the winner can change.
		var at uint64
		if len(open.heap) == 0 || len(list) > 0 && list[0].lo < open.heap[0].hi {
			at = list[0].lo
		} else {
			at = open.heap[0].hi
		}
		for ; len(list) > 0 && list[0].lo == at; list = list[1:] {
			open.push(list[0])
		}
		for len(open.heap) > 0 && open.heap[0].hi <= at {
			open.pop()
		}
		value := int32(-1)
		if len(open.heap) > 0 {
			value = open.heap[0].value
		}
		if n := len(x.values); n == 0 || x.values[n-1] != value {
			x.starts, x.values = append(x.starts, at), append(x.values, value)
		}
	}
	d.sweep = x
	d.held.Add(int64(12 * len(x.starts)))
	return index{slices.Clone(x.starts), slices.Clone(x.values)}
}

// find returns the value at addr, or -1, and the range in which it holds.
func (x *index) find(addr uint64) (value int32, lo, hi uint64) {
	i, exact := slices.BinarySearch(x.starts, addr)
	if !exact {
		i--
	}
	if i < 0 || x.values[i] < 0 {
		return -1, 0, 0
	}
	return x.values[i], x.starts[i], x.starts[i+1]
}

// openIntervals is a binary heap with the winner on top. Unlike
// container/heap it does not allocate for each element.
type openIntervals struct {
	heap []interval
	p    precedence
}

func (o *openIntervals) beats(i, j int) bool {
	return int32(o.p)*o.heap[i].value > int32(o.p)*o.heap[j].value
}

func (o *openIntervals) push(v interval) {
	o.heap = append(o.heap, v)
	for i := len(o.heap) - 1; i > 0 && o.beats(i, (i-1)/2); i = (i - 1) / 2 {
		o.heap[i], o.heap[(i-1)/2] = o.heap[(i-1)/2], o.heap[i]
	}
}

func (o *openIntervals) pop() {
	n := len(o.heap) - 1
	o.heap[0], o.heap = o.heap[n], o.heap[:n]
	for i := 0; 2*i+1 < n; {
		child := 2*i + 1
		if child+1 < n && o.beats(child+1, child) {
			child++
		}
		if !o.beats(child, i) {
			return
		}
		o.heap[i], o.heap[child], i = o.heap[child], o.heap[i], child
	}
}

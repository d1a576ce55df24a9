package jit

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"
)

// A rangeIndex finds all the entries that ever held an address. It is built
// once it is asked often.
type rangeIndex struct {
	order []int32 // entries by address, size and time
	same  []int32 // for each, how many from there on have its range, name and PID, with no other name between
	// runs are the stretches of order with one address and size. They form a
	// balanced tree: the root of a slice is its middle.
	runs []run

	searched int // how many entries have been tried one by one since it was built
}

type run struct {
	start, end int32  // in order
	reach      uint64 // the last address of any run in this subtree
}

// A history is the entries of one range, in time order.
type history struct {
	entries     []entry
	order, same []int32 // as in rangeIndex
}

func (h history) at(i int) *entry { return &h.entries[h.order[i]] }

// after returns how many of the entries are not later than time.
func (h history) after(time uint64) int {
	return sort.Search(len(h.order), func(i int) bool { return h.at(i).time > time })
}

// lastBefore returns the last visible one of the first n entries, or nil. Those
// past cutoff are seldom visible, so only the latest few of them are tried.
func (h history) lastBefore(n int, cutoff uint64, visible func(*entry) bool) *entry {
	const tries = 64
	for _, end := range [...]int{n, min(n, h.after(cutoff))} {
		for i := end - 1; i >= max(0, end-tries); i-- {
			if visible(h.at(i)) {
				return h.at(i)
			}
		}
	}
	return nil
}

// holding yields the entries that hold addr, range by range. Their order changes when
// the index is built, and until then a range may come in several parts.
func (x *rangeIndex) holding(entries []entry, addr uint64) iter.Seq[history] {
	// New entries are searched one by one, until that has cost about as much as
	// building the index again.
	const buildCost = 32 // of an entry, in such searches
	x.searched += len(entries) - len(x.order)
	if x.searched > buildCost*len(entries) {
		x.build(entries)
	}
	return func(yield func(history) bool) {
		if !x.visit(entries, x.runs, addr, yield) {
			return
		}
		for i := len(x.order); i < len(entries); i++ {
			if e := &entries[i]; addr-e.addr < e.size && !yield(history{entries, []int32{int32(i)}, []int32{1}}) {
				return
			}
		}
	}
}

func (x *rangeIndex) visit(entries []entry, runs []run, addr uint64, yield func(history) bool) bool {
	for len(runs) > 0 {
		mid := len(runs) / 2
		r := runs[mid]
		if r.reach < addr {
			break
		}
		if !x.visit(entries, runs[:mid], addr, yield) {
			return false
		}
		e := &entries[x.order[r.start]]
		if e.addr > addr {
			break
		}
		if addr-e.addr < e.size && !yield(history{entries, x.order[r.start:r.end], x.same[r.start:r.end]}) {
			return false
		}
		runs = runs[mid+1:]
	}
	return true
}

func (x *rangeIndex) build(entries []entry) {
	x.searched = 0
	x.order = slices.Grow(x.order, len(entries)-len(x.order))
	for i := len(x.order); i < len(entries); i++ {
		x.order = append(x.order, int32(i))
	}
	slices.SortFunc(x.order, func(i, j int32) int {
		a, b := &entries[i], &entries[j]
		if a.addr != b.addr {
			return cmp.Compare(a.addr, b.addr)
		}
		return cmp.Or(cmp.Compare(a.size, b.size), cmp.Compare(a.time, b.time), cmp.Compare(i, j))
	})
	x.runs = x.runs[:0]
	var prev *entry
	for n, i := range x.order {
		e := &entries[i]
		if prev == nil || e.addr != prev.addr || e.size != prev.size {
			x.runs = append(x.runs, run{start: int32(n), reach: e.addr + min(e.size-1, math.MaxUint64-e.addr)})
		}
		x.runs[len(x.runs)-1].end, prev = int32(n+1), e
	}
	spread(x.runs)

	x.same = slices.Grow(x.same[:0], len(x.order))[:len(x.order)]
	for _, r := range x.runs {
		x.same[r.end-1] = 1
		for n := r.end - 2; n >= r.start; n-- {
			x.same[n] = 1
			if a, b := &entries[x.order[n]], &entries[x.order[n+1]]; a.name == b.name && a.pid == b.pid && !b.afterOther {
				x.same[n] += x.same[n+1]
			}
		}
	}
}

// spread raises the reach of each run to that of its subtree.
func spread(runs []run) uint64 {
	if len(runs) == 0 {
		return 0
	}
	mid := len(runs) / 2
	runs[mid].reach = max(runs[mid].reach, spread(runs[:mid]), spread(runs[mid+1:]))
	return runs[mid].reach
}

package jit

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// find returns the function of d at an address of p that no overlay holds.
// The dump holds for p up to the time until. If several functions are
// possible, it reports that instead.
func (d *dump) find(p *Process, addr, time, until uint64) (f *Func, ambiguous bool) {
	if d.owner != p {
		d.refresh(time)
	}
	earliest, latest := d.clock.window(time)
	cutoff := until
	if until != forever {
		var atFork uint64
		atFork, cutoff = d.clock.window(until)
		if _, _, shared := p.shared.Find(addr); !shared && !d.clock.shared {
			earliest = atFork
		}
	} else if d.owner != p {
		earliest = 0 // the time of the fork is unknown
	}
	// A replayed dump has already had its say about the past.
	replayed := d.clock.shared && d.owner == p && time != 0

	var ever, possible choice
	var current *entry // the last entry that is surely before the sample
	first := uint64(math.MaxUint64)
	for run := range d.ranges.holding(d.entries, addr) {
		first = min(first, d.entries[run[0]].time)
		for _, i := range run {
			if e := &d.entries[i]; d.visible(e, p, cutoff) && !ever.add(e) {
				break
			}
		}
		if replayed {
			if ever.mixed {
				return nil, false
			}
			continue
		}
		after := sort.Search(len(run), func(i int) bool { return d.entries[run[i]].time > earliest })
		for _, i := range slices.Backward(run[:after]) {
			if e := &d.entries[i]; d.visible(e, p, cutoff) {
				if current == nil || e.time > current.time || e.time == current.time && e.at > current.at {
					current = e
				}
				break
			}
		}
		for _, i := range run[after:] {
			if e := &d.entries[i]; e.time > latest || d.visible(e, p, cutoff) && !possible.add(e) {
				break
			}
		}
	}
	if ever.entry == nil {
		return nil, false
	}
	if current != nil {
		possible.add(current)
	}

	pick := possible
	switch {
	case !d.clock.shared:
		d.clock.observe(time, first)
		if !ever.mixed && (possible.entry == nil || !d.clock.bounded) {
			pick = ever
		} else if ever.mixed && (possible.entry == nil || !d.clock.bounded) {
			return nil, true
		}
	case possible.entry == nil && !ever.mixed && ever.entry.time > time && ever.entry.time-time <= lateStamp:
		pick = ever
	}
	if pick.mixed || pick.entry == nil {
		return nil, pick.mixed
	}
	return d.function(pick.entry, !pick.moved), false
}

// A choice collects the entries that may be the answer.
type choice struct {
	entry *entry // the earliest
	mixed bool   // they have different names
	moved bool   // they have one name, but are different code
}

// add adds a candidate, and reports whether the answer is still clear.
func (c *choice) add(e *entry) bool {
	if c.entry != nil {
		c.mixed = c.mixed || e.name != c.entry.name
		c.moved = c.moved || e.addr != c.entry.addr || e.size != c.entry.size
	}
	if c.entry == nil || e.time < c.entry.time {
		c.entry = e
	}
	return !c.mixed
}

// A rangeIndex finds all the entries that ever held an address. It is built
// when first asked.
type rangeIndex struct {
	order []int32 // entries by address, size and time
	// runs are the stretches of order with one address and size. They form a
	// balanced tree: the root of a slice is its middle.
	runs []run
}

type run struct {
	start, end int32  // in order
	reach      uint64 // the last address of any run in this subtree
}

// holding yields the entries that hold addr, in runs that are in time order.
func (x *rangeIndex) holding(entries []entry, addr uint64) func(func([]int32) bool) {
	// Entries that a live runtime has added are searched one by one, until
	// that costs more than building the index again.
	if added := len(entries) - len(x.order); added*added > 16*len(x.order) {
		x.build(entries)
	}
	return func(yield func([]int32) bool) {
		if !x.visit(entries, x.runs, addr, yield) {
			return
		}
		for i := len(x.order); i < len(entries); i++ {
			if e := &entries[i]; addr-e.addr < e.size && !yield([]int32{int32(i)}) {
				return
			}
		}
	}
}

func (x *rangeIndex) visit(entries []entry, runs []run, addr uint64, yield func([]int32) bool) bool {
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
		if addr-e.addr < e.size && !yield(x.order[r.start:r.end]) {
			return false
		}
		runs = runs[mid+1:]
	}
	return true
}

func (x *rangeIndex) build(entries []entry) {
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

package jit

import "math"

// find returns the function of d at an address of p that no overlay holds.
// The dump holds for p up to the time until. If several functions are
// possible, it reports that instead.
func (d *dump) find(p *Process, addr, time, until uint64) (f *Func, ambiguous bool) {
	if d.owner != p {
		d.refresh(time)
	}
	if !d.bounds.Contains(addr) { // spares a stray word of a stack the index of ranges
		return nil, false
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
	visible := func(e *entry) bool { return d.visible(e, p, cutoff) }
	for run := range d.ranges.holding(d.entries, addr) {
		first = min(first, run.at(0).time)
		ever.addAll(run, 0, math.MaxUint64, visible)
		if !replayed {
			after := run.after(earliest)
			if e := run.lastBefore(after, cutoff, visible); e != nil && (current == nil || e.follows(current)) {
				current = e
			}
			possible.addAll(run, after, latest, visible)
		} else if ever.mixed {
			return nil, false
		}
	}
	if ever.entry == nil {
		return nil, false
	}
	// So has an ancestor's, about the time before the fork.
	if current != nil && (!d.clock.shared || time == 0 || until == forever || current.time > cutoff) {
		if move := &d.entries[current.to]; current.to == 0 || move.time > earliest || !visible(move) {
			possible.add(current)
		}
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

func (c *choice) add(e *entry) {
	if c.entry != nil {
		c.mixed = c.mixed || e.name != c.entry.name
		c.moved = c.moved || e.addr != c.entry.addr || e.size != c.entry.size || e.index != c.entry.index
	}
	if c.entry == nil || c.entry.follows(e) {
		c.entry = e
	}
}

// addAll adds the visible entries of h from the i'th on, up to the time latest.
// It stops once the answer is mixed.
func (c *choice) addAll(h history, i int, latest uint64, visible func(*entry) bool) {
	for i < len(h.order) && !c.mixed {
		// Of a series with one name, two tell all: that the code may differ.
		same := int(h.same[i])
		for n := range min(same, 2) {
			if e := h.at(i + n); e.time > latest {
				return
			} else if visible(e) {
				c.add(e)
				c.mixed, c.moved = c.mixed || e.afterOther, c.moved || e.afterSame
			}
		}
		i += same
	}
}

func (e *entry) follows(o *entry) bool { return e.time > o.time || e.time == o.time && e.seq > o.seq }

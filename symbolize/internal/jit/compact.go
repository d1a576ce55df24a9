package jit

import (
	"slices"

	"github.com/perfsym/perfsym/internal/interval"
)

// minCompacted is the least number of entries that compact looks at.
const minCompacted = 1 << 14

// compact drops the entries that no process can need from the given time of the
// recording on, so that the index follows the code that is alive. It waits until
// they may be half of those whose time has passed, which keeps the work linear.
func (d *dump) compact(time uint64) {
	past := len(d.entries) - len(d.pending)
	enough := max(minCompacted, 2*d.kept)
	if !d.reusesAddresses() {
		enough *= 4 // little would be dropped
	}
	if d.owner.tracker.KeepAll || past < enough {
		return
	}
	cutoff := d.now
	if !d.clock.shared {
		cutoff = forever // without bounds, only whether an address was reused counts
		if d.clock.bounded {
			cutoff, _ = d.clock.window(time)
		}
	}
	d.retain(d.needed(cutoff))
	d.kept = len(d.entries) - len(d.pending)
	d.fresh = d.kept
}

// reusesAddresses reports whether many of the entries whose time has passed may have
// been replaced.
func (d *dump) reusesAddresses() bool {
	return 4*d.fresh < 3*(len(d.entries)-len(d.pending)) || !d.clock.shared
}

// needed returns which entries hold an address at cutoff, a time on the dump's
// clock, or later, or did so when a living heir was forked.
func (d *dump) needed(cutoff uint64) []bool {
	keep := make([]bool, len(d.entries))
	for _, i := range d.pending {
		keep[i] = true
	}
	forks := d.forks()
	// ends reports whether later leaves nobody who can see e.
	ends := func(e, later *entry) bool {
		return e.time <= later.time && later.time <= cutoff && !forks.meets(e.time, later.time)
	}
	// For each writer, the earliest kept entry at each address so far. Going
	// back in time, most entries only look it up.
	kept := make(map[int32]*interval.Tree[*entry])
	var covers []*entry
	for i := len(d.entries) - 1; i >= 0; i-- {
		e := &d.entries[i]
		if keep[i] || e.time > cutoff {
			keep[i] = true
			continue
		}
		if e.to != 0 && d.clock.shared && ends(e, &d.entries[e.to]) {
			continue
		}
		writer := e.pid
		if _, _, shared := d.owner.shared.Find(e.addr); shared {
			writer = 0
		}
		tree := kept[writer]
		if tree == nil {
			tree = new(interval.Tree[*entry])
			kept[writer] = tree
		}
		r := interval.Sized(e.addr, e.size)
		covers = covers[:0]
		for addr := r.First; ; {
			found, later, ok := tree.Find(addr)
			keep[i] = !ok || !ends(e, later)
			covers = append(covers, later)
			if keep[i] || found.Last >= r.Last {
				break
			}
			addr = found.Last + 1
		}
		if keep[i] {
			tree.Set(r, e)
			continue
		}
		for _, later := range covers {
			later.afterSame = true
			later.afterOther = later.afterOther || e.afterOther || e.name != later.name
		}
	}
	// A move needs its load, which knows the lines; and an entry its end.
	for i, needed := range slices.Backward(keep) {
		e := &d.entries[i]
		if needed && e.to != 0 {
			keep[e.to] = true
		}
		if needed && e.isMove {
			if load := d.loadIndex(e.code); load >= 0 {
				keep[load] = true
			}
		}
	}
	return keep
}

// A timeSet is a set of times.
type timeSet struct{ interval.Tree[struct{}] }

// meets reports whether s has a time from first to last.
func (s *timeSet) meets(first, last uint64) bool {
	gap, _, ok := s.Find(first)
	return ok || gap.Last < last
}

// forks returns the times, on the clock of d, at which its heirs may have been forked.
func (d *dump) forks() *timeSet {
	s := new(timeSet)
	for _, p := range d.owner.tracker.processes {
		for _, in := range p.inherited {
			if in.dump == d && in.until != forever && (d.clock.shared || d.clock.bounded) {
				first, last := d.clock.window(in.until)
				s.Set(interval.Range{First: min(first, last), Last: last}, struct{}{})
			}
		}
	}
	return s
}

// retain drops the entries that are not to be kept, and all that leads to them.
func (d *dump) retain(keep []bool) {
	place := make([]int32, len(keep)) // the new index; 0 for one that is dropped
	old, n := d.lines, 0
	d.lines = lineTables{rows: old.rows[:0], bias: old.bias}
	for i := range d.entries {
		e := &d.entries[i]
		if !keep[i] {
			if e.overlay != nil {
				d.owner.tracker.Retired += e.overlay.Frames
			}
			continue
		}
		e.rows = d.lines.adopt(&old, e.rows)
		place[i], d.entries[n], d.offsets[n] = int32(n), *e, d.offsets[i]
		n++
	}
	clear(d.entries[n:])
	d.entries, d.offsets = d.entries[:n], d.offsets[:n]
	for i := range d.entries {
		if e := &d.entries[i]; e.to != 0 {
			e.to = place[e.to]
		}
	}
	for i, entry := range d.pending {
		d.pending[i] = place[entry]
	}
	for i := range d.scan.lines {
		d.scan.lines[i].rows = stretch{} // to be read again
	}
	for m := range d.moved {
		if d.loadAt(m.Offset) == nil || d.owner.space.Find(m.Start).Map != m {
			delete(d.moved, m)
		}
	}
	d.scan.latest, d.funcs, d.ranges = nil, nil, rangeIndex{}
}

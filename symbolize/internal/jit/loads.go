package jit

import "iter"

// A Load is a function of a jitdump, put at an address by a load or a move.
type Load struct {
	*Func
	// Known reports that the function is known to be at its address from Time
	// on, a time of the recording. Without a shared clock that is known only
	// where no other function ever was, and Time is then 0.
	Known bool
	Time  uint64
}

// NewLoads yields all the loads of p's own jitdumps, in file order, except
// those of the dumps that an earlier call yielded.
func (p *Process) NewLoads() iter.Seq[Load] {
	return func(yield func(Load) bool) {
		for _, d := range p.dumps {
			if !d.open() || d.listed {
				continue
			}
			d.listed = true
			for i := range d.entries {
				e := &d.entries[i]
				load := Load{new(d.place(e, d.newMap(e), true)), true, e.time}
				if !d.clock.shared {
					f, _ := d.find(p, e.addr, 0, forever)
					load.Known, load.Time = f != nil, 0
				}
				if !yield(load) {
					return
				}
			}
		}
	}
}

package jit

import "container/heap"

// Advance puts into the address space, as overlays, the functions that the
// process's jitdumps load up to the given time. It reports whether it changed
// the address space.
func (p *Process) Advance(time uint64) (changed bool) {
	if t := p.tracker; t.Live && len(t.exited) > 0 {
		t.sweep(time)
	}
	for p.Due(time) {
		d := p.due[0]
		if d.unread && len(d.pending) < lookAhead {
			d.read(0)
			continue
		}
		changed = d.step() || changed
		if len(d.pending) == 0 {
			heap.Pop(&p.due)
			d.queued = false
		} else if len(p.due) > 1 {
			heap.Fix(&p.due, 0)
		}
	}
	return changed
}

// Due reports whether Advance to the given time may change the address space.
func (p *Process) Due(time uint64) bool {
	if !p.marked() {
		return false
	}
	for ; p.opened < len(p.dumps); p.opened++ {
		p.dumps[p.opened].open()
	}
	if p.tracker.Live && p.poll.due(time, growthInterval) {
		p.timedKnown = false
		for _, d := range p.dumps {
			d.refresh(time)
		}
	}
	return len(p.due) > 0 && p.due[0].next() <= time
}

// enqueue notes that d has been given more pending entries.
func (p *Process) enqueue(d *dump) {
	if d.queued {
		heap.Init(&p.due)
		return
	}
	d.queued = true
	heap.Push(&p.due, d)
}

// A dumpQueue is a heap of dumps, by the time of their next load. Loads of
// several dumps must be replayed in one order, since they share the addresses.
type dumpQueue []*dump

func (q *dumpQueue) Len() int           { return len(*q) }
func (q *dumpQueue) Less(i, j int) bool { return (*q)[i].next() < (*q)[j].next() }
func (q *dumpQueue) Swap(i, j int)      { (*q)[i], (*q)[j] = (*q)[j], (*q)[i] }
func (q *dumpQueue) Push(d any)         { *q = append(*q, d.(*dump)) }

func (q *dumpQueue) Pop() any {
	d := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return d
}

// next returns the time of the first pending entry.
func (d *dump) next() uint64 {
	if len(d.pending) == 0 {
		return forever
	}
	return d.entries[d.pending[0]].time
}

// step makes an overlay of the first pending entry, if that is its owner's.
func (d *dump) step() (changed bool) {
	e, space := &d.entries[d.pending[0]], d.owner.space
	d.pending = d.pending[1:]
	if !d.visible(e, d.owner, forever) || e.time < d.now && d.superseded(e) {
		return false
	}
	d.now = max(d.now, e.time)
	if e.isMove {
		if m := space.Find(e.oldAddr).Map; m != nil && m.DSO == d.dso && m.Start == e.oldAddr && m.Offset == uint64(e.code) {
			space.Remove(m)
		}
	}
	overlapped := space.Overlay(d.newMap(e))
	if overlapped || e.isMove {
		d.owner.displaced++
	} else {
		d.fresh++
	}
	return true
}

// superseded reports whether a later function is already where e, which was read
// too late for its turn, would go.
func (d *dump) superseded(e *entry) bool {
	m := d.owner.space.Find(e.addr).Map
	if m == nil || m.DSO != d.dso {
		return false
	}
	there := d.loadAt(m.Offset)
	return there != nil && there.time > e.time
}

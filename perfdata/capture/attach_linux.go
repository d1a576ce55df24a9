package capture

import (
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/perfsym/perfsym/perfdata"
)

// maxPasses bounds the search for threads that start during an attach. Each
// pass finds one more generation, and a busy target has new ones for ever.
const maxPasses = 5

// openEvents opens the events, disabled, for every thread and CPU.
//
// A thread that starts meanwhile may have inherited all of them, some or none,
// and nothing tells which. So it gets its own as well, and the records that then
// come twice are dropped.
func (r *recorder) openEvents() error {
	tids := r.threads()
	late := func() []int {
		return slices.DeleteFunc(r.threads(), func(tid int) bool {
			_, seen := slices.BinarySearch(tids, tid)
			return seen
		})
	}
	if err := r.openAnew(tids); err != nil {
		return err
	}
	more := late()
	if len(more) > 0 && !r.layout.id {
		r.layout.id, tids = true, r.threads()
		if err := r.openAnew(tids); err != nil {
			return err
		}
		more = late()
	}
	for pass := 0; pass < maxPasses && len(more) > 0; pass++ {
		for _, tid := range more {
			// A child that runs as another user is not for us to record.
			if err := r.openThread(tid); err != nil && !isDenied(err) {
				return err
			}
		}
		r.doubles = newDoubles(r.buffers)
		tids = slices.Sorted(slices.Values(append(tids, more...)))
		more = late()
	}
	r.buffers = slices.DeleteFunc(r.buffers, func(b *buffer) bool { return len(b.fds) == 0 })
	return nil
}

// newChildren returns the processes that were not there when the attach began,
// and that descend from one of ancestors.
func (r *recorder) newChildren(ancestors []int) []int {
	parents := make(map[int]int)
	pids := slices.DeleteFunc(listIDs(r.kernel, "proc"), func(pid int) bool {
		_, old := slices.BinarySearch(r.earlier, pid)
		return old
	})
	for _, pid := range pids {
		parents[pid] = r.parentOf(pid)
	}
	return slices.DeleteFunc(pids, func(pid int) bool {
		for range len(parents) {
			pid = parents[pid]
			if slices.Contains(ancestors, pid) {
				return false
			}
		}
		return true
	})
}

// parentOf returns 0 if the process has none, or has gone.
func (r *recorder) parentOf(pid int) int {
	parent, _ := strconv.Atoi(status(r.kernel, pid, "PPid"))
	return parent
}

// heirs returns the processes that may have inherited the events before those
// were on, so that no FORK record tells of them. If such a process has lost its
// parent, an ancestor of the target has adopted it.
func (r *recorder) heirs() []int {
	var ancestors []int
	for _, pid := range r.pids {
		for ; pid != 0 && !slices.Contains(ancestors, pid); pid = r.parentOf(pid) {
			ancestors = append(ancestors, pid)
		}
	}
	return r.newChildren(ancestors)
}

// doubles finds the records that come twice, from a thread that has several
// copies of an event. The first copy to write is the one that counts.
type doubles struct {
	places map[uint64]place         // by ID
	chosen map[int]map[place]uint64 // IDs, by thread
}

// A place is one event on one CPU.
type place struct {
	event *variant
	cpu   int
}

func newDoubles(buffers []*buffer) *doubles {
	d := &doubles{places: make(map[uint64]place), chosen: make(map[int]map[place]uint64)}
	for _, b := range buffers {
		for _, f := range b.fds {
			d.places[f.id] = place{f.event, b.cpu}
		}
	}
	return d
}

// repeats reports whether another copy of the event has written, or will write,
// the same as record.
func (d *doubles) repeats(l layout, record []byte) bool {
	switch typeOf(record) {
	case perfdata.TypeLost, perfdata.TypeLostSamples:
		return false
	case perfdata.TypeFork:
		_, _, child := forked(record)
		delete(d.chosen, child) // an earlier thread may have had the number
	}
	_, tid := l.thread(record)
	id := binary.NativeEndian.Uint64(l.fromID(record))
	at, ids := d.places[id], d.chosen[tid]
	if ids == nil {
		ids = make(map[place]uint64)
		d.chosen[tid] = ids
	}
	if ids[at] == 0 {
		ids[at] = id
	}
	return ids[at] != id
}

package jit

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"

	"github.com/perfsym/perfsym/jitdump"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// A dump is the index of one jitdump. Code, lines and unwind data stay on disk.
type dump struct {
	owner  *Process
	file   file
	dso    *maps.DSO
	marked uint64 // when the owner mapped it; 0 if unknown

	listed bool // by NewLoads
	tried  bool
	err    error           // why it could not be opened
	reader *jitdump.Reader // nil once nothing more can come
	header jitdump.Header
	poll   poller

	entries []entry // in file order
	pending []int32 // the entries that are not yet overlays, in time order
	scan    scanner
	clock   clock
	lines   lineTables
	ranges  rangeIndex
	funcs   map[funcKey]*Func // those that are not overlays
	spare   []maps.Map        // for newMap

	// byCode leads from an overlay, whose offset is that of its code, to its
	// load. For each codePage of the file it holds the first load whose code
	// starts there or later. It is asked for each new address, and costs
	// fewer cache misses than a hash table or a binary search.
	byCode []int32
	moved  map[*maps.Map]*Func // the overlays that entry.overlay has no room for
}

const codePage = 256

// An entry puts a function at an address, by a load or a move.
type entry struct {
	// What naming an address needs comes first, to share a cache line.
	code          int64   // the offset of the function's code
	overlay       Func    // for a load, the first of its overlays to be asked for
	rows          stretch // the line table, if it was kept
	lines, unwind extent

	time, addr, size uint64
	name             string
	index            uint64 // the runtime's number for the function
	at               int64  // the offset of the record
	pid              int32
	load             int32 // the entry of the load
	from             int32 // for a move, the entry that it ends; else -1
	to               int32 // the move that ends this entry, or 0
}

// An extent is the place of a record that comes before an entry's.
type extent struct{ back, size uint32 }

// A stretch is a part of lineTables.rows.
type stretch struct{ start, len uint32 }

func newDump(owner *Process, name string, inode, time uint64) *dump {
	return &dump{
		owner:  owner,
		file:   file{tracker: owner.tracker, recorded: name, inode: inode},
		dso:    &maps.DSO{Path: name, Kind: maps.JIT},
		marked: time,
	}
}

// open reads the dump at its first use, and reports whether it could.
func (d *dump) open() bool {
	if !d.tried {
		d.tried = true
		d.start()
	}
	return d.err == nil
}

func (d *dump) start() {
	t := d.owner.tracker
	t.files.drop(&d.file)
	d.file.pos = 0
	d.err = d.file.locate(d.owner.pid)
	if d.err == nil {
		d.reader, d.err = jitdump.NewReader(&d.file)
	}
	if d.err == nil {
		d.header = d.reader.Header()
		d.clock = newClock(t, d.header.Ticks)
		d.scan.odd = d.oddHeader()
		d.read()
	}
	if !t.Live {
		d.finish()
	}
}

// read indexes the records that have not been read yet.
func (d *dump) read() {
	old := len(d.entries)
	d.scan.tail = nil
	d.reader.Resume()
	for len(d.entries) < math.MaxInt32 {
		rec, err := d.reader.Next()
		if err != nil {
			if err != io.EOF {
				d.scan.tail = err
			}
			break
		}
		d.add(rec)
	}
	if old == len(d.entries) {
		return
	}
	if old == 0 {
		d.clock.start(d)
	}
	if !d.clock.shared {
		return
	}
	d.pending = slices.Grow(d.pending, len(d.entries)-old)
	for i := old; i < len(d.entries); i++ {
		d.pending = append(d.pending, int32(i))
	}
	// Threads stamp a record before they take the lock to write it.
	byTime := func(a, b int32) int { return cmp.Compare(d.entries[a].time, d.entries[b].time) }
	if !slices.IsSortedFunc(d.pending, byTime) {
		slices.SortStableFunc(d.pending, byTime)
	}
}

// refresh reads what a live runtime has added.
func (d *dump) refresh(time uint64) {
	if !d.tried {
		d.open()
	} else if !d.owner.tracker.Live {
		return
	} else if d.err != nil && d.poll.due(time, missingInterval) {
		d.start() // the header may have been in the runtime's buffer
	} else if d.reader != nil && d.poll.due(time, growthInterval) {
		d.read()
	}
}

// finish reports, in one warning, all that was wrong with the file.
func (d *dump) finish() {
	t := d.owner.tracker
	if !t.Live {
		d.reader = nil
	}
	problem := d.scan.problem()
	switch {
	case errors.Is(d.err, fs.ErrNotExist):
		t.Warn(miss.WarnJIT, d.dso.Path, fmt.Errorf("process %d mapped this jitdump, but it was not found; if it was moved, give Options.JITDirs", d.owner.pid))
	case d.err != nil:
		t.Warn(miss.WarnDamage, d.dso.Path, d.err)
	case problem != nil:
		t.Warn(miss.WarnDamage, d.dso.Path, problem)
	case d.scan.odd != nil:
		t.Warn(miss.WarnJIT, d.dso.Path, d.scan.odd)
	case d.scan.broken > 0:
		t.Warn(miss.WarnJIT, d.dso.Path, fmt.Errorf("%d line tables are broken, the first at offset %#x; their functions keep their names, but have no lines", d.scan.broken, d.scan.firstBroken))
	}
}

func (d *dump) due(time uint64) bool {
	d.refresh(time)
	return len(d.pending) > 0 && d.entries[d.pending[0]].time <= time
}

// advance makes overlays of the entries up to the given time.
func (d *dump) advance(time uint64) (changed bool) {
	space := d.owner.space
	for due := d.due(time); due; due = len(d.pending) > 0 && d.entries[d.pending[0]].time <= time {
		e := &d.entries[d.pending[0]]
		d.pending = d.pending[1:]
		if !d.visible(e, d.owner, forever) {
			continue
		}
		if e.from >= 0 {
			old := d.entries[e.from].addr
			if m := space.Find(old).Map; m != nil && m.DSO == d.dso && m.Start == old && m.Offset == uint64(e.code) {
				space.Remove(m)
			}
		}
		overlapped := space.Overlay(d.newMap(e))
		if overlapped || e.from >= 0 {
			d.owner.displaced++
		}
		changed = true
	}
	return changed
}

// visible reports whether an entry is code of p, for which the dump holds up
// to until, a time on the dump's clock.
//
// A forked child may go on writing to its parent's dump, under its own PID.
// Such code is the child's alone, unless it is in memory that they share.
func (d *dump) visible(e *entry, p *Process, until uint64) bool {
	pid := int(e.pid)
	if pid != d.header.PID && d.header.PID == d.owner.pid {
		if pid == p.pid {
			return true
		}
		if writer := p.tracker.processes[pid]; writer != nil && writer.inherits(d) {
			until = 0
		}
	}
	if e.time < until {
		return true
	}
	_, _, shared := p.shared.Find(e.addr)
	return shared
}

func (p *Process) inherits(d *dump) bool {
	return slices.ContainsFunc(p.inherited, func(in inherited) bool { return in.dump == d })
}

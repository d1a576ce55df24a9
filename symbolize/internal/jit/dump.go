package jit

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"

	"github.com/perfsym/perfsym/internal/interval"
	"github.com/perfsym/perfsym/jitdump"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// A dump is the index of one jitdump. Code, lines and unwind data stay on disk.
type dump struct {
	owner  *Process
	file   file
	dso    *maps.DSO
	marked uint64 // when the owner mapped it; 0 if unknown

	listed   bool // by NewLoads
	tried    bool
	reported bool            // by finish
	err      error           // why it could not be opened
	reader   *jitdump.Reader // nil once nothing more can come
	unread   bool            // reading has stopped before the end of the file
	header   jitdump.Header
	poll     poller
	progress progress

	entries []entry        // in file order
	offsets []int64        // of their records; apart, so that a search stays in the cache
	bounds  interval.Range // holds all their addresses
	recent  int            // the entry that loadAt last found
	kept    int            // how many entries the latest compaction left
	fresh   int            // those, and the later ones whose overlays replaced nothing
	pending []int32        // the entries that are not yet overlays, in time order
	queued  bool           // in the owner's due
	now     uint64         // the time of the latest overlay
	scan    scanner
	clock   clock
	lines   lineTables
	ranges  rangeIndex
	funcs   map[funcKey]*Func   // those that are not overlays
	moved   map[*maps.Map]*Func // the overlays that entry.overlay has no room for
	spare   []maps.Map          // for newMap

	position [1]objfile.Line // for BriefPosition
}

// An entry puts a function at an address, by a load or a move.
type entry struct {
	// What naming an address needs comes first, to share a cache line.
	code          int64 // the offset of the function's code
	overlay       *Func // for a load, the first of its overlays to be asked for
	name          string
	rows          stretch // the line table, if it was kept
	lines, unwind extent

	time, addr, size uint64
	oldAddr          uint64 // of a move
	index            uint64 // the runtime's number for the function
	seq              uint64 // its place in the file
	pid              int32
	to               int32 // the move that ends this entry, or 0
	isMove           bool
	// These stand for the entries at its addresses that compact has dropped.
	afterOther, afterSame bool // one had another name, or the same
}

// An extent is the place of a record that comes before an entry's code.
type extent struct{ back, size uint32 }

// A stretch is a part of lineTables.rows.
type stretch struct{ start, len uint32 }

// lookAhead is how many entries of a timed dump are read before their time, at
// least. The rest stay on disk until they are needed.
const lookAhead = 1 << 14

func newDump(owner *Process, m marker, time uint64) *dump {
	d := &dump{owner: owner, file: owner.newFile(m.path), dso: &maps.DSO{Path: m.path, Kind: maps.JIT}, marked: time}
	d.bounds.First = math.MaxUint64
	d.file.inode = m.inode
	// Other maps of one file are of a family that shares it.
	if time != 0 && !slices.ContainsFunc(owner.inherited, func(in inherited) bool { return in.file.recorded == m.path }) {
		d.file.stake()
	}
	return d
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
	d.err = d.file.locate(d.owner.pid)
	if d.err == nil {
		d.reader, d.err = jitdump.NewReader(&d.file)
	}
	if d.err == nil {
		d.header = d.reader.Header()
		d.clock = newClock(t, d.header.Ticks)
		d.scan.odd = d.oddHeader()
		d.owner.timedKnown = false
		d.read(0)
	} else if !t.Live {
		d.finish()
	}
}

// read indexes the records that have not been read yet. In a timed dump it may
// stop once it is well ahead of both the overlays and the given time.
func (d *dump) read(time uint64) {
	t := d.owner.tracker
	if d.file.rewritten() {
		d.lose()
		return
	}
	d.compact(time)
	old, start := len(d.entries), d.file.pos
	enough := old + 2*lookAhead - min(len(d.pending), lookAhead)
	d.scan.tail, d.unread = nil, false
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
		if len(d.entries) == 1 && !d.clock.started && !d.judge() {
			return
		}
		if len(d.entries) >= enough && d.clock.shared && !t.KeepAll && d.progress.stamped > time {
			d.unread = true
			break
		}
	}
	d.file.remember()
	d.noteGrowth(start, d.entries[old:])
	if old < len(d.entries) && d.clock.shared {
		d.schedule(old)
	}
	if !t.Live && !d.unread {
		d.reader = nil
		d.finish()
	}
}

// schedule makes the entries from the given one on pending.
func (d *dump) schedule(first int) {
	d.pending = slices.Grow(d.pending, len(d.entries)-first)
	checked := max(0, len(d.pending)-1)
	for i := first; i < len(d.entries); i++ {
		d.pending = append(d.pending, int32(i))
	}
	// Threads stamp a record before they take the lock to write it.
	byTime := func(a, b int32) int { return cmp.Compare(d.entries[a].time, d.entries[b].time) }
	if !slices.IsSortedFunc(d.pending[checked:], byTime) {
		slices.SortStableFunc(d.pending, byTime)
	}
	d.owner.enqueue(d)
}

// refresh reads what is needed at the given time and has not been read, or what
// a live runtime has added.
func (d *dump) refresh(time uint64) {
	live := d.owner.tracker.Live
	switch {
	case !d.tried:
		d.open()
	case d.unread:
		if d.progress.stamped <= time {
			d.read(time)
		}
	case live && d.err != nil && !d.reported && d.poll.due(time, missingInterval):
		d.start() // the header may have been in the runtime's buffer
	case live && d.reader != nil && d.poll.due(time, growthInterval):
		d.read(time)
	}
}

// close notes that the owner will write no more.
func (d *dump) close() { d.progress.closed = true }

// finish reports, in one warning, all that was wrong with the file.
func (d *dump) finish() {
	if d.reported || !d.tried {
		return
	}
	d.reported = true
	t := d.owner.tracker
	problem := d.scan.problem()
	switch {
	case errors.Is(d.err, errRefuted):
		d.file.explain()
	case errors.Is(d.err, fs.ErrNotExist):
		t.Warn(miss.WarnJIT, d.dso.Path, fmt.Errorf("process %d mapped this jitdump, but it was not found; if it was moved, give Options.JITDirs", d.owner.pid))
	case d.err != nil || d.file.damage != nil:
		t.Warn(miss.WarnDamage, d.dso.Path, cmp.Or(d.file.damage, d.err))
	case problem != nil:
		t.Warn(miss.WarnDamage, d.dso.Path, problem)
	case d.scan.odd != nil:
		t.Warn(miss.WarnJIT, d.dso.Path, d.scan.odd)
	case d.scan.broken == 1:
		t.Warn(miss.WarnJIT, d.dso.Path, fmt.Errorf("the line table at offset %#x is broken; its function keeps its name, but has no lines", d.scan.firstBroken))
	case d.scan.broken > 1:
		t.Warn(miss.WarnJIT, d.dso.Path, fmt.Errorf("%d line tables are broken, the first at offset %#x; their functions keep their names, but have no lines", d.scan.broken, d.scan.firstBroken))
	}
}

// loadAt returns the load whose code lies at an offset, or nil if that is no
// longer in the index.
func (d *dump) loadAt(code uint64) *entry {
	if i := d.loadIndex(int64(code)); i >= 0 {
		return &d.entries[i]
	}
	return nil
}

func (d *dump) loadIndex(code int64) int {
	is := func(i int) bool {
		return uint(i) < uint(len(d.entries)) && d.entries[i].code == code && !d.entries[i].isMove
	}
	if is(d.recent) {
		return d.recent
	}
	after, _ := slices.BinarySearch(d.offsets, code)
	if !is(after - 1) {
		return -1
	}
	d.recent = after - 1
	return d.recent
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

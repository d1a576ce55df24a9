package jit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path"

	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// progress says how far a jitdump that may still grow describes its process.
type progress struct {
	stamped uint64 // the time of its last entry
	covered uint64 // the recording's time up to which it is known to be complete
	looked  uint64 // the recording's time, at least, when its end was last seen
	grew    bool   // since it was first read
	running bool   // its owner was found on this machine
	late    bool   // an entry came after the file had been read past its time
	closed  bool   // its owner has ended
	still   bool   // nothing showed it to have a writer
	lost    bool   // it was rewritten, so the rest will never be known
	warned  bool
}

// complete reports whether nothing more is to be expected up to the given time.
func (g *progress) complete(time uint64) bool {
	return time <= g.covered || g.closed || g.still && !g.grew
}

// A Lag says whether the runtime may have loads that its jitdump lacks.
type Lag uint8

const (
	// CaughtUp says that there is nothing to wait for.
	CaughtUp Lag = iota
	// Unsure says that the file ends in a whole record, but has not yet shown
	// that its writer keeps nothing back.
	Unsure
	// Buffered says that the file ends where a full buffer was written out.
	Buffered
)

// bufferSize divides the size of the usual write buffers.
const bufferSize = 4096

// noteGrowth takes in the entries that a read added, from the offset start on.
func (d *dump) noteGrowth(start int64, added []entry) {
	g := &d.progress
	if d.clock.shared {
		g.covered = max(g.covered, g.stamped)
	}
	if g.looked == 0 || d.file.pos == start {
		return
	}
	g.grew = true
	if !d.clock.shared {
		// A buffer is written out whole, so all that it held before is here.
		g.covered = g.looked
	} else if len(added) > 0 && added[0].time < g.looked {
		g.late = true
	}
}

// lag judges the file as it was last read.
func (d *dump) lag(time uint64) Lag {
	g := &d.progress
	switch {
	case g.complete(time):
		return CaughtUp
	case !d.owner.tracker.Live && !g.lost:
		return CaughtUp
	case d.err != nil && !errors.Is(d.err, io.ErrUnexpectedEOF):
		return CaughtUp // no file, or none that will be of use
	case g.lost || d.err != nil || errors.Is(d.scan.tail, io.ErrUnexpectedEOF) || d.file.pos%bufferSize == 0:
		return Buffered
	case g.grew && !g.late:
		return CaughtUp
	}
	return Unsure
}

// behind yields the dumps that may lack a load which p has at the given time.
func (p *Process) behind(time uint64) iter.Seq2[*dump, uint64] {
	return func(yield func(*dump, uint64) bool) {
		for _, d := range p.dumps {
			if d.lag(time) != CaughtUp && !yield(d, time) {
				return
			}
		}
		for _, in := range p.inherited {
			if until := min(time, in.until); in.lag(until) != CaughtUp && !yield(in.dump, until) {
				return
			}
		}
	}
}

// CatchUp reads the jitdumps of p that do not reach the given time yet, and says
// whether it is worth waiting for more. The stream has got as far as newest.
func (p *Process) CatchUp(time, newest uint64) Lag {
	lag := CaughtUp
	look := func(d *dump, time uint64) {
		if d.progress.lost || d.progress.complete(time) {
			return
		}
		if d.tried && d.err == nil || errors.Is(d.err, io.ErrUnexpectedEOF) {
			d.poll = poller{}
		}
		d.refresh(time)
		if !d.unread {
			d.progress.looked = max(d.progress.looked, newest)
		}
		if !d.progress.lost {
			lag = max(lag, d.lag(time))
		}
	}
	for _, d := range p.dumps {
		look(d, time)
	}
	for _, in := range p.inherited {
		look(in.dump, min(time, in.until))
	}
	return lag
}

// StopWaiting notes that a sample at the given time can wait no longer. If nothing
// shows a jitdump to be still written, as when an old recording is piped, it is
// taken as it is for as long as it does not grow.
func (p *Process) StopWaiting(time uint64) {
	for d := range p.behind(time) {
		if !d.progress.grew && !d.progress.lost && !d.isMapped() {
			d.progress.still = true
		}
	}
}

// isMapped reports whether the owner still runs on this machine.
func (d *dump) isMapped() bool {
	t := d.owner.tracker
	if !d.progress.running && rootfs.HasProc(t.Root) {
		list, _ := fs.ReadFile(t.Root, fmt.Sprintf("proc/%d/maps", d.owner.pid))
		d.progress.running = bytes.Contains(list, []byte(path.Base(d.dso.Path)))
	}
	return d.progress.running
}

// Behind reports whether a load that is still in the runtime's buffer may have
// replaced one of p's functions by the given time.
func (p *Process) Behind(time uint64) bool {
	return (p.tracker.Live || p.lost) && p.marked() && p.isBehind(time)
}

func (p *Process) isBehind(time uint64) bool {
	if p.Runtime != nil && p.Runtime.KeepsCode {
		return false
	}
	t := p.tracker
	for d, until := range p.behind(time) {
		switch {
		case d.err != nil || d.lag(until) != Buffered:
		case !t.Now || d.progress.lost || d.owner.displaced > 0:
			return true
		case !d.progress.warned:
			d.progress.warned = true
			t.Warn(miss.WarnJIT, d.dso.Path, errors.New("the runtime has not written all of it; it has reused no address so far, so its names are used, "+
				"but a function that is still in the buffer may have replaced one of them"))
		}
	}
	return false
}

// isGenerated reports whether addr is in anonymous memory. What a runtime lists
// inside a file's map, it does not replace.
func (p *Process) isGenerated(addr uint64) bool {
	for span := range p.space.Maps(addr, addr) {
		return span.Map.DSO.Kind == maps.Anon
	}
	return true
}

// resolveBehind asks the perf maps, whose writers keep nothing back.
func (p *Process) resolveBehind(addr, time uint64) (*Func, miss.Reason) {
	// The later of two lines is right for now, but not for a sample that has waited.
	if f, _ := p.findInMaps(addr, time, nil); f != nil && (p.tracker.Now || !f.disputed) {
		return f, 0
	}
	return nil, miss.JITBehind
}

// startedAnew reports whether the file of a live d has been written again.
func (d *dump) startedAnew() bool {
	return d.owner.tracker.Live && (d.progress.lost || d.file.rewritten())
}

// lose gives up a file that was rewritten. What was read of it stays true.
func (d *dump) lose() {
	d.reader, d.unread, d.progress.lost, d.owner.lost = nil, false, true, true
	d.owner.tracker.Warn(miss.WarnJIT, d.dso.Path, errors.New("it was rewritten while it was read, as by another process with that PID, so later JIT code has no names"))
}

package jit

import (
	"math"
	"path"
	"strings"

	"github.com/perfsym/perfsym/internal/interval"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// A Process is the JIT state of one run of one program.
type Process struct {
	tracker *Tracker
	pid     int
	space   *maps.Space
	born    uint64 // the time of its fork or exec; 0 if unknown
	ended   uint64 // the time of its exit; 0 if unknown

	// Frames counts what its user has made for the process, and can drop with it.
	Frames int
	// Runtime is the one whose files it has mapped, if any is known.
	Runtime *miss.Runtime

	dumps      []*dump             // those that it mapped
	byMarker   map[marker]*dump    // the same
	byDSO      map[*maps.DSO]*dump // the same
	opened     int                 // how many of them have been tried
	due        dumpQueue           // those with loads to come
	poll       poller
	inherited  []inherited // its ancestors', nearest first
	untimed    bool        // as of the latest poll, if timedKnown
	timedKnown bool
	lost       bool // one of its dumps was rewritten

	perfMap   *perfMap      // its own; nil until first needed
	ancestors []ancestorMap // nearest first

	// retired holds the addresses where a file took the place of something
	// else. A source without times cannot say which of the two it describes.
	retired interval.Tree[struct{}]
	// shared holds the anonymous memory that forked children share.
	shared interval.Tree[struct{}]
	// mmaps counts the maps of anonymous memory, where JIT code may be.
	mmaps int
	// displaced counts the loads and moves that ended another overlay.
	displaced int
}

// inherited is an ancestor's jitdump, which holds for a descendant up to the
// time at which their lines parted.
type inherited struct {
	*dump
	until       uint64
	generations int // between the two
}

// A marker is what tells the jitdumps of one process apart.
type marker struct {
	path  string
	inode uint64
}

// forever is the time up to which a dump holds for its owner, or for a child
// that was forked before the recording.
const forever = math.MaxUint64

// maxAncestors bounds how many generations of files a process inherits.
const maxAncestors = 32

// PID returns the ID of p.
func (p *Process) PID() int { return p.pid }

// Start notes the time of the exec that began p.
func (p *Process) Start(time uint64) { p.born = time }

// Fork makes child, a new process, the heir of p as of the given time. The
// caller must have advanced p to that time before it copied the address space.
func (p *Process) Fork(child *Process, time uint64) {
	child.born, child.Runtime, child.timedKnown = time, p.Runtime, false
	child.retired, child.shared, child.mmaps = p.retired.Clone(), p.shared.Clone(), p.mmaps
	for _, d := range p.dumps {
		child.inherited = append(child.inherited, inherited{dump: d, until: time})
	}
	for _, in := range p.inherited {
		if in.generations < maxAncestors {
			child.inherited = append(child.inherited, inherited{in.dump, in.until, in.generations + 1})
		}
	}
	if p.mmaps > 0 {
		child.ancestors = append([]ancestorMap{{p.ownMap(), child.space.Clone()}}, p.ancestors[:min(len(p.ancestors), maxAncestors)]...)
	}
}

// Mmap tells p of a map just before it is added to the address space.
func (p *Process) Mmap(m *maps.Map, shared bool, time uint64) {
	r := interval.Sized(m.Start, m.Size)
	switch {
	case m.DSO.Kind == maps.Anon:
		p.mmaps++
		if !m.Data {
			p.ownMap().file.stake()
		}
		p.retired.Clear(r)
		if shared {
			p.shared.Set(r, struct{}{})
		} else {
			p.shared.Clear(r)
		}
	case IsMarker(m.DSO.Path):
		p.addDump(m.DSO, time)
	default:
		if p.Runtime == nil {
			p.Runtime = miss.RuntimeOf(m.DSO.Path)
		}
		// The file removes the code loaded before it, not that loaded after.
		p.Advance(time)
		for old := range p.space.Maps(r.First, r.Last) {
			if old.Map.DSO.Path != m.DSO.Path {
				p.retired.Set(r.Intersect(interval.Range{First: old.First, Last: old.Last}), struct{}{})
			}
		}
	}
}

// IsMarker reports whether a map of the named file is a runtime's way of
// pointing at its jitdump, jit-PID.dump.
func IsMarker(name string) bool {
	rest, ok := strings.CutPrefix(path.Base(name), "jit-")
	rest, ok2 := strings.CutSuffix(strings.TrimSuffix(rest, deleted), ".dump")
	return ok && ok2 && rest != "" && strings.Trim(rest, "0123456789-") == ""
}

// deleted ends the recorded name of a file that was removed.
const deleted = " (deleted)"

func (p *Process) addDump(dso *maps.DSO, time uint64) {
	key := marker{strings.TrimSuffix(dso.Path, deleted), dso.Inode}
	if old := p.byMarker[key]; old != nil {
		if !old.startedAnew() {
			return
		}
		old.close()
		old.file.release()
	}
	p.timedKnown = false
	// After an attach, a child's maps still show the marker of the parent
	// that it was forked from, at a time unknown.
	if owner := p.tracker.processes[namedPID(key.path)]; owner != nil && owner != p && time == 0 {
		if d := owner.byMarker[key]; d != nil {
			p.inherited = append(p.inherited, inherited{dump: d, until: forever})
			p.ancestors = append(p.ancestors, ancestorMap{perfMap: owner.ownMap()})
			return
		}
	}
	if p.byMarker == nil {
		p.byMarker, p.byDSO = make(map[marker]*dump), make(map[*maps.DSO]*dump)
	}
	d := newDump(p, key, time)
	p.dumps, p.byMarker[key], p.byDSO[d.dso] = append(p.dumps, d), d, d
	if p.tracker.OpenAll {
		f := p.newFile(key.path)
		f.inode = key.inode
		_ = f.locate(p.pid) // whoever needs it will say what is wrong
		p.tracker.files.drop(&f)
	}
}

// Displaced counts the times that Advance did more than add an overlay.
func (p *Process) Displaced() int { return p.displaced }

// HasDump reports whether p has a jitdump, of its own or inherited, that could
// be read.
func (p *Process) HasDump() bool {
	for d := range p.allDumps {
		if len(d.entries) > 0 {
			return true
		}
	}
	return false
}

// Untimed reports whether p has a jitdump whose functions never become
// overlays, because its clock is not the recording's. They may be anywhere,
// even in a file's map, and only Resolve finds them.
func (p *Process) Untimed() bool {
	if !p.marked() {
		return false
	}
	if !p.timedKnown {
		p.timedKnown, p.untimed = true, false
		for d, until := range p.allDumps {
			p.untimed = p.untimed || !d.clock.shared || until == forever && d.owner != p
		}
	}
	return p.untimed
}

// allDumps yields the jitdumps that could be read, p's own first, each with the
// time up to which it holds for p.
func (p *Process) allDumps(yield func(*dump, uint64) bool) {
	for _, d := range p.dumps {
		if d.open() && !yield(d, forever) {
			return
		}
	}
	for _, in := range p.inherited {
		if in.open() && !yield(in.dump, in.until) {
			return
		}
	}
}

// finish gives the warnings that had to wait for the end of p.
func (p *Process) finish() {
	for _, d := range p.dumps {
		d.finish()
		d.checkEnd(p.ended)
	}
	if p.perfMap != nil {
		p.perfMap.finish()
		p.perfMap.file.checkEnd(p.ended)
	}
}

// release lets go of the files of a process that has ended. Its descendants may
// still read them.
func (p *Process) release() {
	t := p.tracker
	p.finish()
	for _, d := range p.dumps {
		if t.Live && d.reader != nil && !d.unread {
			d.read(0) // for its heirs
		}
		d.close()
		d.file.release()
	}
	if p.perfMap != nil {
		p.perfMap.file.release()
	}
	t.Retired += p.Frames
	*p = Process{tracker: t, pid: p.pid, space: new(maps.Space), born: p.born, shared: p.shared}
}

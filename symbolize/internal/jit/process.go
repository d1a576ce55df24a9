package jit

import (
	"math"
	"path"
	"strings"

	"github.com/perfsym/perfsym/internal/interval"
	"github.com/perfsym/perfsym/maps"
)

// A Process is the JIT state of one run of one program.
type Process struct {
	tracker *Tracker
	pid     int
	space   *maps.Space
	born    uint64 // the time of its fork or exec; 0 if unknown
	exited  bool

	dumps     []*dump     // those that it mapped
	inherited []inherited // its ancestors', nearest first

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
	until uint64
}

// forever is the time up to which a dump holds for its owner, or for a child
// that was forked before the recording.
const forever = math.MaxUint64

// maxAncestors bounds how many generations of files a process inherits.
const maxAncestors = 32

// Start notes the time of the exec that began p.
func (p *Process) Start(time uint64) { p.born = time }

// Fork makes child, a new process, the heir of p as of the given time. The
// caller must have advanced p to that time before it copied the address space.
func (p *Process) Fork(child *Process, time uint64) {
	child.born = time
	child.retired, child.shared, child.mmaps = p.retired.Clone(), p.shared.Clone(), p.mmaps
	for _, d := range p.dumps {
		child.inherited = append(child.inherited, inherited{d, time})
	}
	child.inherited = append(child.inherited, p.inherited[:min(len(p.inherited), maxAncestors)]...)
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
		p.retired.Clear(r)
		if shared {
			p.shared.Set(r, struct{}{})
		} else {
			p.shared.Clear(r)
		}
	case IsMarker(m.DSO.Path):
		p.addDump(m.DSO, time)
	default:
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
	name := strings.TrimSuffix(dso.Path, deleted)
	for _, d := range p.dumps {
		if d.file.recorded == name && d.file.inode == dso.Inode {
			return
		}
	}
	// After an attach, a child's maps still show the marker of the parent
	// that it was forked from, at a time unknown.
	if owner := p.tracker.processes[namedPID(name)]; owner != nil && owner != p && time == 0 {
		for _, d := range owner.dumps {
			if d.file.recorded == name && d.file.inode == dso.Inode {
				p.inherited = append(p.inherited, inherited{d, forever})
				p.ancestors = append(p.ancestors, ancestorMap{perfMap: owner.ownMap()})
				return
			}
		}
	}
	if len(p.dumps) < maxDumps {
		p.dumps = append(p.dumps, newDump(p, name, dso.Inode, time))
	}
}

// maxDumps bounds the jitdumps of one process.
const maxDumps = 64

// Advance puts into the address space, as overlays, the functions that the
// process's jitdumps load up to the given time. It reports whether it changed
// the address space.
func (p *Process) Advance(time uint64) (changed bool) {
	p.exited = false
	for _, d := range p.dumps {
		changed = d.advance(time) || changed
	}
	return changed
}

// Displaced counts the times that Advance did more than add an overlay.
func (p *Process) Displaced() int { return p.displaced }

// Due reports whether Advance to the given time may change the address space.
func (p *Process) Due(time uint64) bool {
	for _, d := range p.dumps {
		if d.due(time) {
			return true
		}
	}
	return false
}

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
	for d, until := range p.allDumps {
		if !d.clock.shared || until == forever && d.owner != p {
			return true
		}
	}
	return false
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

// finish gives the warnings about files that were still growing.
func (p *Process) finish() {
	for _, d := range p.dumps {
		d.finish()
	}
	if p.perfMap != nil {
		p.perfMap.finish()
	}
}

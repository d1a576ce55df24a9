package jit

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/symbolize/internal/evidence"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// A Source is a jitdump or a perf map that was found, with its verdict.
type Source struct {
	Path  string // as recorded
	Found string
	evidence.Finding
}

// Sources describes, by path, the files that were found for the processes so far.
// In a live stream those of exited processes are left out.
func (t *Tracker) Sources() []Source {
	var list []Source
	for _, path := range sortedKeys(t.sources) {
		list = append(list, *t.sources[path])
	}
	return list
}

var errRefuted = errors.New("the file is not that of its process")

// A claim is one process's right to a file's name. The name holds a PID, which
// is used again, and is the same in many containers.
type claim struct {
	path  string
	pid   int
	inode uint64 // 0 if unknown

	rivals []*claim // the latest few others that have the name, without their own rivals
	used   bool     // a file was taken for it
	own    bool     // that has its inode
	ended  bool
}

// excludes reports whether the inode of the file taken for c shows it not to be
// the other's.
func (c *claim) excludes(other *claim) bool { return c.own && c.inode != other.inode }

// Bounds on the claims that are remembered: the names in a live stream, and the
// processes for each name.
const (
	maxLiveClaims = 1 << 10
	maxRivals     = 8
)

// stake notes that the process of f has, or may have, written it.
func (f *file) stake() {
	if f.claim != nil {
		return
	}
	t, base := f.tracker, path.Base(f.recorded)
	c := &claim{path: f.recorded, pid: f.pid, inode: f.inode, used: f.stamp.Size > 0}
	for _, r := range t.claims[base] {
		if r.path != c.path && len(t.Dirs) == 0 {
			continue
		}
		c.rivals = append(c.rivals, &claim{pid: r.pid, inode: r.inode, ended: r.ended})
		if len(r.rivals) < maxRivals {
			r.rivals = append(r.rivals, &claim{pid: c.pid, inode: c.inode})
		}
		readInTime := t.Live && r.ended // before this process could write it
		if r.used && !r.excludes(c) && !readInTime {
			t.doubt(r.path, sharedFinding(r.pid, c.pid))
		}
	}
	if t.Live && len(t.claims) >= maxLiveClaims {
		clear(t.claims)
	}
	others := t.claims[base]
	f.claim, t.claims[base] = c, append(others[max(0, len(others)+1-maxRivals):], c)
}

func sharedFinding(pid, other int) evidence.Finding {
	who := fmt.Sprintf("processes %d and %d both have a file of this name", pid, other)
	if pid == other {
		who = fmt.Sprintf("two processes had the PID %d", pid)
	}
	return evidence.Doubt(who+", and the one file describes only one of them", "the other's JIT names may be wrong; record them apart, or read the recording live")
}

// doubt lowers the verdict on a file that is already in use.
func (t *Tracker) doubt(path string, finding evidence.Finding) {
	if s := t.sources[path]; s != nil {
		if s.Finding == finding {
			return
		}
		s.Finding = finding
	}
	t.tell(path, finding)
}

func (t *Tracker) tell(path string, finding evidence.Finding) {
	if finding.Advice != "" {
		t.Warn(miss.WarnJIT, path, errors.New(finding.Fact+"; "+finding.Advice))
	}
}

// began returns when the process of f began, if its stamp can be held against that.
func (f *file) began() evidence.Window {
	if f.copied || f.born == 0 {
		return evidence.Window{}
	}
	return f.tracker.Times.Wall(f.born)
}

// judgeStamp holds a file that has just been found against what can be known
// without opening it.
func (f *file) judgeStamp() evidence.Finding {
	t, s := f.tracker, f.stamp
	isMap := path.Ext(f.recorded) == ".map"
	if isMap && f.began().After(s.Modified) {
		fact := fmt.Sprintf("it was last written on %s, before process %d began", s.Modified.Format(time.DateTime), f.pid)
		return t.Times.RefuteByStamp(miss.NoJITFile, fact, "an earlier process with that PID left it behind")
	}
	if f.inode == 0 || s.Inode == 0 {
		return evidence.Finding{}
	}
	if s.Inode == f.inode {
		return evidence.Prove("it has the inode that its process mapped")
	}
	if f.claim != nil {
		if i := slices.IndexFunc(f.claim.rivals, func(r *claim) bool { return r.inode == s.Inode }); i >= 0 {
			fact := fmt.Sprintf("its inode is that of the file which process %d mapped, and not process %d", f.claim.rivals[i].pid, f.pid)
			return t.Times.RefuteByStamp(miss.NoJITFile, fact, "record the two apart, or read the recording while they run")
		}
	}
	// With one clock, the loads of a later run name nothing anyway.
	if timed := t.Monotonic != nil && t.Monotonic(); !timed && !f.copied && t.Times.Written().Before(s.Modified) {
		fact := fmt.Sprintf("it is not the file that process %d mapped, and was written after the recording", f.pid)
		return t.Times.RefuteByStamp(miss.NoJITFile, fact, "give a copy of the original with Options.JITDirs")
	}
	return evidence.Finding{}
}

// accept completes the verdict on a file that is now used. fresh says that its
// contents are known to be no older than its process.
func (f *file) accept(fresh bool) {
	fresh = fresh || !f.began().Earliest.IsZero()
	if c := f.claim; c != nil {
		c.used, c.own = true, f.inode != 0 && f.inode == f.stamp.Inode
		for _, r := range c.rivals {
			overwritten := fresh && r.ended
			if !c.excludes(r) && !overwritten && !strings.HasPrefix(f.name, "/proc/") {
				f.finding = sharedFinding(f.pid, r.pid)
			}
		}
	}
	switch {
	case f.finding.Verdict != 0:
	case f.copied:
		f.finding = evidence.Doubt("it is a copy, whose inode and times say nothing", "")
	case fresh:
		f.finding = evidence.Prove("it was written after its process began")
	default:
		f.finding = evidence.Doubt("the recording does not tell when its process began", "")
	}
	f.explain()
}

// explain records the verdict on f, and gives any warning that goes with it.
func (f *file) explain() {
	t := f.tracker
	found := f.name
	if dir, ok := f.root.(rootfs.Dir); ok {
		found, _ = dir.Path(rootfs.Name(f.name))
	}
	old := t.sources[f.recorded]
	if old != nil && old.Finding == f.finding {
		return
	}
	t.sources[f.recorded] = &Source{f.recorded, found, f.finding}
	t.tell(f.recorded, f.finding)
}

// judge holds d against its first entry, and reports whether d can be used.
func (d *dump) judge() bool {
	f := &d.file
	if c := f.claim; c != nil && d.precedesOwner() && slices.ContainsFunc(c.rivals, func(r *claim) bool { return r.ended }) {
		fact := fmt.Sprintf("its code is older than process %d, and an earlier process had a file of this name", f.pid)
		f.finding = evidence.Refute(miss.NoJITFile, fact, "record the two apart, or read the recording live")
		d.err, d.reader, d.entries, d.offsets, d.reported = errRefuted, nil, nil, nil, true
		f.explain()
		return false
	}
	d.clock.start(d)
	f.accept(d.clock.shared && f.born != 0)
	return true
}

// checkEnd warns if f, which its process used, was written after that ended.
func (f *file) checkEnd(ended uint64) {
	if f.claim != nil && f.claim.used && !f.copied && ended != 0 && f.tracker.Times.Wall(ended).Before(f.stamp.Modified.Add(-time.Second)) {
		f.doubtAsLater()
	}
}

// checkEnd is like that of a file. With a shared clock only the first load counts,
// since a child may go on writing.
func (d *dump) checkEnd(ended uint64) {
	switch {
	case !d.clock.shared:
		d.file.checkEnd(ended)
	case ended != 0 && d.clock.first > ended:
		d.file.doubtAsLater()
	}
}

func (f *file) doubtAsLater() {
	fact := fmt.Sprintf("it was written after process %d had ended", f.pid)
	f.tracker.doubt(f.recorded, evidence.Doubt(fact, "its names are wrong if a later process with that PID wrote it; give a copy of the original with Options.JITDirs"))
}

// release notes that the process of f has ended.
func (f *file) release() {
	t := f.tracker
	t.files.drop(f)
	if f.claim != nil {
		f.claim.ended = true
	}
	if t.Live {
		delete(t.sources, f.recorded)
	}
	if t.window.file == f {
		t.window.file = nil
	}
}

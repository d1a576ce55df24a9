// Package jit decides which JIT function held an address at a time, from
// jitdumps and perf maps. The symbolizer and the injector share it, so they
// follow the same rules; docs/jit.md gives the rules with their reasons.
package jit

import (
	"io/fs"
	"math"

	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/evidence"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// Config configures a [Tracker].
type Config struct {
	Root fs.FS    // the profiled machine's files
	Dirs []string // directories of this machine to search first, by file name
	// NoLines says that line tables are not likely to be asked for.
	NoLines bool
	// MergeTiers drops from names the marks of compilation tiers.
	MergeTiers bool
	// Live says that the files may still grow.
	Live bool
	// Now says that addresses are asked about as of now, and cannot wait for
	// a jitdump to catch up.
	Now bool
	// KeepAll keeps each function of a jitdump after another has replaced it.
	KeepAll bool
	// Times, if set, places the recording in the time of day.
	Times *evidence.Recording
	// Here, if set, reports whether the file with a name in Root is the
	// profiled machine's own, whose stamp is evidence, and not a copy.
	Here func(name string) bool
	// OpenAll opens each jitdump when it is mapped, even if nothing needs it.
	OpenAll bool
	// Alive, if set, reports whether a process has a thread that has not exited.
	Alive func(pid int) bool
	// Monotonic, if set, reports whether the samples' times are
	// CLOCK_MONOTONIC, as those of jitdumps are.
	Monotonic func() bool
	// Survey, if set, reads ahead through the whole recording. It is called
	// at most once.
	Survey func() *Survey
	// Warn is told of trouble with a file: WarnDamage if part of it cannot be
	// read, WarnJIT if names are missing or rest on a guess. It may be told
	// the same twice; see [miss.Once].
	Warn miss.Warn
}

// A Tracker follows the JIT code of all the processes of a recording. It
// serves one goroutine.
type Tracker struct {
	Config
	// Ticks, if set, turns counter ticks into the recording's times.
	Ticks func(uint64) uint64

	// Retired sums the Frames of the processes and functions that are gone.
	Retired int

	processes map[int]*Process
	exited    []exit // oldest first
	files     fileCache
	window    window
	ends      [4096]byte // for file.digest
	inner     innerMaps
	listing   listing
	claims    map[string][]*claim // by the file's base name, oldest first
	sources   map[string]*Source  // by recorded path
}

type exit struct {
	*Process
	time uint64
}

// A few samples can follow an exit, so the latest processes to exit keep their
// JIT code. In a live stream they do so only for a while.
const (
	lingering  = 64
	lingerTime = 1e9
)

// NewTracker returns a Tracker with no processes.
func NewTracker(c Config) *Tracker {
	return &Tracker{
		Config: c, processes: make(map[int]*Process), claims: make(map[string][]*claim),
		sources: make(map[string]*Source),
	}
}

// Process returns the state of the process that has the given address space.
// A new address space, as after exec, starts with no JIT code.
func (t *Tracker) Process(pid int, space *maps.Space) *Process {
	p := t.processes[pid]
	if p != nil && p.space == space {
		return p
	}
	if p != nil {
		p.release()
	}
	p = &Process{tracker: t, pid: pid, space: space}
	t.processes[pid] = p
	if t.Alive != nil && !t.Alive(pid) {
		t.exited = append(t.exited, exit{Process: p}) // a very late sample has brought it back
	}
	return p
}

// Untracked returns a process that has no JIT files, and takes no other's place.
func (t *Tracker) Untracked(pid int, space *maps.Space) *Process {
	p := &Process{tracker: t, pid: pid, space: space}
	p.perfMap = &perfMap{file: p.newFile(""), tried: true, err: fs.ErrNotExist, poll: poller{forever}}
	return p
}

// Exit notes that the last known thread of a process has exited.
func (t *Tracker) Exit(p *Process, time uint64) {
	p.ended = time
	t.exited = append(t.exited, exit{p, time})
	t.sweep(time)
}

// sweep releases the processes that have lingered long enough.
func (t *Tracker) sweep(now uint64) {
	for len(t.exited) > lingering || t.Live && len(t.exited) > 0 && t.exited[0].time+lingerTime < now {
		p := t.exited[0].Process
		t.exited[0] = exit{}
		t.exited = t.exited[1:]
		if t.processes[p.pid] != p {
			continue
		}
		if t.Alive != nil && t.Alive(p.pid) {
			p.ended = 0 // it had a thread that no record had told of
			continue
		}
		delete(t.processes, p.pid)
		if len(p.dumps)+len(p.inherited) > 0 {
			clearOverlays(p.space) // which the machine keeps for much longer
		}
		p.release()
	}
}

func clearOverlays(s *maps.Space) {
	all := &maps.Map{Size: math.MaxUint64}
	s.Overlay(all)
	s.Remove(all)
}

// Finish gives the warnings that had to wait for the end of the recording.
func (t *Tracker) Finish() {
	for _, pid := range sortedKeys(t.processes) {
		t.processes[pid].finish()
	}
}

// Close closes the files that are open. The Tracker opens them again if it is
// used further.
func (t *Tracker) Close() { t.files.close() }

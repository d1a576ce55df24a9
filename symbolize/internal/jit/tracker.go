// Package jit decides which JIT function held an address at a time, from
// jitdumps and perf maps. The symbolizer and the injector share it, so they
// follow the same rules; docs/jit.md gives the rules with their reasons.
package jit

import (
	"io/fs"

	"github.com/perfsym/perfsym/maps"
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
	// Monotonic, if set, reports whether the samples' times are
	// CLOCK_MONOTONIC, as those of jitdumps are.
	Monotonic func() bool
	// Survey, if set, reads ahead through the whole recording. It is called
	// at most once, and may return nil.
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

	processes map[int]*Process
	exited    []*Process // oldest first
	files     fileCache
	window    window
	inner     innerMaps
}

// lingering is how many exited processes keep their JIT code. A few samples
// can follow an exit.
const lingering = 64

// NewTracker returns a Tracker with no processes.
func NewTracker(c Config) *Tracker {
	return &Tracker{Config: c, processes: make(map[int]*Process)}
}

// Process returns the state of the process that has the given address space.
// A new address space, as after exec, starts with no JIT code.
func (t *Tracker) Process(pid int, space *maps.Space) *Process {
	p := t.processes[pid]
	if p == nil || p.space != space {
		if p != nil {
			p.finish()
		}
		p = &Process{tracker: t, pid: pid, space: space}
		t.processes[pid] = p
	}
	return p
}

// Exit notes that the last thread of a process has exited.
func (t *Tracker) Exit(p *Process) {
	p.exited = true
	t.exited = append(t.exited, p)
	if len(t.exited) <= lingering {
		return
	}
	old := t.exited[0]
	t.exited[0] = nil
	t.exited = t.exited[1:]
	if old.exited && t.processes[old.pid] == old {
		old.finish()
		delete(t.processes, old.pid)
	}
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

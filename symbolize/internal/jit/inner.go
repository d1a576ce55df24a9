package jit

import (
	"bytes"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"time"

	"github.com/perfsym/perfsym/internal/interval"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/evidence"
)

// A Survey holds the anonymous memory that each process of a recording ever
// had. The zero Survey is empty.
type Survey struct {
	memory map[int]*interval.Tree[struct{}]
}

// Add notes that the process pid mapped anonymous memory.
func (s *Survey) Add(pid int, start, size uint64) {
	if s.memory == nil {
		s.memory = make(map[int]*interval.Tree[struct{}])
	}
	if s.memory[pid] == nil {
		s.memory[pid] = new(interval.Tree[struct{}])
	}
	if size > 0 {
		s.memory[pid].Set(interval.Sized(start, size), struct{}{})
	}
}

// Fork notes that the process child got the memory of parent.
func (s *Survey) Fork(child, parent int) {
	if p := s.memory[parent]; p != nil && s.memory[child] == nil {
		c := p.Clone()
		s.memory[child] = &c
	}
}

// innerMaps is the state of the search for perf maps that are named after a
// PID in another namespace, which no record gives.
type innerMaps struct {
	relistAt  time.Time // zero until they have been listed
	names     []string  // of the perf maps that may belong to no process by name
	survey    *Survey
	surveyed  bool
	candidate *perfMap // the one map that no process has by name, once read
	taken     bool
}

// adoptInnerMap makes a perf map under another PID the map of p, if it is
// sure enough to be.
func (p *Process) adoptInnerMap(now uint64) {
	t := p.tracker
	for _, m := range p.ancestors {
		if m.refresh(now) {
			return
		}
	}
	m, guessed := p.containerMap(), false
	if m == nil {
		m, guessed = p.onlyCandidate(now), true
	}
	if m == nil {
		return
	}
	t.files.drop(&m.file)
	if !p.fits(m) {
		return
	}
	own := p.newPerfMap(m.dso.Path)
	own.file.root, own.file.name, own.file.copied, own.file.stamp = m.file.root, m.file.name, m.file.copied, m.file.stamp
	if own.file.judgeStamp().Verdict == evidence.Refuted {
		return
	}
	// Children forked earlier hold the pointer, so the contents move.
	*p.perfMap = *own
	own = p.perfMap
	own.file.claim = new(claim) // the name is its own only inside its container
	own.start(own.file.try(m.file.root, m.file.name, m.file.copied))
	if guessed {
		t.inner.taken = true
		own.file.finding = evidence.Doubt(fmt.Sprintf("taken for the perf map of process %d, which seems to be in a PID namespace: it is the only candidate, and its ranges fit that process's JIT memory", p.pid),
			fmt.Sprintf("to say that it is, name it perf-%d.map", p.pid))
	}
	own.use()
}

// containerMap returns the perf map that a process which is still running on
// this machine has in its own /tmp, under its innermost PID.
func (p *Process) containerMap() *perfMap {
	t := p.tracker
	if !rootfs.HasProc(t.Root) {
		return nil
	}
	status, _ := fs.ReadFile(t.Root, fmt.Sprintf("proc/%d/status", p.pid))
	_, line, _ := bytes.Cut(status, []byte("\nNSpid:"))
	line, _, _ = bytes.Cut(line, []byte("\n"))
	pid, err := strconv.Atoi(string(line[bytes.LastIndexByte(line, '\t')+1:]))
	if err != nil {
		return nil
	}
	m := p.newPerfMap(mapName(pid))
	m.start(m.file.try(t.Root, procRoot(p.pid)+mapName(pid), false))
	if m.err != nil {
		return nil
	}
	return m
}

// onlyCandidate returns the one perf map that belongs to no process by its
// name, or nil if there is not exactly one.
func (p *Process) onlyCandidate(now uint64) *perfMap {
	t := p.tracker
	in := &t.inner
	if in.taken {
		return nil
	}
	if in.relistAt.IsZero() || t.Live && time.Now().After(in.relistAt) {
		// A stream may ask for each process, so listing gets a twentieth of its time.
		start := time.Now()
		in.names, _ = t.listMaps()
		in.relistAt = start.Add(20 * time.Since(start))
	}
	if len(in.names) > 0 && !in.surveyed && t.Survey != nil {
		in.surveyed, in.survey = true, t.Survey()
	}
	// A name that a process has is dropped for good, so each is passed only once.
	owned := func(name string) bool {
		pid := namedPID(name)
		owner := t.processes[pid]
		return owner != nil && owner.mmaps > 0 || t.claims[path.Base(name)] != nil || in.survey != nil && in.survey.memory[pid] != nil
	}
	for len(in.names) > 0 && owned(in.names[0]) {
		in.names = in.names[1:]
	}
	for len(in.names) > 1 && owned(in.names[1]) {
		in.names[1] = in.names[0]
		in.names = in.names[1:]
	}
	if len(in.names) != 1 {
		return nil
	}
	m := in.candidate
	if m == nil || m.dso.Path != in.names[0] {
		m = p.newPerfMap(in.names[0])
		m.file.born = 0 // it is held against each process that it fits
		m.start(m.file.locate(0))
		in.candidate = m
	} else if t.Live && m.reader != nil && m.poll.due(now, growthInterval) {
		m.follow()
	}
	if m.err != nil {
		return nil
	}
	return m
}

// fits reports whether m describes the memory of p: some of its functions lie
// in anonymous memory, and next to none in no memory of p. The slack is for
// regions that were freed before an attach.
func (p *Process) fits(m *perfMap) bool {
	var later *interval.Tree[struct{}]
	if s := p.tracker.inner.survey; s != nil {
		later = s.memory[p.pid]
	}
	kind := func(addr uint64) (maps.Kind, bool) {
		for span := range p.space.Maps(addr, addr) {
			return span.Map.DSO.Kind, true
		}
		if later == nil {
			return 0, false
		}
		_, _, ok := later.Find(addr)
		return maps.Anon, ok
	}
	var inside, outside int
	for _, r := range m.probes {
		first, ok := kind(r.First)
		last, ok2 := kind(r.Last)
		if !ok || !ok2 || first != last {
			outside++
		} else if first == maps.Anon {
			inside++
		}
	}
	return inside > 9*outside
}

package jit

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/perfsym/perfsym/internal/interval"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/perfmap"
)

// A perfMap is the contents of a perf-PID.map file.
type perfMap struct {
	file file
	dso  *maps.DSO

	tried  bool
	err    error           // why it could not be read
	reader *perfmap.Reader // nil once nothing more can come
	poll   poller
	funcs  interval.Tree[*Func]
	warned bool // about a disputed function

	// probes are the ranges of every 1<<thinning'th line, of which there are
	// count. They stand for all when the map is tried on a process.
	probes          []interval.Range
	count, thinning uint

	triedInner int // 1 + the process's count of maps when an inner PID was last tried
}

// maxMapSize is how much of a perf map is read: some ten million lines.
const maxMapSize = 1 << 30

// An ancestorMap is the perf map of an ancestor. It holds only in the memory
// that there was when their lines parted.
type ancestorMap struct {
	*perfMap
	memory *maps.Space // nil if that is not known
}

func newPerfMap(t *Tracker, name string) *perfMap {
	return &perfMap{file: file{tracker: t, recorded: name}, dso: &maps.DSO{Path: name, Kind: maps.JIT}}
}

func mapName(pid int) string { return fmt.Sprintf("/tmp/perf-%d.map", pid) }

func (p *Process) ownMap() *perfMap {
	if p.perfMap == nil {
		p.perfMap = newPerfMap(p.tracker, mapName(p.pid))
	}
	return p.perfMap
}

// findInMaps asks the perf map of p, then those of its ancestors: a child that
// starts a new file does not repeat what it inherited. It also reports whether
// there is any map.
func (p *Process) findInMaps(addr, time uint64, under *maps.Map) (f *Func, listed bool) {
	own := p.ownMap()
	if !own.refresh(time) && under != nil && under.DSO.Kind == maps.Anon && own.triedInner != p.mmaps+1 {
		own.triedInner = p.mmaps + 1
		p.adoptInnerMap(time)
	}
	for i := -1; i < len(p.ancestors); i++ {
		m := ancestorMap{perfMap: own}
		if i >= 0 {
			m = p.ancestors[i]
		}
		if !m.refresh(time) {
			continue
		}
		listed = true
		if m.memory != nil && m.memory.Find(addr).Map == nil {
			continue
		}
		if _, f, ok := m.funcs.Find(addr); ok && p.admits(addr, f.Placed, under) {
			if f.disputed && !m.warned {
				m.warned = true
				p.tracker.Warn(miss.WarnJIT, m.dso.Path, errors.New("it lists several functions at a sampled address and has no times, so the last was taken; a jitdump, recorded with -k mono, tells them apart"))
			}
			return f, true
		}
	}
	return nil, listed
}

// refresh reads what has not been read yet, and reports whether there is a file.
func (m *perfMap) refresh(time uint64) bool {
	live := m.file.tracker.Live
	switch {
	case !m.tried || live && m.err != nil && m.poll.due(time, missingInterval):
		m.tried = true
		m.start(m.file.locate(0))
		if !live {
			m.finish()
		}
	case live && m.reader != nil && m.poll.due(time, growthInterval):
		m.read()
	}
	return m.err == nil
}

// start reads the file, if err says that it could be opened.
func (m *perfMap) start(err error) {
	m.err = err
	if err == nil {
		m.reader = perfmap.NewReader(io.LimitReader(&m.file, maxMapSize))
		m.read()
	}
}

func (m *perfMap) read() {
	for {
		e, err := m.reader.Next()
		if err != nil {
			if err != io.EOF {
				m.reader = nil
				m.file.tracker.Warn(miss.WarnDamage, m.dso.Path, err)
			}
			break
		}
		m.add(e)
	}
	if m.reader == nil || m.file.tracker.Live {
		return
	}
	// A last line with no newline may have lost the end of its name. Writers
	// flush whole lines or whole blocks, so only a file that ends with a block
	// is taken for cut there. Even so the line displaces no other.
	if e, ok := m.reader.Partial(); ok && m.file.pos%512 != 0 {
		if _, _, taken := m.funcs.Find(e.Addr); !taken {
			m.add(e)
		}
	}
}

// add adds a line. With no times to go by, the later of two lines wins.
func (m *perfMap) add(e perfmap.Entry) {
	if e.Size == 0 {
		return
	}
	f := &Func{Placed: m.file.tracker.newPlaced(&maps.Map{Start: e.Addr, Size: e.Size, DSO: m.dso}, e.Name)}
	r := interval.Sized(e.Addr, e.Size)
	for _, old := range m.funcs.Overlapping(r) {
		f.disputed = f.disputed || old.disputed || old.Name != f.Name
	}
	m.funcs.Set(r, f)

	const maxProbes = 256
	m.count++
	if (m.count-1)%(1<<m.thinning) == 0 {
		m.probes = append(m.probes, r)
	}
	if len(m.probes) == maxProbes {
		for i := range maxProbes / 2 {
			m.probes[i] = m.probes[2*i]
		}
		m.probes, m.thinning = m.probes[:maxProbes/2], m.thinning+1
	}
}

// finish reports, in one warning, all that was wrong with the file.
func (m *perfMap) finish() {
	t := m.file.tracker
	if m.err != nil && !errors.Is(m.err, fs.ErrNotExist) {
		t.Warn(miss.WarnJIT, m.dso.Path, m.err)
	}
	if m.reader == nil {
		return
	}
	var problems []string
	if n, first := m.reader.Skipped(); n > 0 {
		problems = append(problems, fmt.Sprintf("skipped %d malformed lines, the first being line %d", n, first))
	}
	if _, ok := m.reader.Partial(); ok && !t.Live {
		problems = append(problems, "the last line has no newline, so its name may be cut")
	}
	if m.file.pos >= maxMapSize {
		problems = append(problems, fmt.Sprintf("only its first %d MiB were read", maxMapSize>>20))
	}
	if len(problems) > 0 {
		t.Warn(miss.WarnDamage, m.dso.Path, errors.New(strings.Join(problems, "; ")))
	}
	if !t.Live {
		m.reader = nil
		t.files.drop(&m.file)
	}
}

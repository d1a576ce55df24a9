package jit

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path"
	"strings"

	"github.com/perfsym/perfsym/internal/interval"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/evidence"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/perfmap"
)

// A perfMap is the contents of a perf-PID.map file.
type perfMap struct {
	file file
	dso  *maps.DSO

	tried    bool
	err      error           // why it could not be read
	reader   *perfmap.Reader // nil once nothing more can come
	poll     poller
	funcs    interval.Tree[*Func]
	warned   bool // about a disputed function
	reported bool // by finish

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

func (p *Process) newPerfMap(name string) *perfMap {
	return &perfMap{file: p.newFile(name), dso: &maps.DSO{Path: name, Kind: maps.JIT}}
}

func mapName(pid int) string { return fmt.Sprintf("/tmp/perf-%d.map", pid) }

// IsMap reports whether a file is named like a perf map.
func IsMap(name string) bool { return path.Base(name) == path.Base(mapName(namedPID(name))) }

func (p *Process) ownMap() *perfMap {
	if p.perfMap == nil {
		p.perfMap = p.newPerfMap(mapName(p.pid))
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
	if p.owesRefusal() {
		own.reported = true
		own.file.explain()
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
			if p.mmaps == 0 && under != nil && m.file.finding.Verdict == evidence.Unchecked && m.file.finding.Advice == "" && !m.file.copied {
				m.file.finding = evidence.Doubt(fmt.Sprintf("process %d has no JIT memory, and the recording does not tell when it began", p.pid),
					"if an earlier process with that PID left the file behind, its names are wrong, so remove it")
				m.file.explain()
			}
			return f, true
		}
	}
	return nil, listed
}

// owesRefusal reports whether p has JIT memory, and its perf map was refused without a word.
func (p *Process) owesRefusal() bool {
	own := p.ownMap()
	return p.mmaps > 0 && !own.reported && errors.Is(own.err, errRefuted)
}

// refresh reads what has not been read yet, and reports whether there is a file.
func (m *perfMap) refresh(time uint64) bool {
	live := m.file.tracker.Live
	switch {
	case !m.tried && m.file.tracker.lacksMap(m.file.recorded):
		m.start(fs.ErrNotExist)
		m.use()
	case !m.tried || live && m.err != nil && m.poll.due(time, missingInterval):
		m.start(m.file.locate(0))
		m.use()
	case live && m.reader != nil && m.poll.due(time, growthInterval):
		m.follow()
	}
	return m.err == nil
}

// start reads the file, if err says that it could be opened.
func (m *perfMap) start(err error) {
	m.tried, m.err = true, err
	if err == nil {
		m.funcs, m.probes, m.count, m.thinning = interval.Tree[*Func]{}, nil, 0, 0
		size := int64(maxMapSize)
		if m.file.tracker.Live {
			size = math.MaxInt64 // or the names would go stale
		}
		m.reader = perfmap.NewReader(io.LimitReader(&m.file, size))
		m.read()
	}
}

// use makes m, which has been started, the map of its process.
func (m *perfMap) use() {
	if m.err == nil {
		m.file.stake()
		m.file.accept(false)
	}
	if !m.file.tracker.Live {
		m.finish()
	}
}

// follow reads what a live runtime has added. If the file has been written anew,
// as the JVM does each time that it is asked for one, it starts again.
func (m *perfMap) follow() {
	f := &m.file
	fi, err := fs.Stat(f.root, rootfs.Name(f.name))
	if err != nil { // it was removed, and may still be written
		m.read()
		return
	}
	old, now := f.stamp, rootfs.QuickStamp(fi)
	f.stamp = now
	switch {
	case now.Inode != old.Inode || now.Size == old.Size && !now.Modified.Equal(old.Modified) || f.rewritten():
		m.start(f.try(f.root, f.name, f.copied))
	case now.Size != old.Size || now.Size != f.pos:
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
	m.file.remember()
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
		m.file.tracker.Retired += old.Frames
		old.Frames = 0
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
	if m.err != nil && !errors.Is(m.err, fs.ErrNotExist) && !errors.Is(m.err, errRefuted) && !m.reported {
		m.reported = true
		t.Warn(miss.WarnDamage, m.dso.Path, m.err)
	}
	if m.reader == nil {
		return
	}
	var problems []string
	if m.file.damage != nil {
		problems = append(problems, m.file.damage.Error())
	}
	switch n, first := m.reader.Skipped(); {
	case n > 0 && m.count == 0:
		problems = append(problems, "it is not a perf map, which is UTF-8 text: no line has a hexadecimal address, a size and a name, with blanks between them")
	case n > 0:
		problems = append(problems, fmt.Sprintf("skipped %d malformed lines, the first being line %d", n, first))
	}
	if _, ok := m.reader.Partial(); ok && !t.Live {
		problems = append(problems, "the last line has no newline, so its name may be cut")
	} else if line, cut := m.reader.Cut(); cut && !t.Live {
		problems = append(problems, fmt.Sprintf("it ends inside line %d, so it is cut or is no perf map", line))
	}
	if m.file.pos >= maxMapSize && !t.Live {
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

// Package live names addresses of processes that are running on this machine,
// and of its running kernel.
package live

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/perfsym/perfsym/internal/procmaps"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/jitdump"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/evidence"
	"github.com/perfsym/perfsym/symbolize/internal/jit"
	"github.com/perfsym/perfsym/symbolize/internal/locate"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/replay"
	"github.com/perfsym/perfsym/symbolize/internal/store"
)

// A Lookup is an address, and what was found for it.
type Lookup struct {
	Addr uint64
	Map  *maps.Map
	store.Name
}

// Processes follows the processes that were asked about most recently. It is
// safe for many goroutines.
type Processes struct {
	config jit.Config

	mu    sync.Mutex
	byPID map[int]*process
	clock uint64
}

// maxProcesses bounds Processes.
const maxProcesses = 256

// NewProcesses returns Processes that knows none yet. It sets those fields of c
// that describe the machine and the recording.
func NewProcesses(c jit.Config, trustFiles bool) *Processes {
	c.Root, c.Live, c.Now, c.Here = rootfs.Host, true, true, func(string) bool { return true }
	c.Times = &evidence.Recording{TrustFiles: trustFiles}
	return &Processes{config: c, byPID: make(map[int]*process)}
}

// A process is one run of one program. It is replayed as if a recording had
// attached to it, and had noted each new map at the next call.
type process struct {
	pid  int
	run  string // differs after an exec, and when the PID is reused
	used uint64 // by the clock of Processes

	mu       sync.Mutex
	state    *replay.State
	mappings []procmaps.Mapping // as of the latest call
}

// Name fills in lookups in the process pid. The files must have the origin
// [locate.Live].
func (ps *Processes) Name(ctx context.Context, files *locate.Files, pid int, lookups []Lookup) error {
	p, err := ps.process(pid)
	if err == nil {
		err = p.findMaps(lookups)
	}
	if err != nil {
		ps.forget(pid)
		return err
	}
	for i := 0; i < len(lookups) && ctx.Err() == nil; i++ {
		switch l := &lookups[i]; {
		case l.Map == nil:
			l.Reason = miss.Unmapped
		case locate.InProcess(l.Map.DSO.Kind):
			l.Name = files.NameMapped(ctx, pid, maps.Span{Map: l.Map}, l.Addr)
		}
	}
	if ctx.Err() == nil {
		p.nameJIT(lookups)
	}
	return nil
}

// newState returns the replay of a process that began at a time of day. It has
// the clock of jitdumps, which is said to have shown began then.
func newState(c jit.Config, pid int, started time.Time) *replay.State {
	const began = 1
	info := &perfdata.Info{Events: []*perfdata.Event{{Attr: perfdata.Attr{Flags: perfdata.AttrUseClockID, ClockID: replay.ClockMonotonic}}}}
	if !started.IsZero() {
		const slack = 100 * time.Millisecond // /proc gives times in hundredths of a second
		info.Clock = perfdata.Clock{Wall: uint64(started.Add(-slack).UnixNano()), Time: began}
	}
	getInfo := func() *perfdata.Info { return info }
	c.Times = &evidence.Recording{Info: getInfo, TrustFiles: c.Times.TrustFiles}
	state := replay.New(getInfo, c)
	state.Task(pid, pid).JIT.Start(began)
	return state
}

func (ps *Processes) process(pid int) (*process, error) {
	run, started, err := processRun(pid)
	if err != nil {
		return nil, err
	}
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p := ps.byPID[pid]
	if p == nil || p.run != run {
		ps.makeRoom()
		p = &process{pid: pid, run: run, state: newState(ps.config, pid, started)}
		ps.byPID[pid] = p
	}
	ps.clock++
	p.used = ps.clock
	return p, nil
}

func (ps *Processes) makeRoom() {
	if len(ps.byPID) < maxProcesses {
		return
	}
	var oldest *process
	for _, p := range ps.byPID {
		if oldest == nil || p.used < oldest.used {
			oldest = p
		}
	}
	delete(ps.byPID, oldest.pid)
}

func (ps *Processes) forget(pid int) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	delete(ps.byPID, pid)
}

// findMaps brings p up to date, and sets the Map of each lookup.
func (p *process) findMaps(lookups []Lookup) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.state.JIT.Close() // no descriptor is kept between calls
	mappings, err := procmaps.Read(p.pid)
	if err != nil {
		return err
	}
	for _, m := range mappings {
		if old := mappingAt(p.mappings, m.Start); old == nil || *old != m {
			p.state.Apply(mmapRecord(p.pid, m))
		}
	}
	p.mappings = mappings
	task := p.state.Task(p.pid, p.pid)
	now := jitdump.Now()
	task.JIT.CatchUp(now, now)
	task.JIT.Advance(now)
	for i := range lookups {
		// Unlike a recording, /proc also tells what is no longer mapped.
		if l := &lookups[i]; mappingAt(mappings, l.Addr) != nil {
			l.Map = task.Space.Find(l.Addr).Map
		}
	}
	return nil
}

func mappingAt(mappings []procmaps.Mapping, addr uint64) *procmaps.Mapping {
	i, found := slices.BinarySearchFunc(mappings, addr, func(m procmaps.Mapping, addr uint64) int {
		switch {
		case m.End <= addr:
			return -1
		case m.Start > addr:
			return 1
		}
		return 0
	})
	if !found {
		return nil
	}
	return &mappings[i]
}

func mmapRecord(pid int, m procmaps.Mapping) *perfdata.Mmap {
	rec := &perfdata.Mmap{Addr: m.Start, Len: m.End - m.Start, PgOff: m.Offset, Path: m.RecordedPath(), Inode: m.Inode, Data: !m.Exec}
	rec.Mode, rec.PID, rec.TID = perfdata.ModeUser, pid, pid
	return rec
}

// nameJIT names the mapped addresses that no file has named.
func (p *process) nameJIT(lookups []Lookup) {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.state.JIT.Close()
	task, now := p.state.Task(p.pid, p.pid), jitdump.Now()
	for i := range lookups {
		l := &lookups[i]
		if l.Map == nil || l.Symbol != nil {
			continue
		}
		fn, why := task.JIT.Resolve(l.Addr, now, l.Map, jit.Unnamed)
		if fn == nil {
			l.Reason = cmp.Or(l.Reason, why, miss.NoJITSymbol)
			continue
		}
		l.Map, l.Name = fn.Map, store.Name{Symbol: &fn.Symbol, Offset: l.Addr - fn.Addr, Lines: fn.Position(l.Addr)}
	}
}

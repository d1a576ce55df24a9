package symbolize

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/perfsym/perfsym/internal/procmaps"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/jit"
	"github.com/perfsym/perfsym/symbolize/internal/replay"
)

// Process names addresses of a process that is running on this machine, in a
// container or not. JIT code is named from its jitdump or its perf map.
//
// Each call reads the process's maps anew, so give it many frames at once. If
// there is no such process, the error matches [fs.ErrNotExist].
func (s *Symbolizer) Process(ctx context.Context, pid int, frames []Frame) error {
	if err := s.usable(ctx); err != nil {
		return err
	}
	if runtime.GOOS != "linux" {
		return fmt.Errorf("symbolize: process %d: %w", pid, errors.ErrUnsupported)
	}
	p, err := s.process(pid)
	if err == nil {
		err = p.findMaps(frames)
	}
	if err != nil {
		s.processes.forget(pid)
		return fmt.Errorf("symbolize: process %d: %w", pid, err)
	}
	h := s.liveHost(ctx)
	err = h.each(frames, perfdata.ModeUser, func(f *Frame) {
		if f.Map == nil {
			f.Reason = Unmapped
		} else if isNative(f.Map) {
			h.resolve(pid, f, maps.Span{Map: f.Map})
		}
	})
	if err == nil {
		p.nameJIT(frames, &s.opts)
	}
	return err
}

// A liveProcess is one run of one program on this machine. It is replayed as if
// a recording had attached to it, and had noted each new map at the next call.
type liveProcess struct {
	pid  int
	run  string // differs after an exec, and when the PID is reused
	used uint64 // by the clock of liveProcesses

	mu       sync.Mutex
	state    *replay.State
	mappings []procmaps.Mapping // as of the latest call
}

// liveProcesses holds the processes that were asked about most recently.
type liveProcesses struct {
	mu    sync.Mutex
	byPID map[int]*liveProcess
	clock uint64
}

const maxLiveProcesses = 256

// monotonicInfo describes a recording whose times are those of a jitdump.
func monotonicInfo() *perfdata.Info {
	const clockMonotonic = 1
	return &perfdata.Info{Events: []*perfdata.Event{{Attr: perfdata.Attr{Flags: perfdata.AttrUseClockID, ClockID: clockMonotonic}}}}
}

func (s *Symbolizer) process(pid int) (*liveProcess, error) {
	run, started, err := processRun(pid)
	if err != nil {
		return nil, err
	}
	c := &s.processes
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.byPID[pid]
	if p == nil || p.run != run {
		c.makeRoom()
		w := &warner{warn: s.warn}
		config := jit.Config{Root: liveTree{started}, Dirs: s.opts.JITDirs, Live: true, Warn: w.warnOf}
		config.NoLines, config.MergeTiers = s.opts.NoLines, s.opts.MergeTiers
		p = &liveProcess{pid: pid, run: run, state: replay.New(sync.OnceValue(monotonicInfo), config)}
		c.byPID[pid] = p
	}
	c.clock++
	p.used = c.clock
	return p, nil
}

func (c *liveProcesses) makeRoom() {
	if c.byPID == nil {
		c.byPID = make(map[int]*liveProcess)
	}
	if len(c.byPID) < maxLiveProcesses {
		return
	}
	var oldest *liveProcess
	for _, p := range c.byPID {
		if oldest == nil || p.used < oldest.used {
			oldest = p
		}
	}
	delete(c.byPID, oldest.pid)
}

func (c *liveProcesses) forget(pid int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byPID, pid)
}

// processRun returns what identifies the present run of a process, and when the
// process started.
func processRun(pid int) (run string, started time.Time, err error) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return "", started, err
	}
	// The fields are numbered as in proc(5). The second is a name of any bytes.
	const first, startTime, startCode, startStack = 3, 22, 26, 28
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= startStack-first {
		return "", started, fmt.Errorf("/proc/%d/stat has too few fields", pid)
	}
	ticks := fields[startTime-first]
	run = ticks + " " + strings.Join(fields[startCode-first:startStack-first+1], " ")

	const ticksPerSecond = 100
	uptime, _ := os.ReadFile("/proc/uptime")
	seconds, _, _ := strings.Cut(string(uptime), " ")
	up, err := strconv.ParseFloat(seconds, 64)
	if since, err2 := strconv.ParseFloat(ticks, 64); err == nil && err2 == nil {
		started = time.Now().Add(-time.Duration((up - since/ticksPerSecond) * float64(time.Second)))
	}
	return run, started, nil
}

// A liveTree is this machine's files, less the perf maps that an earlier
// process with the same PID left behind.
type liveTree struct{ started time.Time }

func (t liveTree) Open(name string) (fs.File, error) {
	if _, err := t.Stat(name); err != nil {
		return nil, err
	}
	return rootfs.Host.Open(name)
}

func (t liveTree) Stat(name string) (fs.FileInfo, error) {
	const slack = 2 * time.Second // some file systems keep coarse times
	fi, err := rootfs.Host.Stat(name)
	if err == nil && path.Ext(name) == ".map" && fi.ModTime().Add(slack).Before(t.started) {
		return nil, &fs.PathError{Op: "stat", Path: "/" + name, Err: fs.ErrNotExist}
	}
	return fi, err
}

// HasProc implements the test of [rootfs.HasProc].
func (liveTree) HasProc() bool { return true }

// findMaps brings p up to date, and sets the Map of each frame.
func (p *liveProcess) findMaps(frames []Frame) error {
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
	task.JIT.Advance(monotonicNow())
	for i := range frames {
		// Unlike a recording, /proc also tells what is no longer mapped.
		f := &frames[i]
		if f.Map = nil; mappingAt(mappings, f.pc()) != nil {
			f.Map = task.Space.Find(f.pc()).Map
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
	rec := &perfdata.Mmap{Addr: m.Start, Len: m.End - m.Start, PgOff: m.Offset, Path: m.Path, Inode: m.Inode, Data: !m.Exec}
	rec.Mode, rec.PID, rec.TID = perfdata.ModeUser, pid, pid
	if rec.Path == "" {
		rec.Path = "//anon"
	}
	return rec
}

// nameJIT names the mapped frames that no file has named.
func (p *liveProcess) nameJIT(frames []Frame, o *Options) {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.state.JIT.Close()
	task, now := p.state.Task(p.pid, p.pid), monotonicNow()
	for i := range frames {
		f := &frames[i]
		if f.Map == nil || f.Symbol != nil {
			continue
		}
		switch fn, why := task.JIT.Resolve(f.pc(), now, f.Map, jit.Unnamed); {
		case fn != nil:
			f.Map, f.Reason = fn.Map, 0
			nameJIT(f, fn, o)
		case f.Reason == 0:
			f.Reason = cmp.Or(Reason(why), NoJITSymbol)
		}
	}
}

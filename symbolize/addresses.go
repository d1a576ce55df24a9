package symbolize

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/callers"
	"github.com/perfsym/perfsym/symbolize/internal/kernel"
	"github.com/perfsym/perfsym/symbolize/internal/live"
	"github.com/perfsym/perfsym/symbolize/internal/locate"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/running"
	"github.com/perfsym/perfsym/symbolize/internal/store"
)

// File names link-time addresses, the ones that nm and objdump show, in the
// named ELF file of this machine. Debug files are sought as for a recording.
func (s *Symbolizer) File(ctx context.Context, name string, frames []Frame) error {
	if err := s.usable(ctx); err != nil {
		return err
	}
	files := s.bareFiles()
	bind, id, err := files.BindNamed(ctx, name)
	if err != nil {
		return fmt.Errorf("symbolize: %w", err)
	}
	m := &maps.Map{Size: math.MaxUint64, DSO: &maps.DSO{Path: name, BuildID: id}}
	return s.each(ctx, frames, perfdata.ModeUser, func(i int) (*maps.Map, store.Name) {
		return m, files.Name(ctx, bind, frames[i].pc())
	})
}

// Mapped names addresses of a process that need not be running, such as those
// in a crash report. Each frame must also have the Map that held its address.
// The files are sought by path in [Options.Root], and by build ID if the map's
// DSO has one. If it has only an inode, and there is no Root, the file must too.
//
// The map of a kernel is as perf records it: its path ends in the name of a
// symbol, as in "[kernel.kallsyms]_text", and its Offset is where that symbol
// was. The running kernel's symbols are used only if its build ID is the map's.
func (s *Symbolizer) Mapped(ctx context.Context, frames []Frame) error {
	if err := s.usable(ctx); err != nil {
		return err
	}
	files := s.bareFiles()
	kernels := describedKernels{s, frames, make(map[*maps.Map]*kernel.Kernel)}
	return s.each(ctx, frames, perfdata.ModeUser, func(i int) (*maps.Map, store.Name) {
		switch m, addr := frames[i].Map, frames[i].pc(); {
		case m == nil || m.DSO == nil || addr-m.Start >= m.Size:
			return m, store.Unnamed(miss.Unmapped)
		case inProcess(m.DSO):
			return m, files.NameMapped(ctx, -1, maps.Span{Map: m}, addr)
		case isNative(m.DSO):
			return m, kernels.name(ctx, m, addr)
		default:
			return m, store.Unnamed(miss.NoJITFile)
		}
	})
}

// Offsets names bytes of the program or library that has the given build ID.
// The Addr of each frame is an offset in that file, as eBPF's stack maps with
// build IDs give. The file is sought by [Options.Finder] and in debug directories.
func (s *Symbolizer) Offsets(ctx context.Context, id buildid.ID, frames []Frame) error {
	if id == "" {
		return errors.New("symbolize: the build ID is empty")
	}
	m := &maps.Map{Size: math.MaxUint64, DSO: &maps.DSO{Path: id.String(), BuildID: id}}
	for i := range frames {
		frames[i].Map = m
	}
	return s.Mapped(ctx, frames)
}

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
	lookups := make([]live.Lookup, len(frames))
	for i := range frames {
		lookups[i].Addr = frames[i].pc()
	}
	if err := s.processes.Name(ctx, s.liveFiles(), pid, lookups); err != nil {
		return fmt.Errorf("symbolize: process %d: %w", pid, err)
	}
	return s.each(ctx, frames, perfdata.ModeUser, func(i int) (*maps.Map, store.Name) { return lookups[i].Map, lookups[i].Name })
}

// Kernel names addresses of the running kernel, with its modules and BPF
// programs. It takes /proc/kallsyms, or [Options.Kallsyms], to say where they
// lie, and adds lines where it finds the kernel's debug files. Code that was
// loaded or unloaded in the last five seconds may not be noticed yet.
func (s *Symbolizer) Kernel(ctx context.Context, frames []Frame) error {
	if err := s.usable(ctx); err != nil {
		return err
	}
	if runtime.GOOS != "linux" {
		return fmt.Errorf("symbolize: the running kernel is not Linux: %w", errors.ErrUnsupported)
	}
	var k *live.Kernel
	select {
	case k = <-s.liveKernel:
		defer func() { s.liveKernel <- k }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if k == nil || k.Stale() {
		k = live.NewKernel(s.kernel, s.liveFiles())
	}
	err := s.each(ctx, frames, perfdata.ModeKernel, func(i int) (*maps.Map, store.Name) {
		l := live.Lookup{Addr: frames[i].pc()}
		k.Name(ctx, &l)
		return l.Map, l.Name
	})
	if err != nil {
		k = nil // it may have given up a search
	}
	return err
}

// bareFiles returns a finder of files for addresses that come without a recording.
func (s *Symbolizer) bareFiles() *locate.Files {
	info := new(perfdata.Info)
	facts := &locate.Facts{Info: func() *perfdata.Info { return info }, Bare: true}
	return s.newFiles(locate.Disk(s.opts.Root, facts, &s.running), facts, s.warn)
}

// liveFiles returns a finder of this machine's files, as it is now.
func (s *Symbolizer) liveFiles() *locate.Files {
	info := &perfdata.Info{Release: running.Release(), Arch: runtime.GOARCH}
	facts := &locate.Facts{Info: func() *perfdata.Info { return info }}
	return s.newFiles(locate.Live(facts, &s.running), facts, s.warn)
}

// each fills in the frames with what name finds for each.
func (s *Symbolizer) each(ctx context.Context, frames []Frame, mode perfdata.Mode, name func(i int) (*maps.Map, store.Name)) error {
	for i := 0; i < len(frames) && ctx.Err() == nil; i++ {
		m, found := name(i)
		mode := mode
		if m != nil && m.DSO != nil && isNative(m.DSO) && !inProcess(m.DSO) {
			mode = perfdata.ModeKernel
		}
		frames[i] = newFrame(callers.PC{Addr: frames[i].Addr, Mode: mode, Caller: frames[i].Caller}, m, found)
	}
	return s.usable(ctx)
}

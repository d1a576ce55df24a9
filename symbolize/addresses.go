package symbolize

import (
	"context"
	"fmt"
	"math"
	"runtime"

	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// File names link-time addresses, the ones that nm and objdump show, in the
// named ELF file of this machine. Debug files are sought as for a recording.
func (s *Symbolizer) File(ctx context.Context, name string, frames []Frame) error {
	if err := s.usable(ctx); err != nil {
		return err
	}
	h := s.bareHost(ctx, new(perfdata.Info))
	bind := &binding{dso: maps.DSO{Path: name}, named: true}
	b := h.locate(bind)
	if b == nil {
		return fmt.Errorf("symbolize: %w", bind.err)
	}
	m := &maps.Map{Size: math.MaxUint64, DSO: &maps.DSO{Path: name, BuildID: b.id}}
	return h.each(frames, perfdata.ModeUser, func(f *Frame) {
		f.Map = m
		h.nameIn(bind, f, func(*objfile.File) (uint64, bool) { return f.pc(), true })
	})
}

// locateNamed opens the file that the caller of [Symbolizer.File] named.
func (h *host) locateNamed(bind *binding) (b *binary) {
	p := onDisk(bind.dso.Path)
	src, err := h.sym.openSource(h.ctx, p)
	if err == nil {
		if bind.entry, b, err = h.sym.binaryOf(h.ctx, src, p.path); err != nil {
			err = fmt.Errorf("%s: %w", p.name, cause(err))
		}
	}
	if err != nil {
		bind.entry, bind.err, bind.miss = nil, err, miss{NoFile, err.Error()}
	}
	return b
}

// Mapped names addresses of a process that need not be running, such as those
// in a crash report. Each frame must also have the Map that held its address.
// The files are sought by path in [Options.Root], and by build ID if the map's
// DSO has one.
func (s *Symbolizer) Mapped(ctx context.Context, frames []Frame) error {
	if err := s.usable(ctx); err != nil {
		return err
	}
	h := s.bareHost(ctx, new(perfdata.Info))
	return h.each(frames, perfdata.ModeUser, func(f *Frame) {
		switch m := f.Map; {
		case m == nil || m.DSO == nil || f.pc()-m.Start >= m.Size:
			f.Reason = Unmapped
		case m.DSO.Kind == maps.File || m.DSO.Kind == maps.VDSO:
			h.resolve(-1, f, maps.Span{Map: m})
		case m.DSO.Kind == maps.Anon || m.DSO.Kind == maps.JIT:
			f.Reason = NoJITFile
		default:
			f.Reason = NoKernel
		}
	})
}

// bareHost returns a host for addresses that come without a recording.
func (s *Symbolizer) bareHost(ctx context.Context, info *perfdata.Info) *host {
	return s.newHost(ctx, func() *perfdata.Info { return info }, &warner{warn: s.warn})
}

// liveHost returns a host for this machine as it is now.
func (s *Symbolizer) liveHost(ctx context.Context) *host {
	info := &perfdata.Info{Release: runningRelease(), Arch: runtime.GOARCH}
	h := s.bareHost(ctx, info)
	h.live = true
	return h
}

// each clears what an earlier call found for each frame, and calls name for it.
func (h *host) each(frames []Frame, mode perfdata.Mode, name func(*Frame)) error {
	for i := range frames {
		if err := h.ctx.Err(); err != nil {
			return err
		}
		f := &frames[i]
		*f = Frame{Addr: f.Addr, Caller: f.Caller, Map: f.Map, Mode: mode}
		name(f)
	}
	return h.sym.usable(h.ctx)
}

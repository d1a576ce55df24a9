package symbolize

import (
	"context"
	"io/fs"

	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
)

// A host names the native code of the machine that one recording came from.
type host struct {
	sym    *Symbolizer
	warner *warner
}

func (s *Symbolizer) newHost(_ context.Context, _ func() *perfdata.Info, w *warner) *host {
	return &host{sym: s, warner: w}
}

func (h *host) apply(rec perfdata.Record, kernel *maps.Space) {
	if m, ok := rec.(*perfdata.Mmap); ok {
		kernel.Mmap(&maps.Map{Start: m.Addr, Size: m.Len, DSO: &maps.DSO{Path: m.Path, Kind: maps.Kernel}})
	}
}

func (h *host) prepareKernel(*maps.Space) {}

func (h *host) resolve(_ int, f *Frame, span maps.Span) {
	if f.Map.DSO.Kind == maps.Kernel {
		f.Reason = NoKernel
		return
	}
	obj := h.sym.file(f.Map.DSO.Path)
	if obj == nil {
		f.Reason = NoFile
		h.warner.add(WarnFile, f.Map.DSO.Path, fs.ErrNotExist)
		return
	}
	vaddr, ok := obj.Addr(span.Offset(f.pc()))
	if ok {
		f.Symbol = obj.Symbol(vaddr)
	}
	if f.Symbol == nil {
		f.Reason = NoSymbol
		return
	}
	f.Offset = vaddr + f.Addr - f.pc() - f.Symbol.Addr
	if !h.sym.opts.SkipLines {
		f.Lines, _ = obj.Lines(vaddr)
	}
}

func (h *host) advice(_ *maps.DSO, r Reason) string { return r.String() }

package symbolize

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/kallsyms"
)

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
	k := &s.kernel
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.host == nil || s.opts.Kallsyms == "" && time.Since(k.made) > listLife {
		k.start(s.liveHost(ctx))
	}
	k.host.ctx = &callContext{ctx}
	err := k.host.each(frames, perfdata.ModeKernel, k.resolve)
	if err != nil {
		k.host = nil // it may have given up a search
	}
	return err
}

// A liveKernel is the running kernel as [Symbolizer.Kernel] last saw it.
type liveKernel struct {
	mu      sync.Mutex
	host    *host
	made    time.Time
	modules map[string]*maps.Map
}

func (k *liveKernel) start(h *host) {
	h.kernel.text = &maps.Map{Size: math.MaxUint64, DSO: &maps.DSO{Path: kernelName, BuildID: runningID(), Kind: maps.Kernel}}
	h.list()
	k.host, k.made, k.modules = h, time.Now(), make(map[string]*maps.Map)
}

func (k *liveKernel) resolve(f *Frame) {
	h := k.host
	var sym kallsyms.Symbol
	if list := h.list(); list.Table != nil {
		sym, _ = list.Find(f.pc())
	}
	switch {
	case sym.Module == "":
		f.Map = h.kernel.text
	case sym.Module == "bpf" || strings.HasPrefix(sym.Module, "__builtin__"):
		f.Map = &maps.Map{Start: sym.Addr, Size: sym.Size, DSO: &maps.DSO{Path: sym.Name, Kind: maps.BPF}}
	default:
		if k.modules[sym.Module] == nil {
			start, _ := h.list().ModuleText(sym.Module)
			dso := &maps.DSO{Path: "[" + sym.Module + "]", BuildID: runningModuleID(sym.Module), Kind: maps.Module}
			k.modules[sym.Module] = &maps.Map{Start: start, Size: h.list().ModuleEnd(sym.Module) - start, DSO: dso}
		}
		f.Map = k.modules[sym.Module]
	}
	h.resolve(-1, f, maps.Span{Map: f.Map})
}

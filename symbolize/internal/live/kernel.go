package live

import (
	"context"
	"math"
	"strings"
	"time"

	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/kallsyms"
	"github.com/perfsym/perfsym/symbolize/internal/kernel"
	"github.com/perfsym/perfsym/symbolize/internal/locate"
	"github.com/perfsym/perfsym/symbolize/internal/running"
)

// A Kernel is the running kernel as of one time. It serves one goroutine.
type Kernel struct {
	kernel  *kernel.Kernel
	text    *maps.Map
	modules map[string]*maps.Map
	made    time.Time
}

// NewKernel returns the running kernel as it is now. The files must have the
// origin [locate.Live].
func NewKernel(c kernel.Config, files *locate.Files) *Kernel {
	text := &maps.Map{Size: math.MaxUint64, DSO: &maps.DSO{Path: locate.KernelName, BuildID: running.KernelID(), Kind: maps.Kernel}}
	files.Facts.Kernel.Map = text
	return &Kernel{kernel.New(c, files), text, make(map[string]*maps.Map), time.Now()}
}

// Stale reports whether code may have been loaded or unloaded since k was made.
func (k *Kernel) Stale() bool {
	return k.kernel.Kallsyms == nil && time.Since(k.made) > running.KallsymsLife
}

// Name fills in a lookup.
func (k *Kernel) Name(ctx context.Context, l *Lookup) {
	l.Map = k.mapAt(k.kernel.Symbols(ctx).Table, l.Addr)
	l.Name = k.kernel.Name(ctx, l.Addr, maps.Span{Map: l.Map})
}

// mapAt makes up the map that a recording would have for addr.
func (k *Kernel) mapAt(table *kallsyms.Table, addr uint64) *maps.Map {
	var sym kallsyms.Symbol
	if table != nil {
		sym, _ = table.Find(addr)
	}
	switch {
	case sym.Module == "":
		return k.text
	case sym.Module == "bpf" || strings.HasPrefix(sym.Module, "__builtin__"):
		return &maps.Map{Start: sym.Addr, Size: sym.Size, DSO: &maps.DSO{Path: sym.Name, Kind: maps.BPF}}
	case k.modules[sym.Module] == nil:
		start, _ := table.ModuleText(sym.Module)
		start &^= 1<<12 - 1 // a module starts on a page boundary
		dso := &maps.DSO{Path: "[" + sym.Module + "]", BuildID: running.ModuleID(sym.Module), Kind: maps.Module}
		k.modules[sym.Module] = &maps.Map{Start: start, Size: table.ModuleEnd(sym.Module) - start, DSO: dso}
	}
	return k.modules[sym.Module]
}

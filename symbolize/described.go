package symbolize

import (
	"context"
	"slices"

	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/kernel"
	"github.com/perfsym/perfsym/symbolize/internal/locate"
	"github.com/perfsym/perfsym/symbolize/internal/store"
)

// describedKernels names the kernel addresses of one call of Mapped.
type describedKernels struct {
	sym    *Symbolizer
	frames []Frame
	byText map[*maps.Map]*kernel.Kernel
}

// name names an address in the map of a kernel, a module or a BPF program. The
// latter two are taken to belong to the first kernel among the frames.
func (d *describedKernels) name(ctx context.Context, m *maps.Map, addr uint64) store.Name {
	k := d.byText[m]
	if k == nil {
		text := m
		isText := func(f Frame) bool { return f.Map != nil && f.Map.DSO != nil && f.Map.DSO.Kind == maps.Kernel }
		if i := slices.IndexFunc(d.frames, isText); i >= 0 && m.DSO.Kind != maps.Kernel {
			text = d.frames[i].Map
		}
		k = d.open(ctx, text)
		d.byText[m] = k
	}
	return k.Name(ctx, addr, maps.Span{Map: m})
}

// open returns the kernel that a recording with the map text would have.
func (d *describedKernels) open(ctx context.Context, text *maps.Map) *kernel.Kernel {
	for m, k := range d.byText {
		if m.Start == text.Start && m.Size == text.Size && m.Offset == text.Offset && *m.DSO == *text.DSO {
			return k
		}
	}
	k := kernel.New(d.sym.kernel, d.sym.bareFiles())
	if text.DSO.Kind == maps.Kernel {
		rec := &perfdata.Mmap{Addr: text.Start, Len: text.Size, PgOff: text.Offset, Path: text.DSO.Path, BuildID: text.DSO.BuildID}
		if !locate.IsKernel(rec.Path) {
			rec.Path = locate.KernelName
		}
		k.Mmap(ctx, rec)
	}
	d.byText[text] = k
	return k
}

package symbolize

import (
	"context"

	"github.com/perfsym/perfsym/internal/elf/object"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/kernel"
	"github.com/perfsym/perfsym/symbolize/internal/locate"
	"github.com/perfsym/perfsym/symbolize/internal/store"
)

// native names the code of one recording that is not JIT code. It gives each
// map to the part that knows its kind.
type native struct {
	files  *locate.Files
	kernel *kernel.Kernel
}

func isNative(dso *maps.DSO) bool { return dso.Kind != maps.Anon && dso.Kind != maps.JIT }

func inProcess(dso *maps.DSO) bool { return locate.InProcess(dso.Kind) }

// name names an address in a span of the process pid, or of the kernel.
func (n native) name(ctx context.Context, pid int, addr uint64, span maps.Span) store.Name {
	if inProcess(span.Map.DSO) {
		return n.files.OrEmbedded(n.files.NameMapped(ctx, pid, span, addr), span, addr)
	}
	return n.files.OrEmbedded(n.kernel.Name(ctx, addr, span), span, addr)
}

// linkAddr returns the file behind an address of the process pid, or nil, and the
// address as that file counts it.
func (n native) linkAddr(ctx context.Context, pid int, addr uint64, span maps.Span) (*store.Binary, uint64) {
	bind := n.files.Bind(ctx, pid, span.Map)
	if b := n.files.Binary(ctx, bind); b != nil {
		if vaddr, why := bind.LinkAddr(b, span, addr); why.Reason == 0 {
			return b, vaddr
		}
	}
	return nil, 0
}

// binary returns the ELF file behind a map, or nil. It may be a debug file, which
// has no code.
func (n native) binary(ctx context.Context, pid int, m *maps.Map) *store.Binary {
	if inProcess(m.DSO) {
		return n.files.Binary(ctx, n.files.Bind(ctx, pid, m))
	}
	return n.kernel.Binary(ctx, m)
}

// object is like binary, with the debug file that the unwinder may need.
func (n native) object(ctx context.Context, pid int, m *maps.Map) *object.File {
	if b := n.files.WithDebug(ctx, n.binary(ctx, pid, m)); b != nil {
		return b.File
	}
	return nil
}

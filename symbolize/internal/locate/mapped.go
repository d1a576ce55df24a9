package locate

import (
	"context"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/evidence"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/store"
)

// NameMapped names an address in a span of the process pid.
func (f *Files) NameMapped(ctx context.Context, pid int, span maps.Span, addr uint64) store.Name {
	bind := f.Bind(ctx, pid, span.Map)
	b := f.Binary(ctx, bind)
	if b == nil {
		return store.Name{Miss: bind.Miss}
	}
	vaddr, why := bind.LinkAddr(b, span, addr)
	if why.Reason != 0 {
		return store.Name{Miss: why}
	}
	return f.name(ctx, bind, b, vaddr)
}

var movedCode = miss.Miss{Reason: miss.ChangedFile, Text: "the recorded map does not fit the code that the debug file describes, " +
	"as when a tool has rewritten the binary and kept its build ID; give the binary that ran with Options.Root"}

// LinkAddr returns the link-time address of an address in span, or why it has none.
// The map of span is the latest to have led to bind, whose file is b. The file that
// was mapped may have had its code at another offset than b.
func (bind *Binding) LinkAddr(b *store.Binary, span maps.Span, addr uint64) (uint64, miss.Miss) {
	m, off := span.Map, span.Offset(addr)-bind.base
	if !m.Data {
		start, ok := b.MapOffset(m.Start, m.Offset-bind.base, m.Size)
		if !ok {
			return 0, movedCode
		}
		off += start - (m.Offset - bind.base)
	}
	vaddr, ok := b.Addr(off)
	if !ok {
		return 0, miss.Miss{Reason: miss.NoSymbol}
	}
	return vaddr, miss.Miss{}
}

// MappedID returns the build ID of the file or vDSO that the process pid has mapped
// at m, or "" if that is unknown or refuted. It looks for no file that holds only data.
func (f *Files) MappedID(ctx context.Context, pid int, m *maps.Map) buildid.ID {
	if m.DSO.BuildID != "" || m.Data {
		return m.DSO.BuildID
	}
	bind := f.Bind(ctx, pid, m)
	b := f.Binary(ctx, bind)
	if b != nil && bind.Finding.Verdict == evidence.Proved {
		return b.ID
	}
	listed := f.Facts.BuildID(bind.DSO)
	if b != nil && !b.ID.Matches(listed) || bind.Miss.Reason == miss.ChangedFile {
		return "" // the header describes another file at that path
	}
	return listed
}

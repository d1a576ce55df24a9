package locate

import (
	"context"

	"github.com/perfsym/perfsym/internal/elf/object"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/store"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// Name names a link-time address in the file of bind.
func (f *Files) Name(ctx context.Context, bind *Binding, vaddr uint64) store.Name {
	b := f.Binary(ctx, bind)
	if b == nil {
		return store.Name{Miss: bind.Miss}
	}
	return f.name(ctx, bind, b, vaddr)
}

func (f *Files) name(ctx context.Context, bind *Binding, b *store.Binary, vaddr uint64) store.Name {
	name := f.Symbol(ctx, b, vaddr)
	if name.Symbol == nil && b.Lost() && !bind.reloaded {
		// Another copy of the build may serve. What was read in time stays good.
		bind.reloaded = true
		f.Store.Drop(bind.handle)
		return f.Name(ctx, bind, vaddr)
	}
	switch {
	case name.Symbol != nil:
		name = b.WithLines(name, f.Lines(ctx, b, vaddr))
	case name.Reason == miss.Stripped:
		name.Miss = f.stripped(bind, b.ID)
	}
	f.Store.Used(bind.handle, b)
	for _, err := range b.Troubles(bind.reported) {
		bind.reported++
		f.Warn(store.KindOf(err), bind.DSO.Path, err)
	}
	return name
}

// Symbol names a link-time address in b, without lines.
func (f *Files) Symbol(ctx context.Context, b *store.Binary, vaddr uint64) store.Name {
	if !f.supply(ctx, b, object.NeedSymbol, vaddr) {
		return store.Unnamed(miss.NoFile)
	}
	return b.Name(vaddr)
}

// Lines returns the source positions of a link-time address in b.
func (f *Files) Lines(ctx context.Context, b *store.Binary, vaddr uint64) []objfile.Line {
	if f.Store.NoLines || !f.supply(ctx, b, object.NeedLines, vaddr) {
		return nil
	}
	return b.Lines(vaddr)
}

// Lookup returns the link-time address of the named symbol of b.
func (f *Files) Lookup(ctx context.Context, b *store.Binary, name string) (vaddr uint64, ok bool) {
	if !f.supply(ctx, b, object.NeedSymbol, 0) {
		return 0, false
	}
	return b.Lookup(name)
}

// WithDebug returns b after it has sought its separate debug file. It returns nil
// if b is nil, or if ctx ends.
func (f *Files) WithDebug(ctx context.Context, b *store.Binary) *store.Binary {
	if b == nil || !f.supply(ctx, b, object.NeedTables, 0) {
		return nil
	}
	return b
}

// WithLines is like WithDebug, but seeks nothing for a file that has lines of its own.
func (f *Files) WithLines(ctx context.Context, b *store.Binary) *store.Binary {
	if b != nil && b.HasLines() {
		return b
	}
	return f.WithDebug(ctx, b)
}

// supply gives b the debug files that a lookup needs. It fails only if ctx ends.
func (f *Files) supply(ctx context.Context, b *store.Binary, need object.Need, vaddr uint64) bool {
	if _, wants := b.Wants(need, vaddr); !wants {
		return true
	}
	return f.Store.Supply(ctx, b, need, vaddr, func(c object.Companion) []store.Place {
		return append(f.Origin.KeptWith(b.Source.Place, c), f.Paths.ofCompanion(b, c)...)
	}) == nil
}

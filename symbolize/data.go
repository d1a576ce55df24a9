package symbolize

import (
	"cmp"
	"context"
	"debug/elf"
	"slices"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/callers"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/store"
)

// asData stands in a frame's key, in place of a reason, for an address of data.
const asData miss.Reason = 31

// dataFrame returns the frame of an address of data. Its symbol is the variable
// that holds the address.
func (t *frameTable) dataFrame(ctx context.Context, at moment, p callers.PC) batch.FrameID {
	span := t.span(ctx, at, p.Mode, p.Addr)
	// The same anonymous memory can follow different programs, so the key has
	// the map of the program's code, if there is one.
	var code *maps.Map
	if p.Mode == perfdata.ModeUser {
		code = codeNear(at.Space, span)
	}
	key := keyOf(t.Map(cmp.Or(code, span.Map)), p, asData)
	if v, ok := t.index.get(p.Addr, key); ok {
		return v.id()
	}
	name := store.Unnamed(miss.NoSymbol)
	switch {
	case p.Mode == perfdata.ModeKernel:
		span.Map, name = t.native.kernel.Variable(ctx, p.Addr)
	case span.Map == nil:
		name.Reason = miss.Unmapped
	case code != nil:
		span.Map, name = t.variable(ctx, at, p.Addr, span.Map, code)
	}
	name.Start = 0
	return t.add(key, p, span.Map, name).id()
}

// variable names an address of data in the map m of a process. File offsets do not
// serve for that: segments can share a page, and .bss is anonymous memory behind
// the file. So the address is related to the code of the same file. For .bss, the
// map that is returned in place of m is one of that file.
func (t *frameTable) variable(ctx context.Context, at moment, addr uint64, m, code *maps.Map) (*maps.Map, store.Name) {
	b := t.native.binary(ctx, at.Thread.PID, code)
	if b == nil {
		if name := t.native.name(ctx, at.Thread.PID, code.Start, at.Space.Find(code.Start)); name.Reason != 0 {
			return m, store.Name{Miss: name.Miss} // why the file cannot be had
		}
		return m, store.Unnamed(miss.NoSymbol)
	}
	segments := b.Segments()
	i := slices.IndexFunc(segments, func(p elf.ProgHeader) bool {
		return p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 && p.Off < code.Offset+code.Size && code.Offset < p.Off+p.Memsz
	})
	if i < 0 {
		return m, store.Unnamed(miss.NoSymbol)
	}
	bias := code.Start - code.Offset + segments[i].Off - segments[i].Vaddr
	for _, p := range segments {
		if m.DSO.Kind == maps.Anon && p.Type == elf.PT_LOAD && addr-bias-p.Vaddr < p.Memsz {
			m = &maps.Map{Start: bias + p.Vaddr, Size: p.Memsz, Offset: p.Off, DSO: code.DSO, Data: true}
		}
	}
	return m, t.native.files.Symbol(ctx, b, addr-bias)
}

// codeNear returns the executable map among the neighbours of span that show the
// same file, or nil. Anonymous memory counts for the file before it.
func codeNear(space *maps.Space, span maps.Span) *maps.Map {
	if span.Map != nil && span.Map.DSO.Kind == maps.Anon {
		span = space.Find(span.First - 1)
	}
	if span.Map == nil || span.Map.DSO.Kind != maps.File {
		return nil
	}
	const maxSteps = 8 // over a file's segments and the gaps between them
	for _, next := range [...]func(maps.Span) uint64{
		func(s maps.Span) uint64 { return s.First - 1 },
		func(s maps.Span) uint64 { return s.Last + 1 },
	} {
		s := span
		for n := 0; n < maxSteps && (s.Map == nil || s.Map.DSO.Path == span.Map.DSO.Path); n++ {
			if s.Map != nil && !s.Map.Data {
				return s.Map
			}
			s = space.Find(next(s))
		}
	}
	return nil
}

package symbolize

import (
	"context"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
)

// A place is a span of an address space, with what a lookup needs to know of it.
type place struct {
	maps.Span
	mode   perfdata.Mode
	native bool        // it is the kernel's, or it shows a file
	m      batch.MapID // of the map that its frames have: the span's, or a twin
	shift  uint64      // from its addresses to those of its frames

	space   *maps.Space // of the process that asked
	movable bool        // of the moment that asked
	version uint64      // of places, when it was found
}

// answers reports whether in still holds for the address.
func (in *place) answers(version uint64, at moment, mode perfdata.Mode, addr uint64) bool {
	return addr-in.First <= in.Last-in.First && in.version == version && in.space == at.Space && in.mode == mode && in.movable == at.movable
}

// places remembers where the latest addresses lay, since most samples fall into
// a few maps; see BenchmarkRead.
type places struct {
	recent  [64]place
	small   [256]place // those of JIT functions and of junk
	other   place      // the latest that is not worth keeping
	version uint64
}

// forget must be called when an address space may have changed, and for a new
// table, whose maps have other indexes.
func (c *places) forget() { c.version++ }

// release is like forget, and also lets go of the address spaces. One that an exec
// has ended may hold much JIT code.
func (c *places) release() { *c = places{version: c.version + 1} }

// place finds an address in the address space of the given mode. The result is
// valid until the next call.
func (t *frameTable) place(ctx context.Context, at moment, mode perfdata.Mode, addr uint64) *place {
	c := &t.places
	in := &c.recent[(addr>>22+uint64(at.Thread.PID))*golden>>58]
	if in.answers(c.version, at, mode, addr) {
		return in
	}
	small := &c.small[addr>>6*golden>>56]
	if small.answers(c.version, at, mode, addr) {
		return small
	}
	span := t.span(ctx, at, mode, addr)
	native := mode != perfdata.ModeUser || span.Map != nil && isNative(span.Map.DSO)
	twin, shift := span, uint64(0)
	if at.movable && native && !at.JIT.Untimed() {
		twin, shift = t.twins.move(ctx, t.native.files, at.Thread.PID, span)
	}
	switch {
	case at.Before != nil:
		in = &c.other // an exec ends without a record
	case !native:
		in = small
	}
	in.Span, in.m, in.shift, in.mode, in.native = span, t.Map(twin.Map), shift, mode, native
	in.space, in.movable, in.version = at.Space, at.movable, c.version
	return in
}

// span is like place, but gives only the span and remembers nothing.
func (t *frameTable) span(ctx context.Context, at moment, mode perfdata.Mode, addr uint64) maps.Span {
	switch mode {
	case perfdata.ModeUser:
		span := at.Space.Find(addr)
		if span.Map == nil && at.Before != nil {
			span = at.Before.Find(addr)
			span.First, span.Last = addr, addr
		}
		return span
	case perfdata.ModeKernel:
		return t.native.kernel.Find(ctx, addr)
	}
	return maps.Span{First: addr, Last: addr}
}

package symbolize

import (
	"context"
	"strings"

	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/callers"
	"github.com/perfsym/perfsym/symbolize/internal/jit"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/store"
)

// userFrame returns the frame of a user address that may be JIT code: one in a
// loaded function, in anonymous or unmapped memory, or in a file that has no
// name for it.
func (t *frameTable) userFrame(ctx context.Context, at moment, p callers.PC, span maps.Span, outermost bool) frameValue {
	if outermost && p.Caller {
		if v, ok := t.stackEnd(ctx, at, p); ok {
			return v
		}
	}
	m := span.Map
	if v, ok := t.knownJIT(at, p, m); ok {
		return v
	}
	fn, why := at.JIT.Resolve(p.Target(), at.time, m, 0)
	if fn == nil && why == 0 {
		v := t.nativeFrame(ctx, at, p, span, callers.NoWitness)
		if v&unnamed == 0 {
			return v
		}
		fn, _ = at.JIT.Resolve(p.Target(), at.time, m, jit.Unnamed)
		if fn == nil {
			return v
		}
	}
	if fn != nil {
		return t.jitFrame(p, fn)
	}
	if why == miss.NoJITFile && mayHoldCode(m) && !m.Data {
		t.giveRecipe(at, m) // the frame may be known from a process of another kind
	}
	if at.blank {
		p.Addr = 0
	}
	key := keyOf(t.Map(m), p, why)
	if v, ok := t.index.get(p.Addr, key); ok {
		return v
	}
	switch {
	case why == miss.JITClock:
	case p.Caller && m != nil && (m.Data || !mayHoldCode(m)):
		why = miss.NotCaller
	case !mayHoldCode(m):
		why = miss.Unmapped
	}
	t.warnJIT(why)
	return t.add(key, p, m, store.Unnamed(why))
}

// stackEnd returns the frame of the outermost return address p, if that is the
// first byte of a JIT function. A runtime gives each of its stacks a first return
// address that no call put there: the start of the code that ends the stack.
func (t *frameTable) stackEnd(ctx context.Context, at moment, p callers.PC) (frameValue, bool) {
	p.Caller = false
	m := t.span(ctx, at, p.Mode, p.Addr).Map
	if m == nil || isNative(m.DSO) || m.DSO.Kind == maps.JIT && m.Start != p.Addr {
		return 0, false
	}
	if v, ok := t.knownJIT(at, p, m); ok {
		return v, true
	}
	fn, _ := at.JIT.Resolve(p.Addr, at.time, m, 0)
	if fn == nil || fn.Map.Start != p.Addr {
		return 0, false
	}
	return t.jitFrame(p, fn), true
}

// knownJIT returns the frame of p if m is a JIT function, and the frame was made before.
func (t *frameTable) knownJIT(at moment, p callers.PC, m *maps.Map) (frameValue, bool) {
	if m == nil || m.DSO.Kind != maps.JIT || at.JIT.Behind(at.time) {
		return 0, false
	}
	return t.index.get(p.Addr, keyOf(t.Map(m), p, 0))
}

// jitFrame returns the frame of an address in fn.
func (t *frameTable) jitFrame(p callers.PC, fn *jit.Func) frameValue {
	key := keyOf(t.Map(fn.Map), p, 0)
	if v, ok := t.index.get(p.Addr, key); ok {
		return v
	}
	fn.Frames++
	return t.add(key, p, fn.Map, store.Name{Symbol: &fn.Symbol, Offset: p.Target() - fn.Addr, Lines: fn.BriefPosition(p.Target())})
}

// mayHoldCode reports whether an address in m that nothing names is likely to
// be JIT code. One in an executable stack is a stray word of a call chain.
func mayHoldCode(m *maps.Map) bool { return m != nil && !strings.HasPrefix(m.DSO.Path, "[stack") }

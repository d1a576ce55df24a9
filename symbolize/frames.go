package symbolize

import (
	"cmp"
	"context"
	"slices"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/ptrmap"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/callers"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/replay"
	"github.com/perfsym/perfsym/symbolize/internal/store"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// A frameTable turns addresses into the frames of a batch's table. It names each
// address once.
type frameTable struct {
	native native
	warn   miss.Warn
	finder *callers.Finder // nil if no callers are wanted

	*batch.Builder
	places places
	twins  twins
	index  frameIndex
	traits []traits // by symbol
	gapOf  []int32  // by frame: the index of its gap, if it has no name
	gaps   gaps
	pair   stack // for SameFunc

	trampolines ptrmap.Map[objfile.Symbol, bool]
	advice      jitAdvice
}

// A moment is a thread at one time, which decides what its addresses mean.
type moment struct {
	*replay.Task
	time uint64

	// What the consumer allows: see [batch.Moved] and [batch.Blank].
	movable, blank bool
}

// A stack is the frames of one sample.
type stack struct {
	frames []batch.FrameID
	gaps   []int32 // one for each frame without a name
}

// renew starts a new table, if there is none or it is full.
func (t *frameTable) renew() {
	if t.Builder == nil || t.Full() {
		t.Builder, t.gapOf, t.traits = batch.NewBuilder(), t.gapOf[:0], t.traits[:0]
		t.forgetTwins()
		t.trampolines.Clear()
		t.index.reset()
	}
}

// lookup sets s to the frames of a chain.
func (t *frameTable) lookup(ctx context.Context, s *stack, at moment, chain []callers.PC) {
	frames := slices.Grow(s.frames[:0], len(chain))[:len(chain)]
	s.frames, s.gaps = frames, s.gaps[:0]
	var v frameValue
	for i := 0; i < len(chain); i++ {
		p := chain[i]
		p.Caller = p.Caller && v&interrupts == 0
		in := t.place(ctx, at, p.Mode, p.Target())
		sure := in.native && (p.Mode != perfdata.ModeUser || !at.JIT.Untimed()) // no JIT function can be above it
		if sure {
			var known bool
			v, known = t.index.get(p.Addr+in.shift, keyOf(in.m, p, 0))
			if !known {
				v = t.nativeFrame(ctx, at, p, in.Span, callers.NoWitness)
			}
		}
		// A frame without a name is final if no JIT function can give it one.
		final := sure && v&unnamed != 0 && (p.Mode != perfdata.ModeUser || !at.JIT.MayFillIn(at.time))
		if !sure || v&unnamed != 0 && !final {
			v = t.userFrame(ctx, at, p, in.Span, i == len(chain)-1)
		}
		if v&doubted != 0 && i > 0 {
			v = t.witnessed(ctx, at, p, in.Span, v, frames[i-1])
		}
		frames[i] = v.id()
		if v&unnamed != 0 {
			s.gaps = append(s.gaps, t.gapOf[v.id()])
		}
		if sure && v&interrupts == 0 && i+1 < len(chain) {
			i += t.knownCallers(s, i+1, chain, in, final)
		}
	}
}

// knownCallers is the short way of lookup, which nearly all addresses take. It sets
// the frames of those return addresses of chain, from the given one on, that lie in
// a native place, already have a frame and need nothing more. It returns their
// number. Frames without a name count only if final says that no JIT code gives one.
func (t *frameTable) knownCallers(s *stack, from int, chain []callers.PC, in *place, final bool) int {
	chain = chain[from:]
	frames := s.frames[from:][:len(chain)]
	key := keyOf(in.m, callers.PC{Mode: in.mode, Caller: true}, 0)
	index, mode, after, size, shift := t.index.callers, in.mode, in.First+1, in.Last-in.First, in.shift
	for i := range chain {
		p := &chain[i]
		if !p.Caller || p.Mode != mode || p.Addr-after > size {
			return i
		}
		addr := p.Addr + shift
		found := &index.all[index.home(addr)]
		if !found.is(addr, key) {
			found = t.index.callers.probe(addr, key)
		}
		v := found.value
		if found.key == 0 || v&flags != 0 && (v&flags != unnamed || !final) {
			return i
		}
		if v&unnamed != 0 {
			s.gaps = append(s.gaps, t.gapOf[v.id()])
		}
		frames[i] = v.id()
	}
	return len(chain)
}

// nativeFrame returns the frame of an address in a file or in the kernel.
func (t *frameTable) nativeFrame(ctx context.Context, at moment, p callers.PC, span maps.Span, w callers.Witness) frameValue {
	twin, shift := t.twins.move(ctx, t.native.files, at.Thread.PID, span)
	moved := p
	moved.Addr += shift
	if at.movable || twin.Map == span.Map {
		return t.nameOnce(ctx, at, moved, twin, w)
	}
	key := keyOf(t.Map(span.Map), p, 0).with(w)
	v, ok := t.index.get(p.Addr, key)
	if !ok {
		like := t.nameOnce(ctx, at, moved, twin, w)
		v = like&flags | frameValue(t.CopyFrame(like.id(), p.Addr, span.Map))
		t.gapOf = append(t.gapOf, t.gapOf[like.id()])
		t.index.put(p.Addr, key, v)
	}
	return v
}

// nameOnce is nativeFrame for a map that has no earlier twin.
func (t *frameTable) nameOnce(ctx context.Context, at moment, p callers.PC, span maps.Span, w callers.Witness) frameValue {
	key := keyOf(t.Map(span.Map), p, 0).with(w)
	if v, ok := t.index.get(p.Addr, key); ok {
		return v
	}
	var name store.Name
	switch {
	case p.Mode != perfdata.ModeUser && p.Mode != perfdata.ModeKernel:
		name.Reason = miss.Guest
	case span.Map == nil:
		name.Reason = miss.Unmapped
	case p.Caller:
		p, name = t.nameCaller(ctx, at, p, span, w)
	default:
		name = t.native.name(ctx, at.Thread.PID, p.Addr, span)
	}
	if span.Map != nil && inProcess(span.Map.DSO) {
		name.BuildID = t.native.files.MappedID(ctx, at.Thread.PID, span.Map)
	}
	return t.add(key, p, span.Map, name)
}

// add makes the frame of p, whose target lies in m and has the given name.
func (t *frameTable) add(key frameKey, p callers.PC, m *maps.Map, name store.Name) frameValue {
	f := newFrame(p, m, name)
	id := t.AddFrame(f.site(), f.Lines)
	v := frameValue(id)
	var gap int32
	if name.Symbol != nil {
		if t.traitsOf(t.Table().Symbol(id), name.Symbol).interrupts {
			v |= interrupts
		}
	} else {
		v, gap = v|unnamed, t.gaps.number(m, name.Miss, p.Caller)
		if name.Reason == miss.NotCaller && isNative(m.DSO) {
			v |= doubted
		}
	}
	t.gapOf = append(t.gapOf, gap)
	t.index.put(p.Addr, key, v)
	return v
}

// traits are what the name of a function says about the frames beside its own.
type traits struct {
	known, interrupts bool
	witness           callers.Witness // for its caller
}

// traitsOf returns the traits of a symbol, and reads its name only the first time.
func (t *frameTable) traitsOf(id batch.SymbolID, sym *objfile.Symbol) traits {
	for int(id) >= len(t.traits) {
		t.traits = append(t.traits, traits{})
	}
	if !t.traits[id].known {
		t.traits[id] = traits{true, callers.Interrupts(sym.Name), callers.WitnessOf(sym.Mangled)}
		t.advice.see(sym.Name)
	}
	return t.traits[id]
}

// newFrame returns the frame of p, whose target lies in m and has the given name.
func newFrame(p callers.PC, m *maps.Map, name store.Name) Frame {
	f := Frame{Addr: p.Addr, Map: m, Symbol: name.Symbol, Start: name.Start, Lines: name.Lines, Mode: p.Mode, Caller: p.Caller, Reason: Reason(name.Reason)}
	if m != nil {
		f.BuildID = cmp.Or(m.DSO.BuildID, name.BuildID)
	}
	if f.Symbol != nil || f.Start != 0 {
		f.Offset = name.Offset + p.Addr - p.Target()
	}
	return f
}

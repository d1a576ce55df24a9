package symbolize

import (
	"cmp"
	"context"
	"slices"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/callers"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/replay"
	"github.com/perfsym/perfsym/symbolize/internal/store"
)

// A frameTable turns addresses into the frames of a batch's table. It names each
// address once.
type frameTable struct {
	native native
	warn   miss.Warn
	finder *callers.Finder // nil if no callers are wanted

	*batch.Builder
	index frameIndex
	gapOf []int32 // by frame: the index of its gap, if it has no name
	gaps  gaps
	pair  stack // for SameFunc

	advice jitAdvice
}

// A moment is a thread at one time, which decides what its addresses mean.
type moment struct {
	*replay.Task
	time uint64
}

// A stack is the frames of one sample.
type stack struct {
	frames []batch.FrameID
	gaps   []int32 // one for each frame without a name
}

// renew starts a new table, if there is none or it is full.
func (t *frameTable) renew() {
	if t.Builder == nil || t.Full() {
		t.Builder, t.gapOf = batch.NewBuilder(), t.gapOf[:0]
		t.index.reset()
	}
}

// lookup sets s to the frames of a chain.
//
// The map is looked up for every address, which costs two comparisons while a
// stack stays in one map.
func (t *frameTable) lookup(ctx context.Context, s *stack, at moment, chain []callers.PC) {
	frames := slices.Grow(s.frames[:0], len(chain))[:len(chain)]
	s.frames, s.gaps = frames, s.gaps[:0]
	var (
		span = maps.Span{First: 1} // holds no address
		m    batch.MapID
		mode perfdata.Mode
		sure bool // no JIT function can be above span
		v    frameValue
	)
	for i := 0; i < len(chain); i++ {
		p := chain[i]
		p.Caller = p.Caller && v&interrupts == 0
		if addr := p.Target(); addr < span.First || addr > span.Last || p.Mode != mode {
			span, mode = t.span(ctx, at, p.Mode, addr), p.Mode
			sure = mode != perfdata.ModeUser || span.Map != nil && isNative(span.Map) && !at.JIT.Untimed()
			if sure {
				m = t.Map(span.Map)
				t.index.touch(m, chain[i+1:min(i+6, len(chain))])
				if i == 0 {
					t.index.leaves[addr>>63] = keyOf(m, p, 0)
				}
			}
		}
		if sure {
			v = t.nativeFrame(ctx, at, p, span, m, callers.NoWitness)
		}
		if !sure || v&unnamed != 0 && mode == perfdata.ModeUser {
			v = t.userFrame(ctx, at, p, span, i == len(chain)-1)
		}
		if v&doubted != 0 && i > 0 {
			v = t.witnessed(ctx, at, p, span, frames[i-1])
		}
		frames[i] = v.id()
		if v&unnamed != 0 {
			s.gaps = append(s.gaps, t.gapOf[v.id()])
		}
		if sure && v&interrupts == 0 {
			i += t.knownCallers(frames[i+1:], chain[i+1:], &span, m, mode)
		}
	}
}

// knownCallers is the short way of lookup, which nearly all addresses take. It
// sets the frames of the leading return addresses of chain that lie in a native
// span, already have a name and need nothing more. It returns their number.
func (t *frameTable) knownCallers(frames []batch.FrameID, chain []callers.PC, span *maps.Span, m batch.MapID, mode perfdata.Mode) int {
	frames = frames[:len(chain)]
	key := keyOf(m, callers.PC{Mode: mode, Caller: true}, 0)
	for i := range chain {
		p := &chain[i]
		if !p.Caller || p.Mode != mode || p.Addr-1 < span.First || p.Addr-1 > span.Last {
			return i
		}
		s := t.index.probe(p.Addr, key)
		if s.key == 0 || s.value&(unnamed|interrupts) != 0 {
			return i
		}
		frames[i] = batch.FrameID(s.value)
	}
	return len(chain)
}

// span finds an address in the address space of the given mode.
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

// nativeFrame returns the frame of an address in a file or in the kernel. The
// map of span has the index m.
func (t *frameTable) nativeFrame(ctx context.Context, at moment, p callers.PC, span maps.Span, m batch.MapID, w callers.Witness) frameValue {
	key := keyOf(m, p, 0).with(w)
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
	v := frameValue(t.AddFrame(f.site(), f.Lines))
	var gap int32
	switch {
	case name.Symbol == nil:
		v, gap = v|unnamed, t.gaps.number(m, name.Miss, p.Caller)
		if name.Reason == miss.NotCaller && isNative(m) {
			v |= doubted
		}
	case callers.Interrupts(name.Symbol.Name):
		v |= interrupts
	default:
		t.advice.see(name.Symbol.Name)
	}
	t.gapOf = append(t.gapOf, gap)
	t.index.put(p.Addr, key, v)
	return v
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

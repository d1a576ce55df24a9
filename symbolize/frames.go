package symbolize

import (
	"math/bits"
	"slices"
	"strings"
	"unsafe"

	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	missing "github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/replay"
)

// A frameCache names addresses, each once.
//
// Its key is the address and the map that holds it now. The map is looked up
// for every address, which costs two comparisons while a stack stays in one
// map. So a change to an address space needs to void nothing here.
type frameCache struct {
	host   *host
	opts   *Options
	kernel *maps.Space
	warner *warner

	slots   []slot // open addressing; the length is a power of two
	shift   uint   // turns a hash into an index
	count   int
	touched uint64 // keeps the compiler from dropping the loads of touch
	slab    []Frame

	kernelReady bool
	warnedComms map[string]bool // the commands whose missing JIT files were reported
	used        int64           // frames handed out
	gaps        gaps
	found       []*Frame // what lookup returns
}

type slot struct {
	addr  uint64
	m     *maps.Map
	frame *Frame // nil if the slot is free
	gap   int32
	kind  frameKind
	// interrupts says that the next frame was interrupted, and did not call.
	interrupts bool
}

// A frameKind is the rest of a slot's key: the mode, whether the address is a
// return address, and why no JIT function was found.
type frameKind uint16

func kindOf(p pc, why missing.Reason) frameKind {
	k := frameKind(p.mode) | frameKind(why)<<9
	if p.caller {
		k |= 1 << 8
	}
	return k
}

const (
	minSlots = 1 << 10
	// maxSlots bounds the cache, which starts afresh when it is full.
	maxSlots = 1 << 19
	// golden spreads keys over a table by multiplication.
	golden = 0x9e3779b97f4a7c15
)

func (c *frameCache) init(h *host, o *Options, kernel *maps.Space, w *warner) {
	c.host, c.opts, c.kernel, c.warner = h, o, kernel, w
	c.resize(minSlots)
}

func (c *frameCache) resize(n int) {
	c.slots, c.shift = make([]slot, n), uint(64-bits.TrailingZeros(uint(n)))
}

// lookup returns the frames of a chain, valid until the next call, and a hash
// of them.
func (c *frameCache) lookup(task *replay.Task, time uint64, chain []pc) (frames []*Frame, hash uint64) {
	frames = slices.Grow(c.found[:0], len(chain))[:len(chain)]
	var (
		span        = maps.Span{First: 1} // holds no address
		mode        perfdata.Mode
		native      bool // no JIT function can be above span
		interrupted bool
	)
	for i := 0; i < len(chain); i++ {
		p := chain[i]
		p.caller = p.caller && !interrupted
		at := p.target()
		if at < span.First || at > span.Last || p.mode != mode {
			span, mode = c.span(task, p.mode, at), p.mode
			native = mode != perfdata.ModeUser || span.Map != nil && isNative(span.Map) && !task.JIT.Untimed()
			if native && i+1 < len(chain) {
				c.touch(chain[i:min(i+6, len(chain))], span.Map)
			}
		}
		var s *slot
		if native {
			if s = c.probe(p.addr, span.Map, kindOf(p, 0)); s.frame == nil {
				s = c.addNative(task, p, span)
			}
		}
		if !native || s.gap != 0 && mode == perfdata.ModeUser {
			s = c.lookupJIT(task, time, p, span, i == len(chain)-1)
		}
		if s.gap != 0 {
			c.gaps.list[s.gap-1].Frames++
		}
		frames[i], interrupted = s.frame, s.interrupts
		if native && !interrupted && i+1 < len(chain) {
			i += c.knownCallers(frames[i+1:], chain[i+1:], &span, mode)
		}
	}
	for _, p := range chain {
		hash = bits.RotateLeft64(hash, 23) + p.addr
	}
	c.used += int64(len(frames))
	c.found = frames
	return frames, hash * golden
}

// knownCallers is the short way of lookup, which nearly all addresses take. It
// sets the frames of the leading return addresses of chain that lie in a native
// span, already have a name and need nothing more. It returns their number.
func (c *frameCache) knownCallers(frames []*Frame, chain []pc, span *maps.Span, mode perfdata.Mode) int {
	frames = frames[:len(chain)]
	kind := kindOf(pc{mode: mode, caller: true}, 0)
	for i := range chain {
		p := &chain[i]
		if !p.caller || p.mode != mode || p.addr-1 < span.First || p.addr-1 > span.Last {
			return i
		}
		s := c.probe(p.addr, span.Map, kind)
		if s.frame == nil || s.gap != 0 || s.interrupts {
			return i
		}
		frames[i] = s.frame
	}
	return len(chain)
}

// target returns the address to look up for p.
func (p pc) target() uint64 {
	if p.caller {
		return p.addr - 1
	}
	return p.addr
}

func isNative(m *maps.Map) bool { return m.DSO.Kind != maps.Anon && m.DSO.Kind != maps.JIT }

// span finds an address in the address space of the given mode.
func (c *frameCache) span(task *replay.Task, mode perfdata.Mode, addr uint64) maps.Span {
	switch mode {
	case perfdata.ModeUser:
		span := task.Space.Find(addr)
		if span.Map == nil && task.Before != nil {
			span = task.Before.Find(addr)
			span.First, span.Last = addr, addr
		}
		return span
	case perfdata.ModeKernel:
		if !c.kernelReady {
			c.kernelReady = true
			c.host.prepareKernel(c.kernel)
		}
		return c.kernel.Find(addr)
	}
	return maps.Span{First: addr, Last: addr}
}

// probe returns the slot with the given key, or the free slot where it belongs.
func (c *frameCache) probe(addr uint64, m *maps.Map, kind frameKind) *slot {
	slots := c.slots
	for i := (addr + mapHash(m)) * golden >> (c.shift & 63); ; i++ {
		s := &slots[i&uint64(len(slots)-1)]
		if s.addr == addr && s.m == m && s.kind == kind || s.frame == nil {
			return s
		}
	}
}

// touch starts to bring the slots of some addresses of m into the processor's
// cache, so that it waits for memory once and not for each.
func (c *frameCache) touch(chain []pc, m *maps.Map) {
	var sum uint64
	for _, p := range chain {
		sum += c.slots[(p.addr+mapHash(m))*golden>>(c.shift&63)].addr
	}
	c.touched = sum
}

// mapHash keeps apart the slots of the many maps that can hold one address
// over time.
func mapHash(m *maps.Map) uint64 { return uint64(uintptr(unsafe.Pointer(m))) << 20 }

// newFrame returns an unnamed frame for p.
func (c *frameCache) newFrame(p pc, m *maps.Map) *Frame {
	if len(c.slab) == 0 {
		c.slab = make([]Frame, 128)
	}
	f := &c.slab[0]
	c.slab = c.slab[1:]
	f.Addr, f.Map, f.Mode, f.Caller = p.addr, m, p.mode, p.caller
	return f
}

// add stores f under a key that is not in the cache.
func (c *frameCache) add(f *Frame, m *maps.Map, kind frameKind) *slot {
	if c.count++; 8*c.count > 5*len(c.slots) {
		c.grow()
	}
	s := c.probe(f.Addr, m, kind)
	*s = slot{addr: f.Addr, m: m, kind: kind, frame: f, gap: c.gaps.number(f, c.advice)}
	return s
}

func (c *frameCache) grow() {
	old := c.slots
	if len(old) == maxSlots {
		clear(old)
		c.count = 1
		return
	}
	c.resize(2 * len(old))
	for _, s := range old {
		if s.frame != nil {
			*c.probe(s.addr, s.m, s.kind) = s
		}
	}
}

// addNative names an address in a file or in the kernel.
func (c *frameCache) addNative(task *replay.Task, p pc, span maps.Span) *slot {
	f := c.newFrame(p, span.Map)
	switch {
	case p.mode != perfdata.ModeUser && p.mode != perfdata.ModeKernel:
		f.Reason = Guest
	case span.Map == nil:
		f.Reason = Unmapped
	default:
		c.host.resolve(task.Thread.PID, f, span)
		if p.caller && (f.Reason == NoSymbol || f.Reason == Stripped) && p.addr <= span.Last {
			// The kernel makes a signal handler return to the first byte of
			// a function, which no call precedes.
			entry := Frame{Addr: p.addr, Map: span.Map, Mode: p.mode}
			if c.host.resolve(task.Thread.PID, &entry, span); entry.Symbol != nil && entry.Offset == 0 {
				*f = entry
			}
		}
	}
	s := c.add(f, span.Map, kindOf(p, 0))
	s.interrupts = p.mode == perfdata.ModeKernel && f.Symbol != nil && isInterruptEntry(f.Symbol.Name)
	return s
}

// isInterruptEntry reports whether a kernel function is where the processor
// enters on an interrupt or an exception, on x86 or arm64.
func isInterruptEntry(name string) bool {
	for _, prefix := range [...]string{"asm_sysvec_", "asm_exc_", "asm_common_interrupt", "el1h_64_"} {
		if strings.HasPrefix(name, prefix) {
			return !strings.HasSuffix(name, "_handler")
		}
	}
	return false
}

// advice explains a reason, and says what to do about it.
func (c *frameCache) advice(dso *maps.DSO, reason Reason) string {
	if text := jitAdvice[reason]; text != "" {
		return text
	}
	return c.host.advice(dso, reason)
}

package symbolize

import (
	"fmt"
	"strings"

	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/jit"
	missing "github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/replay"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

var jitAdvice = map[Reason]string{
	NoJITFile:   "JIT code with no jitdump or perf map; if the file was moved, give --jit-dir; to get one, run with " + jit.Flags,
	NoJITSymbol: "the jitdump and the perf map list no function there, as with a runtime's unnamed stubs or a file that it did not flush; let the program exit normally, or have it write both files",
	JITClock:    jit.ClockAdvice,
}

// lookupJIT names a user address that may be JIT code: one in an overlay, in
// anonymous or unmapped memory, or in a file that has no name for it.
func (c *frameCache) lookupJIT(task *replay.Task, time uint64, p pc, span maps.Span, outermost bool) *slot {
	if outermost && p.caller {
		// A runtime gives each of its stacks a first return address that no
		// call put there: the start of the code that ends the stack.
		entry := pc{addr: p.addr, mode: p.mode}
		if m := c.span(task, p.mode, p.addr).Map; m != nil && (m.DSO.Kind == maps.Anon || m.DSO.Kind == maps.JIT && m.Start == p.addr) {
			if s := c.probe(p.addr, m, kindOf(entry, 0)); s.frame != nil {
				return s
			}
			if fn, _ := task.JIT.Resolve(p.addr, time, m, 0); fn != nil && fn.Map.Start == p.addr {
				return c.jitSlot(entry, fn)
			}
		}
	}
	m, addr := span.Map, p.target()
	var fn *jit.Func
	var why missing.Reason
	switch {
	case m == nil || m.DSO.Kind == maps.Anon:
		fn, why = task.JIT.Resolve(addr, time, m, 0)
	case m.DSO.Kind == maps.JIT:
		if s := c.probe(p.addr, m, kindOf(p, 0)); s.frame != nil {
			return s
		}
		if fn, why = task.JIT.Resolve(addr, time, m, 0); fn != nil {
			return c.add(c.jitFrame(p, fn), m, kindOf(p, 0))
		}
	default:
		// A jitdump wins over the file, as its overlays would. A perf map
		// only fills in what the file cannot name.
		if fn, _ = task.JIT.Resolve(addr, time, m, 0); fn != nil {
			break
		}
		s := c.probe(p.addr, m, kindOf(p, 0))
		if s.frame == nil {
			s = c.addNative(task, p, span)
		}
		if s.gap == 0 {
			return s
		}
		if fn, _ = task.JIT.Resolve(addr, time, m, jit.Unnamed); fn == nil {
			return s
		}
	}
	if fn != nil {
		return c.jitSlot(p, fn)
	}
	if s := c.probe(p.addr, m, kindOf(p, why)); s.frame != nil {
		return s
	}
	f := c.newFrame(p, m)
	if f.Reason = Reason(why); !mayHoldCode(m) && why != missing.JITClock {
		f.Reason = Unmapped
	}
	c.warnJIT(task, time, f)
	return c.add(f, m, kindOf(p, why))
}

// mayHoldCode reports whether an address in m that nothing names is likely to
// be JIT code. One in an executable stack is a stray word of a call chain.
func mayHoldCode(m *maps.Map) bool { return m != nil && !strings.HasPrefix(m.DSO.Path, "[stack") }

// jitSlot returns the slot of an address in a function that is no overlay.
func (c *frameCache) jitSlot(p pc, fn *jit.Func) *slot {
	if s := c.probe(p.addr, fn.Map, kindOf(p, 0)); s.frame != nil {
		return s
	}
	return c.add(c.jitFrame(p, fn), fn.Map, kindOf(p, 0))
}

func (c *frameCache) jitFrame(p pc, fn *jit.Func) *Frame {
	f := c.newFrame(p, fn.Map)
	nameJIT(f, fn, c.opts)
	return f
}

// nameJIT names f, which lies in fn.
func nameJIT(f *Frame, fn *jit.Func, o *Options) {
	f.Symbol, f.Offset = &fn.Symbol, f.Addr-fn.Addr
	if o.NoLines {
		return
	}
	if row, ok := fn.Line(f.pc()); ok {
		f.Lines = []objfile.Line{{Func: fn.Name, Mangled: fn.Name, File: row.File, Line: row.Line, Column: row.Column}}
	}
}

// warnJIT explains the first unnamed JIT frame of each cause.
func (c *frameCache) warnJIT(task *replay.Task, time uint64, f *Frame) {
	switch comm := task.Thread.Comm; {
	case f.Reason == JITClock:
		c.warner.add(WarnJIT, "", fmt.Errorf("some frames have no name: %s", jit.ClockAdvice))
	case f.Reason == NoJITFile && !task.JIT.HasFiles(time) && !c.warnedComms[comm]:
		if c.warnedComms == nil {
			c.warnedComms = make(map[string]bool)
		}
		c.warnedComms[comm] = true
		pid := task.Thread.PID
		c.warner.add(WarnJIT, "", fmt.Errorf("%s (process %d) ran code in %s, but it mapped no jit-%d.dump and there is no /tmp/perf-%d.map; to get one, run with %s",
			comm, pid, f.Map.DSO.Path, pid, pid, jit.Flags))
	}
}

// warnOf is add as a [missing.Warn].
func (w *warner) warnOf(kind missing.Kind, path string, err error) {
	w.add(WarningKind(kind), path, err)
}

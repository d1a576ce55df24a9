package symbolize

import (
	"context"
	"debug/elf"
	"strings"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/callers"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/replay"
	"github.com/perfsym/perfsym/symbolize/internal/store"
	"github.com/perfsym/perfsym/symbolize/internal/unwind"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// A call chain is a walk of frame pointers, which takes any word that it meets for
// a return address. This file holds such an entry against the code.

// A returnSite is what is known of the place that a chain entry points to.
type returnSite struct {
	before store.Name    // of the byte before it
	entry  store.Name    // of the function that starts there, if one does
	file   *store.Binary // nil if none is known to hold its code
	vaddr  uint64        // in file
	call   unwind.Call
}

// nameCaller names the return address p, which lies in span, or says that it is none.
// If it turns out to be the start of a function, the result is not marked as a caller.
func (t *frameTable) nameCaller(ctx context.Context, at moment, p callers.PC, span maps.Span, w callers.Witness) (callers.PC, store.Name) {
	notCaller := store.Unnamed(miss.NotCaller)
	if span.Map.Data {
		return p, notCaller
	}
	s := t.native.returnSite(ctx, at.Thread.PID, p.Addr, span)
	switch {
	case s.call == unwind.IsCall:
		return p, s.before
	case s.file != nil && (s.file.IsVariable(s.vaddr) || s.entry.Symbol == nil && s.file.IsVariable(s.vaddr-1)):
		return p, notCaller
	case s.entry.Symbol == nil:
		if s.call == unwind.MaybeCall || w == callers.Known || t.madeUp(ctx, &s, s.before) {
			return p, s.before
		}
	case s.call == unwind.MaybeCall && s.before.Symbol != nil && (w == callers.NoReturn || w == callers.Known || isPadding(s.entry.Symbol.Name)):
		return p, s.before
	case w == callers.Thunk || w == callers.Known || t.madeUp(ctx, &s, s.entry):
		p.Caller = false
		return p, s.entry
	}
	return p, notCaller
}

// isPadding reports whether a symbol of the kernel stands for the bytes before a
// function, to which no pointer leads.
func isPadding(name string) bool {
	return strings.HasPrefix(name, "__pfx_") || strings.HasPrefix(name, "__cfi_")
}

// madeUp reports whether s, which has the given name, is a place that is returned
// to without a call.
func (t *frameTable) madeUp(ctx context.Context, s *returnSite, name store.Name) bool {
	if name.Symbol != nil && t.isTrampoline(name.Symbol) {
		return true
	}
	return s.file != nil && t.native.files.WithDebug(ctx, s.file) != nil && t.finder.MadeUp(s.file.File, s.vaddr)
}

// isTrampoline is [callers.IsTrampoline], asked once for each symbol.
func (t *frameTable) isTrampoline(sym *objfile.Symbol) bool {
	is, ok := t.trampolines.Get(sym)
	if !ok {
		is = callers.IsTrampoline(sym.Mangled)
		t.trampolines.Put(sym, is)
	}
	return is
}

// returnSite examines a return address of the process pid or of the kernel.
func (n native) returnSite(ctx context.Context, pid int, addr uint64, span maps.Span) (s returnSite) {
	user := inProcess(span.Map.DSO)
	if user {
		s.file, s.vaddr = n.linkAddr(ctx, pid, addr-1, span)
		s.vaddr++
	}
	var thumb uint64 // the bit that marks a return to Thumb code
	if s.file != nil && s.file.Machine() == elf.EM_ARM || s.file == nil && strings.HasPrefix(n.files.Facts.Info().Arch, "arm") {
		thumb = addr & 1
	}
	s.before = n.name(ctx, pid, addr-thumb-1, span)
	// A runtime's generated code pushes return addresses of its own.
	if s.file != nil && !replay.IsInjected(span.Map.DSO.Path) {
		s.call = unwind.CallBefore(s.file.File, s.vaddr)
	}
	if sym := s.before.Symbol; s.call != unwind.IsCall && addr <= span.Last && (sym == nil || s.before.Offset+1 == sym.Size) {
		if entry := n.name(ctx, pid, addr-thumb, span); entry.Symbol != nil && entry.Offset == 0 {
			s.entry = entry
			s.entry.Offset = thumb
		}
	}
	// The kernel patches calls into its code, but not at the end of a function.
	if sym := s.entry.Symbol; !user && sym != nil {
		if b := n.binary(ctx, pid, span.Map); b != nil && b.Name(sym.Addr).Symbol == sym {
			s.call = unwind.CallBefore(b.File, sym.Addr+thumb)
		}
	}
	s.before.Offset += thumb
	s.vaddr -= thumb
	return s
}

// witnessed returns the frame of an entry p, whose frame v is doubted, in the light of
// its callee.
func (t *frameTable) witnessed(ctx context.Context, at moment, p callers.PC, span maps.Span, v frameValue, callee batch.FrameID) frameValue {
	var w callers.Witness
	switch id := t.Table().Symbol(callee); {
	case p.Unwound:
		w = callers.Known
	case id != 0:
		w = t.traits[id].witness
	}
	if w == callers.NoWitness {
		return v
	}
	return t.nativeFrame(ctx, at, p, span, w)
}

// Link implements [callers.Code].
func (t *frameTable) Link(ctx context.Context, task *replay.Task, time uint64, p callers.PC) unwind.Link {
	span := t.span(ctx, moment{Task: task, time: time}, p.Mode, p.Addr)
	if p.Mode != perfdata.ModeUser || span.Map == nil || !inProcess(span.Map.DSO) {
		return unwind.UnknownLink
	}
	b, vaddr := t.native.linkAddr(ctx, task.Thread.PID, p.Addr, span)
	if b == nil {
		return unwind.UnknownLink
	}
	return b.Bounds().Link(vaddr)
}

// SameFunc implements [callers.Code].
func (t *frameTable) SameFunc(ctx context.Context, task *replay.Task, time uint64, a, b callers.PC) bool {
	t.lookup(ctx, &t.pair, moment{Task: task, time: time}, []callers.PC{a, b})
	first, second := t.Table().Frame(t.pair.frames[0]), t.Table().Frame(t.pair.frames[1])
	return first.Symbol != nil && first.Symbol == second.Symbol && first.Map == second.Map
}

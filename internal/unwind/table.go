package unwind

import "sync"

// A Table describes the frames of one ELF file or JIT function. Any field may
// be zero. Addresses are those at link time. A Table must not be changed or
// copied after its first use; it may then serve many goroutines, which call its
// functions concurrently.
type Table struct {
	EHFrame    Section
	EHFrameHdr Section       // saves indexing EHFrame
	DebugFrame func() []byte // called once, if EHFrame ever lacks an address
	PLT        []Section     // the sections of stubs: .plt, .plt.sec, .plt.got, .iplt
	Entry      uint64        // the program's entry point

	// Code fills buf with the machine code at vaddr, if it can.
	Code func(buf []byte, vaddr uint64) bool
	// Go describes vaddr, if it is in a Go function.
	Go func(vaddr uint64) (GoFrame, bool)

	ehOnce, debugOnce sync.Once
	eh, debug         frameSection
}

// A Section is the address and contents of an ELF section.
type Section struct {
	Addr uint64
	Data []byte
}

// JITFrames returns the .eh_frame section in the data of a jitdump's unwinding
// record, for size bytes of code at addr. The header takes hdrSize bytes of it.
func JITFrames(addr, size uint64, data []byte, hdrSize uint64) Section {
	if hdrSize >= uint64(len(data)) {
		return Section{}
	}
	addr += (size + 7) &^ 7
	// The specification puts the header first, but runtimes put it last. It
	// starts with version 1, and an entry's length is never odd.
	if data[0] == 1 {
		return Section{addr + hdrSize, data[hdrSize:]}
	}
	return Section{addr, data[:uint64(len(data))-hdrSize]}
}

// maxEntrySize bounds the code at a program's entry point, which is often
// written in assembly with no table.
const maxEntrySize = 64

// rule works out the rule for p.
func (p place) rule(a *Arch) *rule {
	r := p.tableRule(a)
	if r != nil && r.kind == signalFrame {
		return r
	}
	// A trampoline follows no call, so r may belong to the function before it.
	if p.isSigreturn(a) {
		return sigreturnRule(a)
	}
	if r == nil {
		r = p.codeRule(a)
	} else if a == ARM64 {
		r = p.mendResolver(r)
	}
	// The return address of a thread's first function is often made up.
	r.noCall = p.returned && r.kind != outermost && !p.mayEndCall(a)
	return r
}

// tableRule returns the rule that a table gives for p, or nil.
func (p place) tableRule(a *Arch) *rule {
	t := p.table
	if t.Go != nil {
		if f, ok := t.Go(p.vaddr); ok {
			return f.rule(a)
		}
	}
	t.ehOnce.Do(func() {
		t.eh = frameSection{Section: t.EHFrame, eh: true}
		if !t.eh.useHeader(t.EHFrameHdr) {
			t.eh.scan()
		}
	})
	if r := t.eh.rule(a, p.vaddr); r != nil || t.DebugFrame == nil {
		return r
	}
	t.debugOnce.Do(func() {
		t.debug.Data = t.DebugFrame()
		t.debug.scan()
	})
	return t.debug.rule(a, p.vaddr)
}

// codeRule returns the rule for an instruction that no table covers.
func (p place) codeRule(a *Arch) *rule {
	t := p.table
	if t.Entry != 0 && p.vaddr-t.Entry < maxEntrySize {
		return &rule{kind: outermost}
	}
	if !p.returned {
		for _, s := range t.PLT {
			if off := p.vaddr - s.Addr; off < uint64(len(s.Data)) {
				return entryRule(a, pltPushed(a, s.Data, int(off)))
			}
		}
		if size, ok := p.outsideFrame(a); ok {
			return entryRule(a, size)
		}
	}
	return &rule{kind: framePointer}
}

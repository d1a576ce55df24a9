package unwind

import (
	"debug/elf"
	"encoding/binary"
	"sync"

	"github.com/perfsym/perfsym/internal/elf/object"
	"github.com/perfsym/perfsym/internal/elf/pclntab"
)

// A Table describes the frames of one ELF file or JIT function. It is safe for
// many goroutines.
type Table struct {
	ehFrame    section
	ehFrameHdr section       // saves indexing ehFrame
	debugFrame func() []byte // called once, if ehFrame ever lacks an address
	plt        []section
	entry      uint64 // the program's entry point
	// generated code may push return addresses that no call precedes.
	generated bool

	// code fills buf with the machine code at vaddr, if it can.
	code    func(buf []byte, vaddr uint64) bool
	goFrame func(vaddr uint64) (pclntab.Frame, bool)

	ehOnce, debugOnce sync.Once
	eh, debug         frameSection
}

type section struct {
	addr uint64
	data []byte
}

// FileTable returns the table of f, which counts link-time addresses, or nil if
// f is for another architecture. A section that cannot be read is left out.
func FileTable(a *Arch, f *object.File) *Table {
	if f.Machine() != a.machine || f.Class() != elf.ELFCLASS64 || f.ByteOrder() != binary.LittleEndian {
		return nil
	}
	read := func(name string) section {
		s, _ := f.Section(name)
		return section{s.Addr, s.Data}
	}
	return &Table{
		ehFrame:    read(".eh_frame"),
		ehFrameHdr: read(".eh_frame_hdr"),
		debugFrame: func() []byte { return read(".debug_frame").data },
		plt:        []section{read(".plt"), read(".plt.sec"), read(".plt.got"), read(".iplt")},
		entry:      f.Entry(),
		code:       f.ReadCode,
		goFrame:    f.GoFrame,
	}
}

// JITTable returns the table of a function from a jitdump, which counts
// run-time addresses. Its .eh_frame section may be empty.
func JITTable(addr uint64, code, ehFrame []byte) *Table {
	if len(ehFrame) > 0 {
		// The code is not needed, and CPython does not dump the real one.
		frames := frameSection{section: section{addr + uint64(len(code)+7)&^7, ehFrame}, eh: true}
		// Some runtimes assume another place for the section.
		frames.scan()
		if len(frames.index) > 0 && frames.index[0].vaddr-addr >= uint64(len(code)) {
			frames.addr += addr - frames.index[0].vaddr
		}
		return &Table{ehFrame: frames.section}
	}
	return &Table{generated: true, code: func(buf []byte, at uint64) bool {
		return at-addr < uint64(len(code)) && copy(buf, code[at-addr:]) == len(buf)
	}}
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
	// Reading the code for each leaf that has an entry would be slow.
	if (p.returned || r == nil || r.exprs == nil) && p.isSigreturn(a) {
		return sigreturnRule(a)
	}
	switch {
	case p.returned && p.isPlanted(a):
		return &rule{kind: outermost, uncalled: true}
	case r == nil:
		return p.codeRule(a)
	case a == ARM64:
		return p.mendResolver(r)
	}
	return r
}

// isPlanted reports whether the return address after p is the start of the code that
// ends a stack. Whoever made the stack put it there, so p itself is in other code.
func (p place) isPlanted(a *Arch) bool {
	if p.isFiberStart(a) {
		return true
	}
	if p.table.generated || p.mayEndCall(a) {
		return false
	}
	own, before := place{p.table, p.vaddr + 1, false}.tableRule(a), p.tableRule(a)
	return own != nil && own.kind == outermost && (before == nil || before.kind != outermost)
}

// MadeUp reports whether the tables or the code show that a return address may
// follow no call: it is in a signal trampoline, or in the first frame of a stack.
func (t *Table) MadeUp(a *Arch, vaddr uint64) bool {
	kind := place{t, vaddr - 1, true}.rule(a).kind
	return kind == signalFrame || kind == outermost
}

// tableRule returns the rule that a table gives for p, or nil.
func (p place) tableRule(a *Arch) *rule {
	t := p.table
	if t.goFrame != nil {
		if f, ok := t.goFrame(p.vaddr); ok {
			return goRule(a, f)
		}
	}
	t.ehOnce.Do(func() {
		t.eh = frameSection{section: t.ehFrame, eh: true}
		t.eh.load(t.ehFrameHdr)
	})
	if r := t.eh.rule(a, p.vaddr); r != nil || t.debugFrame == nil {
		return r
	}
	t.debugOnce.Do(func() {
		t.debug.data = t.debugFrame()
		t.debug.scan()
	})
	return t.debug.rule(a, p.vaddr)
}

// codeRule returns the rule for an instruction that no table covers.
func (p place) codeRule(a *Arch) *rule {
	t := p.table
	if t.entry != 0 && p.vaddr-t.entry < maxEntrySize {
		return &rule{kind: outermost}
	}
	if !p.returned {
		for _, s := range t.plt {
			if off := p.vaddr - s.addr; off < uint64(len(s.data)) {
				return entryRule(a, pltPushed(a, s.data, int(off)))
			}
		}
		if size, ok := p.outsideFrame(a); ok {
			return entryRule(a, size)
		}
	}
	return &rule{kind: framePointer}
}

// Package unwind recovers a call stack from a thread's registers and a copy of
// the top of its stack. It handles little-endian x86-64 and arm64, on any host.
//
// For each frame it takes the first of these that describes the address: Go's
// function table, DWARF call frame information, the known shapes of signal
// trampolines and PLT stubs, and the frame pointer. A caller is reported only
// if its address is in executable memory; one found by frame pointer must also
// follow a call instruction, where the code can be read.
package unwind

import "encoding/binary"

// An Unwinder walks stacks and remembers the rule for each address it has met.
// It serves one goroutine, but Unwinders may share Tables.
type Unwinder struct {
	arch  *Arch
	rules map[place]*rule
	// recent is in front of rules, whose hashing would take a third of the time.
	recent [1 << recentBits]*rule
}

const recentBits = 13

// New returns an Unwinder for stacks of the given architecture.
func New(arch *Arch) *Unwinder {
	return &Unwinder{arch: arch, rules: make(map[place]*rule)}
}

// A Space is the address space of a process.
type Space interface {
	// Find reports whether addr is in executable memory. If so, it returns
	// the code's Table, or nil if it has none, and addr as the Table counts it.
	Find(addr uint64) (t *Table, vaddr uint64, ok bool)
}

// A Frame is one entry of a call stack.
type Frame struct {
	PC uint64
	// Return says that PC is a return address, so that the call is at PC-1.
	// Otherwise it is the very instruction: that of the leaf, one that a
	// signal interrupted, or the start of a signal trampoline or of a fiber.
	Return bool
}

// An End says why a walk stopped.
type End uint8

// Every End but Complete means that callers are missing.
const (
	Complete   End = iota // the outermost frame was reached
	ShortDump             // the stack goes on past the end of the copy
	OtherStack            // the callers are on another stack, which was not copied
	NoTable               // neither a table nor a frame pointer leads on
	BadTable              // a table is damaged, loops, or leads to no code
)

func (e End) String() string {
	return [...]string{"complete", "dump too small", "another stack", "no table", "bad table"}[e]
}

const (
	// maxFrames is more than perf's largest dump, 64 KiB, can hold.
	maxFrames = 8200
	// maxRules bounds an Unwinder's cache to about 20 MB.
	maxRules = 1 << 17
	// maxFrameSize is the furthest that an address can lie past the dump and
	// still be taken for a part of the same stack.
	maxFrameSize = 1 << 20
)

// Unwind appends to dst the frames of a thread, leaf first. The stack is a copy
// of memory from the stack pointer up. Unwind allocates only to grow dst and
// when it meets an address for the first time.
func (u *Unwinder) Unwind(dst []Frame, space Space, regs *Regs, stack []byte) ([]Frame, End) {
	a := u.arch
	pc, ok := regs.get(a.pc)
	if !ok {
		return dst, NoTable
	}
	frame := Frame{PC: pc}
	sp, ok := regs.get(a.sp)
	r := u.rule(space, frame)
	if !ok || r == nil {
		return append(dst, frame), NoTable
	}
	w := walk{arch: a, regs: *regs, dump: dump{sp, stack}, floor: sp}
	for range maxFrames {
		dst = append(dst, Frame{frame.PC, frame.Return && r.kind != signalFrame && !r.uncalled})
		if end, ok := w.step(r); !ok {
			return dst, end
		}
		frame = Frame{w.regs.val[a.pc], r.kind != signalFrame && r.kind != injectedCall}
		if frame.PC == 0 {
			if w.guessed {
				return dst, NoTable
			}
			return dst, Complete
		}
		frame, r = u.caller(space, frame, r.signed || w.guessed)
		switch {
		case w.guessed && (r == nil || !r.mayFollowCall(a)):
			return dst, NoTable
		case r == nil:
			return dst, BadTable
		}
		w.regs.set(a.pc, frame.PC)
	}
	return dst, BadTable
}

// LeafCaller returns the return address of the arm64 function at pc if it is
// still in the link register. Such a function has no frame record, so
// a chain of frame pointers leaves out its caller.
func (u *Unwinder) LeafCaller(space Space, pc uint64, regs *Regs) (uint64, bool) {
	lr, ok := regs.get(u.arch.lr)
	r := u.rule(space, Frame{PC: pc})
	if !ok || r == nil || r.kind != plainFrame || r.ra != u.arch.lr || r.find(r.ra) != nil {
		return 0, false
	}
	frame, r := u.caller(space, Frame{lr, true}, r.signed)
	return frame.PC, r != nil && r.mayFollowCall(u.arch)
}

// caller returns the rule for f, first removing a pointer authentication code
// from its address if it may have one.
func (u *Unwinder) caller(space Space, f Frame, signed bool) (Frame, *rule) {
	r := u.rule(space, f)
	if r != nil || !signed {
		return f, r
	}
	// The code fills the bits above the kernel's address size, which a
	// recording does not state.
	for _, bits := range u.arch.addrBits {
		f.PC &= 1<<bits - 1
		if r = u.rule(space, f); r != nil {
			break
		}
	}
	return f, r
}

// A place is an instruction in a table.
type place struct {
	table    *Table
	vaddr    uint64
	returned bool // vaddr is the last byte of a call
}

// rule returns the rule for f, or nil if f is not in executable memory.
func (u *Unwinder) rule(space Space, f Frame) *rule {
	addr := f.PC
	if f.Return {
		addr-- // a call that never returns may be its function's last instruction
	}
	t, vaddr, ok := space.Find(addr)
	if !ok {
		return nil
	}
	if t == nil {
		return &unknownCode
	}
	p := place{t, vaddr, f.Return}
	slot := &u.recent[vaddr*0x9e3779b97f4a7c15>>(64-recentBits)]
	r := *slot
	if r != nil && r.place == p {
		return r
	}
	if r = u.rules[p]; r == nil {
		if len(u.rules) >= maxRules {
			clear(u.rules)
		}
		r = p.rule(u.arch)
		r.place, u.rules[p] = p, r
	}
	*slot = r
	return r
}

// unknownCode is the rule for code about which nothing is known.
var unknownCode = rule{kind: framePointer}

// A dump is a copy of the stack from base up.
type dump struct {
	base uint64
	data []byte
}

// word is a load of 8 bytes that the compiler can inline.
func (d *dump) word(addr uint64) (uint64, bool) {
	if off := addr - d.base; off < uint64(len(d.data)) && len(d.data[off:]) >= 8 {
		return binary.LittleEndian.Uint64(d.data[off:]), true
	}
	return 0, false
}

// load reads a value of up to 8 bytes.
func (d *dump) load(addr uint64, size int) (uint64, bool) {
	off := addr - d.base
	if n := uint64(len(d.data)); off > n || n-off < uint64(size) {
		return 0, false
	}
	var b [8]byte
	copy(b[:size], d.data[off:])
	return binary.LittleEndian.Uint64(b[:]), true
}

// justPast reports whether addr, which could not be read, would be in a longer
// copy of the same stack.
func (d *dump) justPast(addr uint64) bool {
	return addr >= d.base && addr-d.base < uint64(len(d.data))+maxFrameSize
}

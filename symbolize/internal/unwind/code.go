package unwind

import (
	"bytes"
	"encoding/binary"
)

// This file recognizes the few pieces of machine code that tables leave out.

// has reports whether the code at p, plus delta, is want.
func (p place) has(delta int, want string) bool {
	var buf [16]byte
	b := buf[:len(want)]
	return p.table.code != nil && p.table.code(b, p.vaddr+uint64(delta)) && string(b) == want
}

// isSigreturn reports whether p is in the trampoline to which a signal handler
// returns. Those of musl, Go and the arm64 vDSO have no table.
func (p place) isSigreturn(a *Arch) bool {
	code, second := "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", 7 // mov $15, %rax; syscall
	if a == ARM64 {
		code, second = "\x68\x11\x80\xd2\x01\x00\x00\xd4", 4 // mov x8, #139; svc #0
	}
	if p.returned {
		return p.has(1, code)
	}
	// While the kernel carries out the call, the thread is just past the code.
	return p.has(0, code) || p.has(-second, code) || p.has(-len(code), code)
}

// sigreturnRule restores the registers from the kernel's struct rt_sigframe,
// which is at the stack pointer.
func sigreturnRule(a *Arch) *rule {
	off, order := int64(40), []reg{8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16}
	if a == ARM64 {
		off, order = 312, a.perf
	}
	r := &rule{kind: signalFrame, ra: a.pc, cfa: regRule{reg: a.sp}}
	for i, reg := range order {
		r.saved = append(r.saved, regRule{reg: reg, how: atOffset, n: off + 8*int64(i)})
	}
	return r
}

// mendResolver corrects r if it is for _dl_runtime_resolve on arm64. In glibc
// 2.36 that function's table leaves out the 16 bytes that the PLT has pushed,
// and so has the return address above the frame.
func (p place) mendResolver(r *rule) *rule {
	if r.kind != plainFrame || r.cfa.reg != ARM64.sp {
		return r
	}
	switch ra := r.find(r.ra); {
	case ra == nil && r.cfa.n == 0 && p.has(4, "\xe8\x27\xb3\xa9"): // stp x8, x9, [sp, #-208]!
		r.cfa.n = 16
	case ra == nil || ra.how != atOffset || ra.n != 8:
	case p.has(-4, "\xf1\x7b\xc1\xa8"): // ldp x17, x30, [sp], #16
		return entryRule(ARM64, 0)
	default:
		r.cfa.n += 16
		r.saved = []regRule{{reg: r.ra, how: atOffset, n: -8}} // it saves only arguments
	}
	return r
}

// outsideFrame reports whether p is where a function has not yet set its frame
// pointer or is about to return, and how much it has pushed.
func (p place) outsideFrame(a *Arch) (pushed int64, ok bool) {
	if a == ARM64 {
		return 0, p.has(0, "\xc0\x03\x5f\xd6") // ret
	}
	// push %rbp; mov %rsp, %rbp, in both its encodings.
	for _, prologue := range []string{"\x55\x48\x89\xe5", "\x55\x48\x8b\xec"} {
		if p.has(0, prologue) {
			return 0, true
		}
		if p.has(-1, prologue) {
			return 8, true
		}
	}
	// glibc ends the table of clone before its system call: syscall; test %rax, %rax; jl
	return 0, p.has(0, "\xc3") || p.has(-2, "\x0f\x05\x48\x85\xc0\x7c")
}

// mayEndCall reports whether p can be the last byte of a call instruction.
// It can if the code is unknown.
func (p place) mayEndCall(a *Arch) bool {
	var b callBytes
	if p.table.code == nil || !p.table.code(b[:], p.vaddr+1-uint64(len(b))) {
		return true
	}
	if a == ARM64 {
		return isARM64Call(binary.LittleEndian.Uint32(b[4:]))
	}
	return b[3] == x86Call || b.endsIndirectCall()
}

// isFiberStart reports whether p is just before glibc's __start_context, to which the
// function of a makecontext fiber returns. On x86-64 its table does not mark it as
// the outermost frame.
func (p place) isFiberStart(a *Arch) bool {
	// mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi
	const endbr64, code = "\xf3\x0f\x1e\xfa", "\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff"
	return a == AMD64 && (p.has(1, code) || p.has(1, endbr64+code))
}

// pltPushed returns how many bytes are on the stack, above any return address,
// at offset off of a section of PLT stubs. Only GNU ld writes tables for these,
// and only on x86-64.
func pltPushed(a *Arch, plt []byte, off int) int64 {
	if a == ARM64 {
		// The 32-byte header saves two registers: stp x16, x30, [sp, #-16]!
		if off < 32 && bytes.Contains(plt[:off], []byte("\xf0\x7b\xbf\xa9")) {
			return 16
		}
		return 0
	}
	var pushed int64
	code := plt[off&^15 : off]
	if off < 16 && bytes.HasPrefix(plt, []byte("\xff\x35")) {
		pushed = 8 // the stub that jumped to this header pushed its index
	}
	for len(code) >= 2 {
		var size int
		switch op := string(code[:2]); {
		case op == "\xf3\x0f": // endbr64
			size = 4
		case op == "\xff\x25", op == "\x41\xbb": // jmp *slot(%rip); mov $index, %r11d
			size = 6
		case op == "\xff\x35": // push slot(%rip)
			size, pushed = 6, pushed+8
		case op == "\x41\x53": // push %r11
			size, pushed = 2, pushed+8
		case op[0] == 0x68: // push $index
			size, pushed = 5, pushed+8
		default:
			return pushed
		}
		code = code[min(size, len(code)):]
	}
	return pushed
}

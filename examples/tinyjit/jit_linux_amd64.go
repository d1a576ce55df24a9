package main

import (
	"fmt"
	"os"
	"syscall"
	"unsafe"

	"github.com/perfsym/perfsym/jitdump"
)

// A statement is the machine code for one line of source.
type statement []byte

// fold returns a function that combines the numbers from n down to 1 by op. As
// Go's register convention has it, n arrives in RAX and the result leaves there.
func fold(op statement) []statement {
	return []statement{
		{0x48, 0x89, 0xc1, 0x31, 0xc0}, // mov rcx, rax; xor eax, eax
		op,
		{0x48, 0xff, 0xc9, 0x75, byte(-len(op) - 5)}, // dec rcx; jnz op
		{0xc3}, // ret
	}
}

func run() error {
	f, err := os.Create(fmt.Sprintf("jit-%d.dump", os.Getpid()))
	if err != nil {
		return err
	}
	defer f.Close()
	dump, err := jitdump.NewWriter(f, jitdump.Header{Time: jitdump.Now()})
	if err != nil {
		return err
	}
	marker, err := jitdump.Mark(f)
	if err != nil {
		return err
	}
	defer marker.Close()

	for i, src := range []struct {
		name string
		op   statement
	}{
		{"sum", statement{0x48, 0x01, 0xc8}}, // add rax, rcx
		{"xor", statement{0x48, 0x31, 0xc8}}, // xor rax, rcx
	} {
		fn, err := compile(dump, uint64(i), src.name, fold(src.op))
		if err != nil {
			return err
		}
		const n = 200_000_000
		fmt.Printf("%s(%d) = %d\n", src.name, n, fn(n))
	}
	return dump.Write(&jitdump.Close{RecordHeader: jitdump.RecordHeader{Time: jitdump.Now()}})
}

// compile puts body in executable memory and announces it in dump.
func compile(dump *jitdump.Writer, index uint64, name string, body []statement) (func(uint64) uint64, error) {
	mem, err := syscall.Mmap(-1, 0, os.Getpagesize(), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		return nil, fmt.Errorf("allocating memory for code: %w", err)
	}
	addr := uint64(uintptr(unsafe.Pointer(&mem[0])))
	code := mem[:0]
	var lines []jitdump.Line
	for i, s := range body {
		lines = append(lines, jitdump.Line{Addr: addr + uint64(len(code)), File: name + ".tiny", Line: i + 1})
		code = append(code, s...)
	}
	if err := syscall.Mprotect(mem, syscall.PROT_READ|syscall.PROT_EXEC); err != nil {
		return nil, fmt.Errorf("making code executable: %w", err)
	}

	// Announce the function before it runs. Its lines go first.
	now := jitdump.RecordHeader{Time: jitdump.Now()}
	err = dump.Write(
		&jitdump.Lines{RecordHeader: now, Addr: addr, Entries: lines},
		&jitdump.Load{RecordHeader: now, Addr: addr, Index: index, Name: name, Code: code},
	)

	// A Go func value is a pointer to a word that holds the code's address.
	entry := &addr
	return *(*func(uint64) uint64)(unsafe.Pointer(&entry)), err
}

// Package jitdump reads and writes jitdump files, in which a just-in-time
// compiler tells a profiler about the code it generates.
//
// A file, named jit-PID.dump, is a [Header] followed by records. A [Load]
// announces a function. The [Lines] and [Unwind] records that describe it come
// just before it. Nothing announces that a function is gone: a later Load at
// the same address replaces it.
//
// The [Reader] takes files as runtimes really leave them: in either byte order,
// cut short, still growing, or torn in the middle by a forked child that
// flushed its copy of a write buffer. It reports values as they were written.
// In particular V8 and LLVM add 0x40 to the addresses in line tables, and
// nothing in the file says so.
//
// # Limits
//
// A header may be up to 64 KiB long and a record up to 256 MiB; a longer record
// counts as damage. A Reader holds one record at a time, and its buffer grows
// only as bytes arrive, never on the word of a size field. The format has no
// checksums, so bytes changed inside a record go unnoticed, and on rare
// occasions part of the damage passes for a record, most often an [Unknown].
package jitdump

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
)

// A Header is the start of a jitdump file.
type Header struct {
	PID       int              // as the process sees it, inside its PID namespace
	Machine   elf.Machine      // the instruction set of the code
	ByteOrder binary.ByteOrder // binary.LittleEndian or binary.BigEndian
	Time      uint64           // of creation; runtimes agree on neither clock nor unit
	Ticks     bool             // record times are processor counter ticks, not nanoseconds
}

// A Type is the kind of a record.
type Type uint32

// The record types that the format defines.
const (
	TypeLoad   Type = iota // JIT_CODE_LOAD
	TypeMove               // JIT_CODE_MOVE
	TypeLines              // JIT_CODE_DEBUG_INFO
	TypeClose              // JIT_CODE_CLOSE
	TypeUnwind             // JIT_CODE_UNWINDING_INFO
)

// TypeDamage is the type of a [Damage]. It is not part of the format.
const TypeDamage Type = 1<<32 - 1

// String returns the format's name for t, without the JIT_ prefix.
func (t Type) String() string {
	names := [...]string{"CODE_LOAD", "CODE_MOVE", "CODE_DEBUG_INFO", "CODE_CLOSE", "CODE_UNWINDING_INFO"}
	switch {
	case t <= TypeUnwind:
		return names[t]
	case t == TypeDamage:
		return "DAMAGE"
	}
	return fmt.Sprintf("Type(%d)", uint32(t))
}

// A Record is a [*Load], [*Move], [*Lines], [*Unwind], [*Close], [*Unknown] or
// [*Damage].
type Record interface {
	Header() *RecordHeader
	record()
}

// A RecordHeader holds what all records have in common.
type RecordHeader struct {
	Type   Type
	Time   uint64 // CLOCK_MONOTONIC in nanoseconds, unless [Header.Ticks] is set
	Offset int64  // of the record in the file
	Size   int64  // of the whole record, in bytes
}

// Header returns h.
func (h *RecordHeader) Header() *RecordHeader { return h }

// A Load is a JIT_CODE_LOAD record: a function is ready to run.
type Load struct {
	RecordHeader
	PID, TID int
	Addr     uint64 // of the first instruction
	Index    uint64 // identifies the function within the file
	Name     string
	Code     []byte // the last len(Code) bytes of the record
}

// A Move is a JIT_CODE_MOVE record: a function now lies at another address.
type Move struct {
	RecordHeader
	PID, TID         int
	OldAddr, NewAddr uint64
	CodeSize         uint64
	Index            uint64 // of the function's Load
}

// Lines is a JIT_CODE_DEBUG_INFO record: the line table of the next [Load].
type Lines struct {
	RecordHeader
	Addr    uint64 // of the function
	Entries []Line

	// Err, a [*FormatError], is set and Entries is empty if the table is
	// broken. Node.js 20 writes such tables for functions that are fine.
	Err error
}

// A Line gives the source position of the code from Addr to the next entry.
type Line struct {
	Addr   uint64
	File   string
	Line   int // from 1; 0 if unknown
	Column int // the field that the specification calls the discriminator
}

// An Unwind is a JIT_CODE_UNWINDING_INFO record: the call frame information of
// the next [Load].
type Unwind struct {
	RecordHeader

	// EHFrame is the content of an .eh_frame section. Its relative pointers
	// assume that it lies at the function's address plus the code's size
	// rounded up to 8. It is empty if the function keeps a frame pointer
	// and the runtime has no more to say.
	EHFrame []byte

	EHFrameHdr []byte // the content of an .eh_frame_hdr section
	MappedSize uint64 // how much of both the process holds in memory after the code
}

// A Close is a JIT_CODE_CLOSE record: the runtime is done. Most runtimes write
// none, and more records may follow one.
type Close struct{ RecordHeader }

// An Unknown is a record of a type that this package does not decode.
type Unknown struct {
	RecordHeader
	Data []byte // what follows the record's header
}

// A Damage stands for bytes that hold no sound record, such as part of a record
// or a second file header. Offset and Size locate them; Time is that of the
// record before. A [Lines] or [Unwind] just before it may have lost its [Load].
type Damage struct{ RecordHeader }

func (*Load) record()    {}
func (*Move) record()    {}
func (*Lines) record()   {}
func (*Unwind) record()  {}
func (*Close) record()   {}
func (*Unknown) record() {}
func (*Damage) record()  {}

// A FormatError reports bytes that break the format. If the file merely ends
// too soon, it matches [io.ErrUnexpectedEOF].
type FormatError struct {
	Offset int64
	Err    error
}

// Error returns the place and the cause.
func (e *FormatError) Error() string {
	return fmt.Sprintf("jitdump: offset %#x: %v", e.Offset, e.Err)
}

// Unwrap returns e.Err.
func (e *FormatError) Unwrap() error { return e.Err }

func errorf(off int64, format string, args ...any) error {
	return &FormatError{off, fmt.Errorf(format, args...)}
}

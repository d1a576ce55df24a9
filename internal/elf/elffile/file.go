// Package elffile reads the containers of an ELF file: headers, sections,
// symbol tables and relocations.
//
// It exists beside debug/elf because a profiler opens many files, some of them
// cut or damaged. This package reads only what it is asked for, checks each
// size against the file before it allocates, and keeps whatever is readable.
package elffile

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// Limits on what a file may claim. Larger claims are errors.
const (
	maxSections = 1 << 20 // sections
	maxBytes    = 1 << 32 // bytes of one section held in memory
	maxOffset   = 1 << 62 // in the file, so that adding a size cannot wrap around
)

// A File is an ELF file whose headers have been read. Only [File.Follow]
// changes it, so goroutines may share it.
type File struct {
	Class     elf.Class
	Machine   elf.Machine
	Type      elf.Type
	ByteOrder binary.ByteOrder
	Entry     uint64
	Segments  []elf.ProgHeader
	Sections  []Section

	// Damage says why the section headers could not be read. Sections then
	// holds what the program headers reveal.
	Damage error

	// Shift is what [File.Follow] has added to the addresses of sections and
	// symbols. It must also be added to those inside debug information.
	Shift uint64

	r io.ReaderAt
}

// An Error describes bytes that break the format.
type Error struct {
	Section string // empty if Offset counts from the start of the file
	Offset  int64
	Err     error
}

func (e *Error) Error() string {
	if e.Section == "" {
		return fmt.Sprintf("offset %#x: %v", e.Offset, e.Err)
	}
	return fmt.Sprintf("section %q: offset %#x: %v", e.Section, e.Offset, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// Errorf returns an [Error] for the given place.
func Errorf(section string, off uint64, format string, args ...any) error {
	return &Error{section, int64(off), fmt.Errorf(format, args...)}
}

// New reads the headers of the ELF file in r.
func New(r io.ReaderAt) (*File, error) {
	var b [64]byte
	n, err := r.ReadAt(b[:], 0)
	if n < len(b) && err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("reading the ELF header: %w", err)
	}
	if !bytes.HasPrefix(b[:n], []byte(elf.ELFMAG)) {
		return nil, Errorf("", 0, "not an ELF file")
	}
	f := &File{Class: elf.Class(b[elf.EI_CLASS]), r: r}
	if n < 40+3*f.WordSize() {
		return nil, Errorf("", uint64(n), "ELF header: %w", io.ErrUnexpectedEOF)
	}
	if f.Class != elf.ELFCLASS32 && f.Class != elf.ELFCLASS64 {
		return nil, Errorf("", elf.EI_CLASS, "unknown class %d", f.Class)
	}
	switch elf.Data(b[elf.EI_DATA]) {
	case elf.ELFDATA2LSB:
		f.ByteOrder = binary.LittleEndian
	case elf.ELFDATA2MSB:
		f.ByteOrder = binary.BigEndian
	default:
		return nil, Errorf("", elf.EI_DATA, "unknown byte order %d", b[elf.EI_DATA])
	}

	d := fields{f, b[elf.EI_NIDENT:]}
	f.Type, f.Machine = elf.Type(d.u16()), elf.Machine(d.u16())
	d.u32() // e_version
	f.Entry = d.word()
	phoff, shoff := d.word(), d.word()
	d.u32() // e_flags
	d.u16() // e_ehsize
	phentsize, phnum := d.u16(), d.u16()
	shentsize, shnum, shstrndx := d.u16(), d.u16(), d.u16()

	if err := f.readSegments(phoff, uint64(phentsize), uint64(phnum)); err != nil {
		return nil, err
	}
	if shoff != 0 {
		f.Damage = f.readSections(shoff, uint64(shentsize), uint64(shnum), uint32(shstrndx))
	}
	switch {
	case len(f.Sections) == 0:
		f.inferSections()
	case f.Type == elf.ET_REL:
		f.placeSections()
	case f.DebugOnly():
		f.inferOffsets()
	}
	return f, nil
}

// WordSize returns the size of an address in bytes.
func (f *File) WordSize() int {
	if f.Class == elf.ELFCLASS64 {
		return 8
	}
	return 4
}

// Word decodes the address at the start of b.
func (f *File) Word(b []byte) uint64 {
	if f.Class == elf.ELFCLASS64 {
		return f.ByteOrder.Uint64(b)
	}
	return uint64(f.ByteOrder.Uint32(b))
}

// read returns n bytes at the file offset off, which hold what.
func (f *File) read(what string, off, n uint64) ([]byte, error) {
	if n > maxBytes || n != uint64(int(n)) {
		return nil, Errorf("", off, "%s: size %d is above the limit of 4 GiB", what, n)
	}
	if off >= maxOffset {
		return nil, Errorf("", maxOffset, "%s: %w", what, io.ErrUnexpectedEOF)
	}
	// A ReaderAt has no size, so try the last byte before a large allocation.
	if n > 1<<16 {
		if err := f.readInto(make([]byte, 1), what, off+n-1); err != nil {
			return nil, err
		}
	}
	b := make([]byte, n)
	if err := f.readInto(b, what, off); err != nil {
		return nil, err
	}
	return b, nil
}

func (f *File) readInto(b []byte, what string, off uint64) error {
	n, err := f.r.ReadAt(b, int64(off))
	switch {
	case n == len(b):
		return nil
	case errors.Is(err, io.EOF):
		return Errorf("", off+uint64(n), "%s: %w", what, io.ErrUnexpectedEOF)
	}
	return fmt.Errorf("reading %s: %w", what, err)
}

// fields decodes a structure whose size has been checked.
type fields struct {
	f *File
	b []byte
}

func (d *fields) next(n int) []byte {
	b := d.b
	d.b = b[n:]
	return b
}

func (d *fields) u16() uint16  { return d.f.ByteOrder.Uint16(d.next(2)) }
func (d *fields) u32() uint32  { return d.f.ByteOrder.Uint32(d.next(4)) }
func (d *fields) word() uint64 { return d.f.Word(d.next(d.f.WordSize())) }

// MaxName is the length at which a name is cut.
const MaxName = 1 << 16

// CString returns the bytes from off up to the next NUL, or up to [MaxName].
// It returns nil if off is outside table.
func CString(table []byte, off uint64) []byte {
	if off >= uint64(len(table)) {
		return nil
	}
	b := table[off:]
	b = b[:min(len(b), MaxName)]
	if i := bytes.IndexByte(b, 0); i >= 0 {
		return b[:i]
	}
	return b
}

func alignUp(v, align uint64) uint64 {
	if align <= 1 {
		return v
	}
	return (v + align - 1) / align * align
}

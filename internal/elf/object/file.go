// Package object names the addresses of one ELF file. It is the engine behind
// package symbolize and the public package objfile.
//
// It opens no files. Before a lookup, the caller finds those that it would read:
//
//	for c, ok := f.Wants(n, addr); ok; c, ok = f.Wants(n, addr) {
//		// Pass candidates to f.Offer(c, r) until one is taken.
//		f.Decline(c) // does nothing if one was
//	}
//
// All addresses are link-time addresses. Errors in the file's bytes are of
// type [*elffile.Error].
package object

import (
	"debug/elf"
	"encoding/binary"
	"io"
	"sync"
	"sync/atomic"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/elf/dwarf"
	"github.com/perfsym/perfsym/internal/elf/elffile"
	"github.com/perfsym/perfsym/internal/elf/pclntab"
)

// A File is an ELF file with its companions. Each table is loaded at its first
// use. A File is safe for many goroutines.
type File struct {
	bin  *elffile.File
	id   buildid.ID
	plts []*elffile.Section
	code *elffile.Blocks
	opts Options
	held atomic.Int64 // bytes in the tables loaded so far

	symtab  func() (*elffile.Symtab, error) // the binary's own .symtab
	alone   func() *symbolTable             // without a debug file
	goTable func() (*pclntab.Table, error)  // nil if there is no Go code
	funcs   sync.Map                        // srcline.Func to *Symbol, for functions in no symbol table

	linkerFolds func() bool
	described   sync.Map // description to *Symbol

	link    Companion // the separate debug file
	linkCRC uint32
	mu      sync.Mutex                 // held to settle debug
	debug   atomic.Pointer[debugFile]  // nil while undecided
	dwarf   atomic.Pointer[dwarf.Data] // nil if there is none so far
}

// Options are those of package objfile.
type Options struct {
	NoDemangle bool
	Signatures bool
}

// New reads the headers of the ELF file in r.
func New(r io.ReaderAt, o Options) (*File, error) {
	bin, err := elffile.New(r)
	if err != nil {
		return nil, err
	}
	id, _ := buildid.Read(r) // with damaged notes the symbols are still of use
	f := &File{bin: bin, id: id, plts: findPLTs(bin), opts: o}
	f.goTable = sync.OnceValues(func() (*pclntab.Table, error) { return pclntab.New(bin, &f.held) })
	f.symtab = sync.OnceValues(func() (*elffile.Symtab, error) { return f.readSymtab(bin, elf.SHT_SYMTAB) })
	f.alone = sync.OnceValue(func() *symbolTable { return f.loadSymbols(nil) })
	f.code, f.linkerFolds = bin.Blocks(&f.held), sync.OnceValue(f.linkedByFolder)
	f.useDWARF(bin)
	f.link = Companion{Kind: DebugFile, BuildID: id}
	f.link.Name, f.linkCRC = debugLink(bin)
	if f.link.Name == "" && id == "" || hasDWARF(bin) && bin.Filled(".symtab") != nil {
		f.Decline(f.link)
	}
	return f, nil
}

// BuildID returns the file's build ID, or "" if it has none.
func (f *File) BuildID() buildid.ID { return f.id }

// Machine returns the file's architecture.
func (f *File) Machine() elf.Machine { return f.bin.Machine }

// Class tells a 32-bit file from a 64-bit one.
func (f *File) Class() elf.Class { return f.bin.Class }

// Entry returns the address at which the program starts, or 0.
func (f *File) Entry() uint64 { return f.bin.Entry }

// ByteOrder returns the file's byte order.
func (f *File) ByteOrder() binary.ByteOrder { return f.bin.ByteOrder }

// DebugOnly reports whether the file is a separate debug file, without code.
func (f *File) DebugOnly() bool { return f.bin.DebugOnly() }

// Damage says why the section headers could not be read, if so, as in a cut file.
func (f *File) Damage() error { return f.bin.Damage }

// TextOffset returns where the loader puts the .text of a kernel module, as
// [elffile.File.TextOffset] describes.
func (f *File) TextOffset() (off uint64, known bool) { return f.bin.TextOffset() }

// Segments returns the program headers, which the caller must not change.
func (f *File) Segments() []elf.ProgHeader { return f.bin.Segments }

// Addr returns the address of the byte at a file offset.
func (f *File) Addr(off uint64) (vaddr uint64, ok bool) { return f.bin.Addr(off) }

// ReadAddr returns the n bytes at vaddr, or fewer if their segment ends first.
// If the file holds none, the error matches [io.EOF].
func (f *File) ReadAddr(vaddr, n uint64) ([]byte, error) { return f.bin.ReadAddr(vaddr, n) }

// ReadCode fills buf with the few bytes at vaddr, and reports whether the file has
// them. Unlike ReadAddr, it seldom needs a system call.
func (f *File) ReadCode(buf []byte, vaddr uint64) bool { return f.code.Read(buf, vaddr) }

// MapOffset returns the offset in f of the code that a process had mapped, as
// [elffile.File.MapOffset] describes.
func (f *File) MapOffset(addr, off, size uint64) (_ uint64, ok bool) {
	return f.bin.MapOffset(addr, off, size)
}

// A Section is the address and the decompressed contents of a section.
type Section struct {
	Addr uint64
	Data []byte
}

// Section reads the named section from the binary or else from its debug
// file, unless the code has moved since. Data is nil if neither has it.
// The result is not cached.
//
// In a file without section headers, .eh_frame_hdr and .eh_frame are found
// through PT_GNU_EH_FRAME, and .eh_frame runs to the end of its segment.
func (f *File) Section(name string) (Section, error) {
	s := f.bin.Filled(name)
	if debug := f.debug.Load(); s == nil && debug != nil && debug.elf != nil && debug.elf.Shift == 0 {
		s = debug.elf.Filled(name)
	}
	if s == nil {
		return Section{}, nil
	}
	b, err := s.Data()
	return Section{s.Addr, b}, err
}

// MemSize estimates the bytes of memory that f holds now. It loads nothing and
// never waits.
func (f *File) MemSize() int64 {
	const perSection = 128
	return int64(len(f.bin.Sections))*perSection + f.held.Load()
}

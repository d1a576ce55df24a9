// Package objfile names the addresses of one ELF file: it gives their symbols,
// source lines and inlined calls.
//
// It reads ELF symbol tables, PLT stubs, .gnu_debugdata, DWARF 2 to 5 and the
// function table of Go 1.20 and later. Each is loaded at its first use, and
// DWARF one unit at a time. The package opens no files: [Options.Open] supplies
// separate debug information.
//
// Addresses are link-time addresses, the ones that nm and objdump show.
// [File.Addr] converts a file offset. In a relocatable file, such as a kernel
// module, addresses count from the start of .text.
//
// The file is read, never mapped, so damage or a cut while it is in use gives
// an error and not a crash. Variables and types in DWARF are not read.
// docs/debug-info.md has the limits.
package objfile

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/elf/elffile"
	"github.com/perfsym/perfsym/internal/elf/object"
	"github.com/perfsym/perfsym/internal/nilarg"
)

// A File is an ELF file. It is safe for many goroutines.
type File struct {
	obj    *object.File
	opener *opener // a pointer, so that a File stays comparable
}

type opener struct {
	sync.Mutex // held during open
	open       func(Companion, func(io.ReaderAt) error)
}

// Options configure a [File]. Nil and zero mean the defaults: to read one file
// alone, and to name functions as perf does.
type Options struct {
	// NoDemangle leaves names as they are in the file.
	NoDemangle bool

	// Signatures keeps the parameters, return types and clone suffixes of C++
	// names, as llvm-symbolizer does: "ns::f(int) (.cold)" and not "ns::f".
	Signatures bool

	// Open supplies the file's companions. It is called when one is first
	// needed, at most once for each, one call at a time. It must not call
	// methods of the File.
	//
	// Open passes candidates to use until use returns nil. An error says why
	// the candidate was refused; for a file of another build it matches
	// [ErrMismatch]. The accepted reader must stay open while the File is in
	// use, except for a [DWOFile], which has been read when use returns.
	Open func(c Companion, use func(io.ReaderAt) error)
}

// A Symbol is a function or a variable.
type Symbol struct {
	Name    string // for display; see [Options]
	Mangled string // as in the file; equal to Name if that needed no demangling
	Addr    uint64 // of its first byte
	Size    uint64 // in bytes
}

// A Line is a place in the source code of a function.
type Line struct {
	Func      string // like [Symbol.Name]; empty if unknown
	Mangled   string // like [Symbol.Mangled]
	File      string // empty if unknown
	Line      int    // from 1; 0 if unknown
	Column    int    // from 1; 0 if unknown
	StartLine int    // where the function is declared; 0 if unknown
}

// A FormatError describes bytes that break the format of a file or of one of
// its companions. If the file is cut, it matches [io.ErrUnexpectedEOF].
type FormatError struct {
	Section string // the name of the section, if the fault lies in one
	Offset  int64  // in the decompressed section, or else in the file
	Err     error
}

// Error returns the place and the cause.
func (e *FormatError) Error() string { return "objfile: " + (*elffile.Error)(e).Error() }

// Unwrap returns e.Err.
func (e *FormatError) Unwrap() error { return e.Err }

// export gives an error of the internal packages its public form.
func export(err error) error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*elffile.Error](err); ok {
		return (*FormatError)(e)
	}
	return fmt.Errorf("objfile: %w", err)
}

// NewFile reads the headers of the ELF file in r, which must stay open while
// the File is in use. The file may be a separate debug file.
func NewFile(r io.ReaderAt, o *Options) (*File, error) {
	if err := nilarg.Check("objfile.NewFile", r); err != nil {
		return nil, err
	}
	if o == nil {
		o = new(Options)
	}
	obj, err := object.New(r, object.Options{NoDemangle: o.NoDemangle, Signatures: o.Signatures})
	if err != nil {
		return nil, export(err)
	}
	return &File{obj, &opener{open: o.Open}}, nil
}

// BuildID returns the file's build ID, as [buildid.Read] does.
func (f *File) BuildID() buildid.ID {
	if f.obj == nil {
		return ""
	}
	return f.obj.BuildID()
}

// Addr returns the link-time address of the byte at the file offset off, and
// whether a segment holds that byte. For a separate debug file, off is an
// offset in the binary. For a relocatable file, Addr returns off itself.
func (f *File) Addr(off uint64) (vaddr uint64, ok bool) {
	if f.obj == nil {
		return 0, false
	}
	return f.obj.Addr(off)
}

// Symbol returns the symbol that covers addr, or nil. All addresses of a
// symbol give the same pointer, and the caller must not change what it points
// to. A PLT stub is named like "puts@plt".
//
// Symbol reads DWARF only if no symbol table lists the file's static functions.
func (f *File) Symbol(addr uint64) *Symbol {
	if f.obj == nil {
		return nil
	}
	f.settle(object.NeedSymbol, addr)
	return (*Symbol)(f.obj.Symbol(addr))
}

// Lines returns the calls that are open at addr, innermost first. All but the
// last were inlined. The last is the function that holds the code, and has the
// name that [File.Symbol] gives; where identical functions were folded into one,
// it has the name of the one that the lines belong to. The first has the position of addr; each
// other has the position of its call. The caller owns the result.
//
// The result is empty if no debug information covers addr. With an error,
// Lines returns what it could still read.
func (f *File) Lines(addr uint64) ([]Line, error) {
	if f.obj == nil {
		return nil, nilarg.Unmade("objfile.File")
	}
	f.settle(object.NeedLines, addr)
	var buf [8]object.Line
	found, err := f.obj.AppendLines(buf[:0], addr)
	if len(found) == 0 {
		return nil, export(err)
	}
	lines := make([]Line, len(found))
	for i, l := range found {
		lines[i] = Line(l)
	}
	return lines, export(err)
}

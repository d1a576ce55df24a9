// Package elfgen writes ELF files that hold generated code, so that tools made
// for ordinary binaries can name, disassemble and unwind it.
//
// A file has the code, a sized symbol for each function and a build ID. Where
// the functions bring them, it also has DWARF 4 line tables, and .eh_frame with
// its .eh_frame_hdr. It is of type ET_DYN, with each address equal to its file
// offset, but it is not meant to be loaded. The bytes depend only on the input,
// whatever the host.
//
// # Limits
//
// Functions lie as far apart in the file as in memory, with zeros between them,
// because perf's unwinder assumes one base address for each file. They may span
// up to 1 GiB, and the whole file up to 2 GiB. In .eh_frame, only the addresses
// of the functions are relocated: pointers to personality routines and exception
// tables, and operands of DW_CFA_set_loc, lose their meaning.
package elfgen

import (
	"cmp"
	"crypto/sha1"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/nilarg"
)

const (
	maxSpan = 1 << 30
	maxFile = 1<<31 - 1 // .eh_frame_hdr holds signed 32-bit offsets
)

// A File describes an ELF file to write.
type File struct {
	Machine   elf.Machine
	Class     elf.Class        // if zero, 32 bits for 386, ARM, PPC and SPARC, and else 64
	ByteOrder binary.ByteOrder // if nil, little-endian
	Funcs     []Func           // one or more, in any order; they must not overlap

	// BuildID is the file's ID. If it is empty, a file of one function gets
	// that of [buildid.ForJIT], and any other a SHA-1 of the same facts about
	// all of its functions.
	BuildID buildid.ID

	// SegmentAtText starts the loadable segment at the code and not at the
	// start of the file. perf's libdw unwinder needs that for a file whose path
	// starts with "/tmp/jitted-", and the opposite for any other.
	SegmentAtText bool
}

// A Func is a generated function.
type Func struct {
	Name  string
	Addr  uint64 // at run time
	Code  []byte
	Lines []Line // in any order; those that cover none of the code are left out

	// EHFrame is call frame information as a jitdump has it: the content of an
	// .eh_frame section that lies at Addr plus len(Code) rounded up to 8. If
	// its first entry then misses the function, the section is taken to lie
	// wherever makes that entry start at Addr.
	EHFrame []byte
}

// A Line gives the source position of the code from Addr to the next Line. Of
// several at one address, the last counts.
type Line struct {
	Addr   uint64 // at run time
	File   string
	Line   int // from 1; 0 if unknown
	Column int
}

// A Layout tells how to map a written file: the Size bytes at run-time address
// Addr are those at TextOffset in the file.
type Layout struct {
	BuildID    buildid.ID
	Addr       uint64 // of the lowest function
	Size       uint64 // from there to the end of the highest
	TextOffset uint64

	// UnwindSize is the number of bytes after those Size that hold .eh_frame
	// and its header, or zero. perf's libunwind unwinder reads them through
	// the process's mappings, so they must be mapped too.
	UnwindSize uint64

	// BadEHFrames counts the functions whose EHFrame was left out because it
	// is malformed or does not fit the code.
	BadEHFrames int
}

// Offset returns the file offset of the code at the run-time address addr.
func (l Layout) Offset(addr uint64) uint64 { return addr - l.Addr + l.TextOffset }

// Write writes f to w. It buffers, so that a small file takes one call to w. If f
// is invalid, it writes nothing. Many goroutines may call it at once.
func Write(w io.Writer, f *File) (Layout, error) {
	if err := nilarg.Check("elfgen.Write", w, f); err != nil {
		return Layout{}, err
	}
	b := builders.Get().(*builder)
	defer b.release()
	err := b.init(f)
	if err == nil {
		b.buildFrames()
		b.buildSymbols()
		b.buildDWARF()
		err = b.write(w)
	}
	if err != nil {
		return Layout{}, fmt.Errorf("elfgen: %w", err)
	}
	return b.Layout, nil
}

// A builder holds the sections of one file. Builders are pooled, since a caller
// may write a hundred thousand files.
type builder struct {
	Layout
	encoding
	file  *File
	funcs []*Func // by address

	sections [numSections]section
	out      []byte
	fdes     []fde
	cies     []cie
	lines    lineTable
}

var builders = sync.Pool{New: func() any { return new(builder) }}

func (b *builder) release() {
	clear(b.funcs)
	b.file = nil
	builders.Put(b)
}

func (b *builder) init(f *File) error {
	b.file, b.funcs = f, slices.Grow(b.funcs[:0], len(f.Funcs))
	for i := range b.sections {
		b.sections[i] = section{data: b.sections[i].data[:0]}
	}
	var err error
	if b.encoding, err = encodingOf(f); err != nil {
		return err
	}
	if len(f.Funcs) == 0 {
		return errors.New("a file needs at least one function")
	}
	for i := range f.Funcs {
		b.funcs = append(b.funcs, &f.Funcs[i])
	}
	slices.SortStableFunc(b.funcs, func(x, y *Func) int {
		return cmp.Or(cmp.Compare(x.Addr, y.Addr), cmp.Compare(len(x.Code), len(y.Code)))
	})
	start := b.funcs[0].Addr
	end := start
	for i, fn := range b.funcs {
		if strings.Contains(fn.Name, "\x00") {
			return fmt.Errorf("name %.64q holds a NUL byte", fn.Name)
		}
		if fn.Addr < end {
			return fmt.Errorf("function %.64q at %#x overlaps %.64q", fn.Name, fn.Addr, b.funcs[i-1].Name)
		}
		end = fn.end()
		if end < fn.Addr || end-start > maxSpan {
			return fmt.Errorf("function %.64q at %#x ends more than 1 GiB after the first, at %#x, or past the last address",
				fn.Name, fn.Addr, start)
		}
	}
	b.Layout = Layout{BuildID: f.BuildID, Addr: start, Size: end - start, TextOffset: textOffset}
	if b.BuildID == "" {
		b.BuildID = b.saltedID()
	}
	return nil
}

func (f *Func) end() uint64 { return f.Addr + uint64(len(f.Code)) }

func (b *builder) saltedID() buildid.ID {
	if fn := b.funcs[0]; len(b.funcs) == 1 {
		return buildid.ForJIT(fn.Addr, fn.Code, fn.Name)
	}
	h := sha1.New()
	for _, fn := range b.funcs {
		b.out = binary.LittleEndian.AppendUint64(b.out[:0], fn.Addr)
		b.out = binary.LittleEndian.AppendUint64(b.out, uint64(len(fn.Code)))
		b.out = appendString(append(b.out, fn.Code...), fn.Name)
		h.Write(b.out)
	}
	return buildid.ID(h.Sum(nil))
}

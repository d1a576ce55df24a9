package symbolize

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/elf/object"
	"github.com/perfsym/perfsym/internal/unpack"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// A binary is a loaded ELF file. All the users of a Symbolizer share it.
type binary struct {
	sym *Symbolizer
	src source
	id  buildid.ID
	obj *objfile.File

	recorded string // the path under which it was first asked for

	// caller is the context of the latest user. Debug files are sought in
	// the middle of a lookup, and that may take a download.
	caller atomic.Pointer[callContext]
	// spoiled says that such a search was cancelled, so that the binary may
	// lack a file that exists.
	spoiled atomic.Bool

	views    atomic.Int64 // the maps through which it has been used
	held     atomic.Int64 // bytes, besides those of obj
	troubled atomic.Int32 // len(troubles)

	mu         sync.Mutex
	companions []companion
	troubles   []error // at most one of each sort
	noted      [troubleSorts]bool
	lines      map[uint64][]objfile.Line // by link-time address
}

// The sorts of trouble that a binary reports.
const (
	troubleSymbols = iota
	troubleLines
	troubleDebugFile
	troubleSplit
	troubleSorts
)

// maxUnpacked bounds the size of a compressed module or kernel.
const maxUnpacked = 1 << 30

// load reads the headers of the file in src.
func (s *Symbolizer) load(src source, recorded string) (*binary, error) {
	b := &binary{sym: s, src: src, recorded: recorded}
	r, err := b.contents(src)
	if err != nil {
		return nil, err
	}
	b.obj, err = objfile.NewFile(r, &objfile.Options{NoDemangle: s.opts.NoDemangle, Open: b.openCompanion})
	if err != nil {
		return nil, err
	}
	if b.id = b.obj.BuildID(); b.id == "" {
		b.id, _ = buildid.Read(r) // a Go note; a damaged one is none
	}
	return b, nil
}

// contents returns the bytes of src, unpacked if they are compressed.
func (b *binary) contents(src source) (io.ReaderAt, error) {
	data, packed, err := unpack.All(src.bytes(), maxUnpacked)
	if err != nil || !packed {
		return src, err
	}
	b.held.Add(int64(cap(data)))
	return bytes.NewReader(data), nil
}

func (b *binary) object() *object.File { return object.Of(b.obj) }

// withLines returns b's object, after a search for its debug file if it lacks lines.
func (b *binary) withLines() *object.File {
	if b.object().HasLines() {
		return object.For(b.obj, object.NeedSymbol)
	}
	return object.For(b.obj, object.NeedTables)
}

// memory estimates the bytes that b holds.
func (b *binary) memory() int64 {
	const overhead = 1 << 10
	return overhead + b.held.Load() + b.object().MemSize()
}

// release gives up the descriptors of b.
func (b *binary) release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.src.Release()
	for _, c := range b.companions {
		c.src.Release()
	}
}

// note keeps err, if it is the first of its sort, for the users of b to report.
func (b *binary) note(sort int, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.noted[sort] {
		b.noted[sort], b.troubles = true, append(b.troubles, err)
		b.troubled.Add(1)
	}
}

// name fills in f, whose pc is at the link-time address vaddr.
func (b *binary) name(f *Frame, vaddr uint64) {
	if f.Symbol = b.obj.Symbol(vaddr); f.Symbol == nil {
		f.Reason = b.whyUnnamed()
		return
	}
	f.Offset = vaddr + (f.Addr - f.pc()) - f.Symbol.Addr
	if !b.sym.opts.NoLines {
		f.Lines = b.linesAt(vaddr)
	}
}

func (b *binary) whyUnnamed() Reason {
	switch stripped, err := b.object().Stripped(); {
	case err != nil:
		b.note(troubleSymbols, fmt.Errorf("cannot read its symbols: %w", err))
		return BadFile
	case stripped:
		return Stripped
	}
	return NoSymbol
}

// maxLines bounds binary.lines, which starts afresh when it is full.
const maxLines = 1 << 16

// linesAt returns the source positions of vaddr. A Reader asks once per map
// and address, so they are only worth keeping for a file that has been used
// through several maps.
func (b *binary) linesAt(vaddr uint64) []objfile.Line {
	keep := b.views.Load() > 1
	if keep {
		b.mu.Lock()
		lines, ok := b.lines[vaddr]
		b.mu.Unlock()
		if ok {
			return lines
		}
	}
	lines, err := b.obj.Lines(vaddr)
	if err != nil {
		b.note(troubleLines, fmt.Errorf("some frames have no lines: %w", err))
	}
	if keep {
		b.keepLines(vaddr, lines)
	}
	return lines
}

func (b *binary) keepLines(vaddr uint64, lines []objfile.Line) {
	size := func(lines []objfile.Line) int64 {
		const perEntry = 64
		return perEntry + int64(len(lines))*int64(unsafe.Sizeof(objfile.Line{}))
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.lines == nil || len(b.lines) == maxLines {
		for _, old := range b.lines {
			b.held.Add(-size(old))
		}
		b.lines = make(map[uint64][]objfile.Line)
	}
	if _, ok := b.lines[vaddr]; !ok {
		b.lines[vaddr] = lines
		b.held.Add(size(lines))
	}
}

// cause returns err without the name of the package that it came from.
func cause(err error) error {
	if e, ok := errors.AsType[*objfile.FormatError](err); ok && e.Section == "" && e.Offset == 0 {
		return e.Err
	}
	if errors.Is(err, objfile.ErrMismatch) {
		return cmp.Or(errors.Unwrap(err), err)
	}
	return err
}

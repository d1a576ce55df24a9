package store

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/elf/object"
	"github.com/perfsym/perfsym/internal/unpack"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/unwind"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// A Binary is a loaded ELF file. It is safe for many goroutines. Before a lookup,
// its user supplies the debug files that the lookup needs; see [Store.Supply].
type Binary struct {
	*object.File
	Source   Source
	ID       buildid.ID
	Recorded string // the path under which it was first asked for

	// Bounds gives the bounds of its functions, named or not.
	Bounds func() *unwind.Bounds

	searching chan struct{} // has a token while someone seeks a companion
	views     atomic.Int64  // the maps through which it has been used
	held      atomic.Int64  // bytes, besides those of File
	troubled  atomic.Int32  // len(troubles)

	mu         sync.Mutex
	companions []Companion
	awaited    []Place // the remote places that did not give a companion
	troubles   []error // at most one of each sort
	noted      [troubleSorts]bool
	lines      map[uint64][]objfile.Line // by link-time address
}

// A Name is what is known of one address: its symbol, or why it has none.
type Name struct {
	Symbol  *objfile.Symbol
	Start   uint64 // without a Symbol: where the function starts, if the unwind table tells
	Offset  uint64 // of the address from the start of either
	Lines   []objfile.Line
	BuildID buildid.ID // of the file, where the map record has none
	miss.Miss
}

// Unnamed returns the Name of an address that has none, for the usual cause of r.
func Unnamed(r miss.Reason) Name { return Name{Miss: miss.Miss{Reason: r}} }

// maxUnpacked bounds the size of a compressed module or kernel.
const maxUnpacked = 1 << 30

// newBinary reads the headers of the file in src.
func newBinary(src Source, recorded string, c Config) (*Binary, error) {
	b := &Binary{Source: src, Recorded: recorded, searching: make(chan struct{}, 1)}
	r, err := b.contents(src)
	if err != nil {
		return nil, err
	}
	b.File, err = object.New(r, object.Options{NoDemangle: c.NoDemangle})
	if err != nil {
		return nil, explain(err)
	}
	b.ID = b.BuildID()
	b.Bounds = sync.OnceValue(func() *unwind.Bounds {
		bounds := unwind.FileBounds(b.File)
		b.held.Add(bounds.MemSize())
		return bounds
	})
	return b, nil
}

// contents returns the bytes of src, unpacked if they are compressed.
func (b *Binary) contents(src Source) (io.ReaderAt, error) {
	data, packed, err := unpack.All(src.Reader(), maxUnpacked)
	if err != nil || !packed {
		return src, err
	}
	b.held.Add(int64(cap(data)))
	return bytes.NewReader(data), nil
}

// memory estimates the bytes that b holds.
func (b *Binary) memory() int64 {
	const overhead = 1 << 10
	return overhead + b.held.Load() + b.MemSize()
}

// Lost reports whether the file of b, or a debug file, changed or went away
// while it was read.
func (b *Binary) Lost() bool {
	return b.Source.Lost() || slices.ContainsFunc(b.Companions(), func(c Companion) bool { return c.Source.Lost() })
}

// release gives up the descriptors of b.
func (b *Binary) release() {
	b.Source.Release()
	for _, c := range b.Companions() {
		c.Source.Release()
	}
}

// Name returns the symbol at a link-time address, without lines.
func (b *Binary) Name(vaddr uint64) Name {
	if sym := b.Symbol(vaddr); sym != nil {
		return Name{Symbol: (*objfile.Symbol)(sym), Offset: vaddr - sym.Addr}
	}
	name := Unnamed(miss.NoSymbol)
	switch stripped, err := b.Stripped(); {
	case err != nil:
		b.note(troubleSymbols, fmt.Errorf("cannot read its symbols: %w", err))
		return Unnamed(miss.BadFile)
	case stripped:
		name.Reason = miss.Stripped
	}
	if start, _ := b.Bounds().Find(vaddr); start != 0 {
		name.Start, name.Offset = start, vaddr-start
	}
	return name
}

// AddView notes that one more map shows b.
func (b *Binary) AddView() { b.views.Add(1) }

// Lines returns the source positions of a link-time address, which the caller
// must not change. They are asked for again only through another map, so they
// are kept only for a file that has been used through several.
func (b *Binary) Lines(vaddr uint64) []objfile.Line {
	keep := b.views.Load() > 1
	if keep {
		b.mu.Lock()
		lines, ok := b.lines[vaddr]
		b.mu.Unlock()
		if ok {
			return lines
		}
	}
	var buf [8]object.Line
	found, err := b.AppendLines(buf[:0], vaddr)
	if err != nil {
		b.note(troubleLines, fmt.Errorf("some frames have no lines: %w", explain(err)))
	}
	var lines []objfile.Line
	if len(found) > 0 {
		lines = make([]objfile.Line, len(found))
	}
	for i, l := range found {
		lines[i] = objfile.Line(l)
	}
	if keep {
		b.keepLines(vaddr, lines)
	}
	return lines
}

// maxLines bounds Binary.lines, which starts afresh when it is full.
const maxLines = 1 << 16

func (b *Binary) keepLines(vaddr uint64, lines []objfile.Line) {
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

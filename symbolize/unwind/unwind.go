// Package unwind recovers a call stack from a thread's registers and a copy of
// the top of its stack, for callers that take those themselves, such as an eBPF
// profiler or a crash handler. It handles x86-64 and arm64, on any host.
//
// It uses Go's function table or DWARF call frame information where a file has
// them, and otherwise the frame pointer. JIT code is walked by frame pointer alone.
package unwind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/perfsym/perfsym/internal/elf/object"
	"github.com/perfsym/perfsym/internal/nilarg"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/internal/bridge"
	"github.com/perfsym/perfsym/symbolize/internal/locate"
	"github.com/perfsym/perfsym/symbolize/internal/unwind"
)

// Regs are the registers of a thread in user mode.
type Regs struct {
	_ [0]func()

	PC, SP uint64
	FP     uint64 // rbp, or x29
	LR     uint64 // x30; unused on x86-64

	// Others has any other general registers, by their DWARF numbers. Few
	// functions need them, such as the dynamic linker's resolver, which keeps
	// its frame in rbx. Without them a stack ends in such a function.
	Others map[int]uint64
}

// A Stack is the result of unwinding.
type Stack struct {
	// Frames start at the leaf. Each has its Addr, Caller and Map, which is what
	// [symbolize.Symbolizer.Mapped] and its Process method need to name it.
	Frames []symbolize.Frame
	// Cut is empty if the outermost frame was reached. Otherwise it says in a few
	// words why callers are missing, such as "dump too small".
	Cut string
}

// An Unwinder walks stacks, and remembers what it has learned of their code. One
// serves any number of processes, but only one goroutine at a time.
type Unwinder struct {
	sym    *symbolize.Symbolizer
	arch   *unwind.Arch
	walker *unwind.Unwinder
	files  map[maps.DSO]file
	views  map[*maps.Map]view
	loaded int // files, with those that were replaced
	frames []unwind.Frame
}

// A file is the code behind a DSO.
type file struct {
	*object.File // nil if it was not found
	table        *unwind.Table
}

// A view is the code behind a map.
type view struct {
	file
	moved  uint64 // from the map's offsets to the file's
	sought time.Time
}

const (
	// maxFiles bounds the files that an Unwinder keeps in memory.
	maxFiles = 256
	// maxViews bounds the maps that it remembers.
	maxViews = 1 << 14
	// seekAgain is how long a file that was not found is taken to be missing.
	seekAgain = time.Minute
)

// New returns an Unwinder that finds files as [symbolize.Symbolizer.Mapped] does.
// The architecture is named as by GOARCH or uname; empty means this machine's.
func New(sym *symbolize.Symbolizer, arch string) (*Unwinder, error) {
	if err := nilarg.Check("unwind.New", sym); err != nil {
		return nil, err
	}
	u := &Unwinder{sym: sym}
	arch = cmp.Or(arch, runtime.GOARCH)
	switch arch {
	case "amd64", "x86_64":
		u.arch = unwind.AMD64
	case "arm64", "aarch64":
		u.arch = unwind.ARM64
	default:
		return nil, fmt.Errorf("unwind: architecture %q: %w", arch, errors.ErrUnsupported)
	}
	return u, nil
}

// Unwind returns the stack of a thread in the given address space. The bytes are
// a copy of its memory from regs.SP up. A stack that ends early is no error.
func (u *Unwinder) Unwind(ctx context.Context, space *maps.Space, regs Regs, stack []byte) (Stack, error) {
	switch {
	case u.sym == nil:
		return Stack{}, nilarg.Unmade("unwind.Unwinder")
	case ctx == nil || space == nil:
		return Stack{}, errors.New("unwind: the context or the address space is nil")
	case u.walker == nil || u.loaded >= maxFiles:
		u.walker, u.files, u.views, u.loaded = unwind.New(u.arch), make(map[maps.DSO]file), make(map[*maps.Map]view), 0
	case len(u.views) >= maxViews:
		clear(u.views)
	}
	in := &walk{Unwinder: u, ctx: ctx, space: space}
	given := u.arch.Given(regs.PC, regs.SP, regs.FP, regs.LR, regs.Others)
	var end unwind.End
	u.frames, end = u.walker.Unwind(u.frames[:0], in, &given, stack)
	if err := cmp.Or(in.err, ctx.Err()); err != nil {
		return Stack{}, err
	}

	s := Stack{Frames: make([]symbolize.Frame, len(u.frames))}
	for i, f := range u.frames {
		inside := f.PC
		if f.Return {
			inside--
		}
		s.Frames[i] = symbolize.Frame{Addr: f.PC, Caller: f.Return, Map: space.Find(inside).Map}
	}
	if end != unwind.Complete {
		s.Cut = end.String()
	}
	return s, nil
}

// A walk is the [unwind.Space] of one call.
type walk struct {
	*Unwinder
	ctx   context.Context
	space *maps.Space
	err   error
}

// Find implements [unwind.Space].
func (w *walk) Find(addr uint64) (*unwind.Table, uint64, bool) {
	span := w.space.Find(addr)
	m := span.Map
	if m == nil || m.Data || w.err != nil {
		return nil, 0, false
	}
	if !locate.InProcess(m.DSO.Kind) {
		return nil, addr, true
	}
	v, known := w.views[m]
	if !known || v.File == nil && time.Since(v.sought) > seekAgain {
		if v, w.err = w.seek(m); w.err != nil {
			return nil, 0, false
		}
		w.views[m] = v
	}
	if v.File == nil {
		return nil, addr, true
	}
	vaddr, ok := v.Addr(span.Offset(addr) + v.moved)
	return v.table, vaddr, ok
}

// seek finds the code of a new map. Its file may be another than in the last map
// of its DSO, since a program can be rebuilt under one path and inode.
func (w *walk) seek(m *maps.Map) (view, error) {
	found, err := bridge.Object(w.ctx, w.sym, m)
	if err != nil {
		return view{}, err
	}
	f := w.files[*m.DSO]
	// The Symbolizer may have dropped the same build, and loaded it again.
	if found != nil && found != f.File && (f.File == nil || f.BuildID() == "" || f.BuildID() != found.BuildID()) {
		f = file{found, unwind.FileTable(w.arch, found)}
		w.files[*m.DSO] = f
		w.loaded++
	}
	if f.File != nil {
		if off, ok := f.MapOffset(m.Start, m.Offset, m.Size); ok {
			return view{file: f, moved: off - m.Offset}, nil
		}
	}
	return view{sought: time.Now()}, nil
}

package replay

import (
	"path"
	"strings"

	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/jit"
)

// Flags of mmap(2).
const (
	mapShared  = 0x1
	mapHugeTLB = 0x40000
)

// Kind returns the kind of memory that a process's Mmap record describes.
func Kind(rec *perfdata.Mmap) maps.Kind {
	switch {
	case rec.Flags&mapHugeTLB != 0:
		return maps.Anon
	case rec.BuildID != "" && strings.HasPrefix(rec.Path, "/memfd:"):
		return maps.File // the kernel found an ELF file there, and not bare JIT code
	}
	return maps.KindOf(rec.Path)
}

func (s *State) mmap(rec *perfdata.Mmap) {
	if rec.Len == 0 {
		return
	}
	m := maps.Map{Start: rec.Addr, Size: rec.Len, Offset: rec.PgOff, Data: !rec.Executable()}
	m.DSO = &maps.DSO{Path: rec.Path, BuildID: rec.BuildID, Inode: rec.Inode, Kind: Kind(rec)}
	switch {
	case m.DSO.Kind != maps.File:
		m.Offset = 0
	case s.Identify != nil && !IsInjected(rec.Path) && !jit.IsMarker(rec.Path):
		s.Identify(&m, rec)
	}
	m.DSO = s.dsos.intern(*m.DSO)
	t := s.Task(rec.PID, rec.TID)
	if IsInjected(rec.Path) {
		t.Space.Overlay(s.maps.intern(m))
		return
	}
	// A library, unlike a program, can be unloaded and leave its place to a JIT.
	if text := restoreHugeText(t.Space, m); text.DSO == m.DSO || !strings.Contains(text.DSO.Path, ".so") || !t.JIT.HasFiles(rec.Time) {
		m = text
	}
	t.JIT.Mmap(&m, rec.Flags&mapShared != 0, rec.Time)
	t.Space.Mmap(s.maps.intern(m))
}

// IsInjected reports whether a file is JIT code that an injector wrote. Like
// other JIT code, it must outlive a new map of the memory below it.
func IsInjected(name string) bool {
	return strings.HasSuffix(name, ".so") && strings.HasPrefix(path.Base(name), "jitted")
}

// An interner gives equal values one pointer, as long as it remembers them.
type interner[T comparable] map[T]*T

const maxInterned = 1 << 15

func (in *interner[T]) intern(v T) *T {
	p := (*in)[v]
	if p == nil {
		if *in == nil || len(*in) == maxInterned {
			*in = make(interner[T])
		}
		p = new(v)
		(*in)[v] = p
	}
	return p
}

package replay

import (
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/jit"
)

// hugePage is the least size of a huge page, to which moved text is aligned.
const hugePage = 2 << 20

// restoreHugeText returns m as it was before its process moved text to huge
// pages, which leaves anonymous memory where part of a file's code was mapped:
//
//	mapped at first      |------------ file ------------|
//	after the move       |- file -|--- anonymous ---|- file -|
//
// A recording that saw the process start has the first line and then the
// anonymous map. One that attached later has only the second line, in address
// order, and either end of it may be missing.
func restoreHugeText(space *maps.Space, m maps.Map) maps.Map {
	switch {
	case isHuge(m.Start, m.Size) && m.DSO.Kind == maps.Anon:
		if under := mapAt(space, m.Start); isText(under.Map) && m.Size-1 <= under.Last-m.Start {
			return continued(under.Map, m)
		}
		if before := mapAt(space, m.Start-1); isText(before.Map) && before.Last == m.Start-1 && !m.Data {
			return continued(before.Map, m)
		}
	case isText(&m):
		// Code that starts far into its file, right above a huge region,
		// has lost its beginning to that region.
		for m.Start%hugePage == 0 && m.Start > 0 {
			before := mapAt(space, m.Start-1)
			size := m.Start - before.First
			if before.Map == nil || before.Map.DSO.Kind != maps.Anon || before.Map.Data ||
				before.Last != m.Start-1 || !isHuge(before.First, size) || size > m.Offset {
				break
			}
			m.Start, m.Size, m.Offset = before.First, m.Size+size, m.Offset-size
		}
	}
	return m
}

func isHuge(start, size uint64) bool { return start != 0 && start%hugePage == 0 && size%hugePage == 0 }

func isText(m *maps.Map) bool {
	return m != nil && m.DSO.Kind == maps.File && !m.Data && !jit.IsMarker(m.DSO.Path)
}

// mapAt returns the span of the map that holds addr, below any JIT code.
func mapAt(space *maps.Space, addr uint64) maps.Span {
	for span := range space.Maps(addr, addr) {
		return span
	}
	return maps.Span{}
}

// continued returns the part of the file of text that would lie at the
// addresses of m.
func continued(text *maps.Map, m maps.Map) maps.Map {
	return maps.Map{Start: m.Start, Size: m.Size, Offset: m.Start - text.Start + text.Offset, DSO: text.DSO}
}

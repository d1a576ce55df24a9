package pprof

import (
	"cmp"
	"strings"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/frames"
	"github.com/perfsym/perfsym/maps"
)

// A mapping stands for all maps of one part of a DSO.
type mapping struct {
	dso                  maps.DSO
	start, limit, offset uint64
	hasLines             bool
}

type mappingKey struct {
	dso          maps.DSO
	offset, size uint64
}

// A placement is where a map lies in the profile.
type placement struct {
	id    uint32 // of the mapping that stands for it
	shift uint64 // what to add to an address of the map to get one of the mapping
}

// place returns the placement for an address of f, which has a map.
func (c *codeTables) place(rows *batch.Batch, f *batch.Frame, addr uint64) placement {
	in := &c.mapMemo.Maps(rows)[f.MapID]
	inside := addr-f.Map.Start < f.Map.Size
	if inside && in.id != 0 {
		return *in
	}
	m, dso := *f.Map, *f.Map.DSO
	m.DSO, dso.BuildID = &dso, cmp.Or(dso.BuildID, f.BuildID)
	if !inside {
		// The address is in a second view of the map's code, such as the
		// kernel's entry trampoline. A mapping must hold its locations.
		const pageSize = 1 << 12
		dso.Path, dso.Kind = frames.FileName(dso.Path), maps.Anon
		return c.mapping(&maps.Map{Start: addr &^ (pageSize - 1), Size: pageSize, DSO: &dso})
	}
	*in = c.mapping(&m)
	return *in
}

// mapping finds or adds the mapping that stands for m.
func (c *codeTables) mapping(m *maps.Map) placement {
	key := mappingKey{dso: *m.DSO}
	// Memory with no file has no offsets. One mapping spans all of it.
	spans := m.DSO.Kind == maps.JIT || m.DSO.Kind == maps.Anon
	if !spans {
		key.offset, key.size = m.Offset, m.Size
	}
	limit := max(m.Start+m.Size, m.Start)
	if limit == m.Start && m.Size != 0 { // the map reaches the end of the address space
		limit = 1<<64 - 1
	}
	id := c.lastID
	if id == 0 || key != c.lastKey {
		id = c.mappingIDs[key]
	}
	if id == 0 {
		c.mappings = append(c.mappings, mapping{dso: *m.DSO, start: m.Start, limit: limit, offset: key.offset})
		id = uint32(len(c.mappings))
		c.mappingIDs[key] = id
	}
	c.lastKey, c.lastID = key, id
	shared := &c.mappings[id-1]
	if spans {
		shared.start, shared.limit = min(shared.start, m.Start), max(shared.limit, limit)
		return placement{id, 0}
	}
	return placement{id, shared.start - m.Start}
}

// isProgram reports whether m may be the main binary.
func (m *mapping) isProgram() bool {
	p := strings.TrimSuffix(m.dso.Path, " (deleted)")
	return m.dso.Kind == maps.File && !strings.HasPrefix(p, "[") && !strings.HasSuffix(p, ".so") && !strings.Contains(p, ".so.")
}

func (c *codeTables) appendMapping(b []byte, index int) []byte {
	m := &c.mappings[index]
	return appendMessage(b, profileMapping,
		field{anyID, uint64(index + 1)},
		field{mappingStart, m.start}, field{mappingLimit, m.limit}, field{mappingOffset, m.offset},
		// The kernel's path keeps its reference symbol, which pprof reads.
		field{mappingFile, c.str(m.dso.Path)}, field{mappingBuildID, c.str(m.dso.BuildID.String())},
		// Even with no names: pprof would try whatever file now has the path.
		boolField(mappingHasFunctions, true),
		boolField(mappingHasFiles, m.hasLines), boolField(mappingHasLines, m.hasLines),
		boolField(mappingHasInlines, m.hasLines && !c.noInline))
}

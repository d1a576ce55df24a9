package export

import (
	"strings"

	"github.com/perfsym/perfsym/internal/escape"
	"github.com/perfsym/perfsym/internal/frames"
	"github.com/perfsym/perfsym/internal/ptrmap"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// codeTables are the parts of a profile that describe code. Each entry's ID is
// its index plus one.
type codeTables struct {
	noInline  bool
	lineNames bool // name a function as its debug information does

	strings     []string
	stringIndex map[string]uint64
	functions   keySet[struct{}] // encoded, less the ID
	locations   keySet[uint32]   // likewise; the value is the ID of the mapping
	mappings    []mapping
	mappingIDs  map[mappingKey]uint32

	// These spare most of the hashing of names.
	lastKey   mappingKey
	lastID    uint32
	enclosing ptrmap.Map[objfile.Symbol, enclosing]
	recent    [1 << recentBits]recentLocation

	hasStartLine bool

	locationBuf, functionBuf []byte
}

// A mapping stands for all maps of one part of a DSO.
type mapping struct {
	dso                  *maps.DSO
	start, limit, offset uint64
	hasLines             bool
}

type mappingKey struct {
	dso          maps.DSO
	offset, size uint64
}

func (c *codeTables) init(noInline, lineNames bool) {
	c.noInline, c.lineNames = noInline, lineNames
	c.strings, c.stringIndex = []string{""}, map[string]uint64{"": 0}
	c.mappingIDs = make(map[mappingKey]uint32)
}

// str returns the index of s in the string table.
func (c *codeTables) str(s string) uint64 {
	i, ok := c.stringIndex[s]
	if !ok {
		i = uint64(len(c.strings))
		c.strings = append(c.strings, escape.String(s))
		c.stringIndex[s] = i
	}
	return i
}

// A recentLocation is a location and all that it was made from. A file that
// each process maps elsewhere has other frames in each, but the same symbols
// and lines.
type recentLocation struct {
	locationKey
	id uint32
}

type locationKey struct {
	addr           uint64
	symbol         *objfile.Symbol
	lines          *objfile.Line
	count, mapping uint32
}

const recentBits = 12

// location returns the ID of the location of f.
func (c *codeTables) location(f *symbolize.Frame) uint32 {
	addr := f.Addr
	if f.Caller && addr > 0 {
		addr--
	}
	var id uint32
	if f.Map != nil {
		var shift uint64
		id, shift = c.mapping(f.Map)
		addr += shift
		if len(f.Lines) > 0 {
			c.mappings[id-1].hasLines = true
		}
	}
	key := locationKey{addr: addr, symbol: f.Symbol, count: uint32(len(f.Lines)), mapping: id}
	if len(f.Lines) > 0 {
		key.lines = &f.Lines[0]
	}
	recent := &c.recent[addr*0x9e3779b97f4a7c15>>(64-recentBits)]
	if recent.id == 0 || recent.locationKey != key {
		*recent = recentLocation{key, c.addLocation(f, id, addr)}
	}
	return recent.id
}

// addLocation returns the ID of the location of f, which is at addr in a mapping.
func (c *codeTables) addLocation(f *symbolize.Frame, mapping uint32, addr uint64) uint32 {
	b := appendFields(c.locationBuf[:0], field{locationMapping, uint64(mapping)}, field{locationAddress, addr})
	if f.Symbol != nil {
		inlined, outer := frames.Split(f, c.noInline)
		for _, l := range inlined {
			l.Func = frames.InlinedName(l)
			b = appendLine(b, c.function(l), l)
		}
		b = appendLine(b, c.enclosingFunction(f, outer), outer)
	}
	c.locationBuf = b
	n, mappingID := c.locations.add(b)
	*mappingID = mapping
	return uint32(n + 1)
}

func appendLine(b []byte, function uint32, l objfile.Line) []byte {
	return appendMessage(b, locationLine,
		field{lineFunction, uint64(function)}, field{lineLine, uint64(l.Line)}, field{lineColumn, uint64(l.Column)})
}

// enclosing is the function that was made for the first frame of a symbol.
type enclosing struct {
	file      string
	startLine int32
	id        uint32
}

// enclosingFunction returns the ID of the function that holds f, at l.
func (c *codeTables) enclosingFunction(f *symbolize.Frame, l objfile.Line) uint32 {
	first, known := c.enclosing.Get(f.Symbol)
	if known && !c.lineNames && first.file == l.File && int(first.startLine) == l.StartLine {
		return first.id
	}
	if !c.lineNames || l.Func == "" {
		l.Func, l.Mangled = f.Symbol.Name, f.Symbol.Mangled
	}
	if f.Map != nil && f.Map.DSO.Kind == maps.JIT {
		// Given a name that equals its system name, pprof cuts out what
		// looks like C++ arguments, as in "py::<module>".
		l.Mangled = ""
	}
	id := c.function(l)
	if !known {
		c.enclosing.Put(f.Symbol, enclosing{l.File, int32(l.StartLine), id})
	}
	return id
}

// function returns the ID of the function of l.
func (c *codeTables) function(l objfile.Line) uint32 {
	c.hasStartLine = c.hasStartLine || l.StartLine > 0
	name := c.str(l.Func)
	systemName := name
	if l.Mangled != l.Func {
		systemName = c.str(l.Mangled)
	}
	c.functionBuf = appendFields(c.functionBuf[:0],
		field{functionName, name}, field{functionSystemName, systemName},
		field{functionFile, c.str(l.File)}, field{functionStartLine, uint64(l.StartLine)})
	n, _ := c.functions.add(c.functionBuf)
	return uint32(n + 1)
}

// mapping returns the ID of the mapping that stands for m, and what to add to
// an address of m to get one of that mapping.
func (c *codeTables) mapping(m *maps.Map) (id uint32, shift uint64) {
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
	if id = c.lastID; id == 0 || key != c.lastKey {
		id = c.mappingIDs[key]
	}
	if id == 0 {
		c.mappings = append(c.mappings, mapping{dso: m.DSO, start: m.Start, limit: limit, offset: key.offset})
		id = uint32(len(c.mappings))
		c.mappingIDs[key] = id
	}
	c.lastKey, c.lastID = key, id
	shared := &c.mappings[id-1]
	if spans {
		shared.start, shared.limit = min(shared.start, m.Start), max(shared.limit, limit)
		return id, 0
	}
	return id, shared.start - m.Start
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

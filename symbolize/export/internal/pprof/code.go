package pprof

import (
	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/escape"
	"github.com/perfsym/perfsym/internal/frames"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/export/internal/keyset"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// codeTables are the parts of a profile that describe code. Each entry's ID is
// its index plus one.
type codeTables struct {
	noInline  bool
	lineNames bool // name a function as its debug information does
	onlyNames bool // give a frame without a name no function

	strings     []string
	stringIndex map[string]uint64
	functions   keyset.Set[struct{}] // encoded, less the ID
	locations   keyset.Set[struct{}] // likewise
	mappingOf   []uint32             // by location: the ID of its mapping
	mappings    []mapping
	mappingIDs  map[mappingKey]uint32
	unnamed     map[uint32]bool // by the ID of a location

	// These spare most of the hashing of names.
	lastKey    mappingKey
	lastID     uint32
	mapMemo    batch.Memo[placement]
	symbolMemo batch.Memo[enclosing]
	funcMemo   batch.Memo[uint32] // the ID of an inlined function

	hasStartLine bool

	locationBuf, functionBuf []byte
}

func (c *codeTables) init(o Options) {
	c.noInline, c.lineNames, c.onlyNames = o.NoInline, o.PGO, o.PGO || o.PerfToProfile
	c.strings, c.stringIndex = []string{""}, map[string]uint64{"": 0}
	c.mappingIDs, c.unnamed = make(map[mappingKey]uint32), make(map[uint32]bool)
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

// location returns the ID of the location of a frame of rows.
func (c *codeTables) location(rows *batch.Batch, id batch.FrameID) uint32 {
	f := rows.Frame(id)
	addr := f.Addr
	if f.Caller && addr > 0 {
		addr--
	}
	var in placement
	if f.Map != nil {
		in = c.place(rows, &f, addr)
		if len(f.Lines) > 0 {
			c.mappings[in.id-1].hasLines = true
		}
	}
	b := appendFields(c.locationBuf[:0], field{locationMapping, uint64(in.id)}, field{locationAddress, addr + in.shift})
	if f.Symbol != nil {
		inlined, outer := frames.Split(&rows.Table, &f, c.noInline)
		for _, l := range inlined {
			b = appendLine(b, c.inlinedFunction(rows, l), l.Line, int(l.Column))
		}
		b = appendLine(b, c.enclosingFunction(rows, &f, outer), outer.Line, outer.Column)
	} else if !c.onlyNames {
		// pprof's flame graph skips a location that has no function. The lack of
		// a system name shows that this is no symbol.
		b = appendLine(b, c.function(objfile.Line{Func: frames.Label(&f)}), 0, 0)
	}
	c.locationBuf = b
	location := c.addLocation(b, in.id)
	if f.Symbol == nil {
		c.unnamed[location] = true
	}
	return location
}

// addLocation returns the ID of an encoded location, which lies in a mapping.
func (c *codeTables) addLocation(encoded []byte, mapping uint32) uint32 {
	n, _ := c.locations.Add(encoded)
	if n == len(c.mappingOf) {
		c.mappingOf = append(c.mappingOf, mapping)
	}
	return uint32(n + 1)
}

func appendLine(b []byte, function uint32, line, column int) []byte {
	return appendMessage(b, locationLine,
		field{lineFunction, uint64(function)}, field{lineLine, uint64(line)}, field{lineColumn, uint64(column)})
}

// inlinedFunction returns the ID of the function of an inlined call.
func (c *codeTables) inlinedFunction(rows *batch.Batch, l batch.Line) uint32 {
	id := &c.funcMemo.Funcs(rows)[l.Func]
	if *id == 0 {
		*id = c.function(frames.Inlined(&rows.Table, l))
	}
	return *id
}

// enclosing is the function that was made for the first frame of a symbol.
type enclosing struct {
	file      string
	startLine int32
	id        uint32
}

// enclosingFunction returns the ID of the function that holds f, at l.
func (c *codeTables) enclosingFunction(rows *batch.Batch, f *batch.Frame, l objfile.Line) uint32 {
	first := &c.symbolMemo.Symbols(rows)[f.SymbolID]
	if first.id != 0 && !c.lineNames && first.file == l.File && int(first.startLine) == l.StartLine {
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
	if first.id == 0 {
		*first = enclosing{l.File, int32(l.StartLine), id}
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
	n, _ := c.functions.Add(c.functionBuf)
	return uint32(n + 1)
}

package timeline

import (
	"path"
	"slices"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/frames"
	"github.com/perfsym/perfsym/internal/intern"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
)

// A category colours a frame. It is an index of categories.
type category uint8

const (
	other category = iota
	idle
	kernel
	native
	jit
)

// The viewer knows "Idle" by its name, and takes the grey one for the default.
var categories = [...]struct{ name, color string }{
	other: {"Other", "grey"}, idle: {"Idle", "transparent"},
	kernel: {"Kernel", "orange"}, native: {"Native", "blue"}, jit: {"JIT", "green"},
}

func categoryOf(f *batch.Frame) category {
	switch {
	case f.Mode == perfdata.ModeKernel || f.Mode == perfdata.ModeGuestKernel:
		return kernel
	case f.Map == nil:
		return other
	case f.Map.DSO.Kind == maps.JIT || f.Map.DSO.Kind == maps.Anon:
		return jit
	}
	return native
}

// none stands for a missing index.
const none = ^uint32(0)

// code holds the tables that describe code.
type code struct {
	noInline bool

	strings   intern.Table[string]
	resources intern.Table[string] // the paths of programs and libraries
	sources   intern.Table[string] // the paths of source files
	funcs     intern.Table[function]
	origins   []origin // by function
	frames    intern.Table[frame]

	// A frame of a batch is one frame here, and one more for each inlined call.
	runMemo batch.Memo[run]
	runs    []uint32

	// These spare most of the hashing of names.
	placeMemo            batch.Memo[uint32] // by map: its resource, plus one
	symbolMemo, funcMemo batch.Memo[known]

	rows    *batch.Batch
	byFrame []run
}

// A function is told from others as in a report: by its name and its library.
type function struct{ name, resource uint32 }

// An origin is where a function comes from.
type origin struct {
	source, line uint32
	jit          bool
}

// A frame is a line of a function. Leaving addresses out keeps stacks fewer.
type frame struct {
	function, line uint32
	depth          uint16 // of inlining
	category       category
	_              byte // without padding, a map hashes it in one piece
}

// A run is a part of code.runs, outermost frame first.
type run struct{ start, end uint32 }

// known is the function last found for a name, plus one.
type known uint32

// use says that the stacks to come are those of b.
func (c *code) use(b *batch.Batch) { c.rows, c.byFrame = b, c.runMemo.Frames(b) }

// appendPath appends the frames of a stack, root first.
func (c *code) appendPath(path []uint32, stack []batch.FrameID) []uint32 {
	for _, id := range slices.Backward(stack) {
		r := &c.byFrame[id]
		if r.end == 0 {
			*r = c.addRun(id)
		}
		path = append(path, c.runs[r.start:r.end]...)
	}
	return path
}

func (c *code) addRun(id batch.FrameID) run {
	rows, start := c.rows, len(c.runs)
	f := rows.Frame(id)
	category, resource := categoryOf(&f), c.resource(&f)
	inlined, outer := frames.Split(&rows.Table, &f, c.noInline)

	memo := new(known)
	if f.Symbol != nil {
		memo = &c.symbolMemo.Symbols(rows)[f.SymbolID]
	}
	fn := c.function(memo, frames.Label(&f), resource, category)
	c.runs = append(c.runs, c.frames.Add(frame{function: fn, line: c.line(fn, outer.File, outer.StartLine, outer.Line), category: category}))
	for i, l := range slices.Backward(inlined) {
		call := frames.Inlined(&rows.Table, l)
		fn := c.function(&c.funcMemo.Funcs(rows)[l.Func], call.Func, resource, category)
		c.runs = append(c.runs, c.frames.Add(frame{
			function: fn, line: c.line(fn, call.File, call.StartLine, call.Line), depth: uint16(len(inlined) - i), category: category,
		}))
	}
	return run{uint32(start), uint32(len(c.runs))}
}

func (c *code) resource(f *batch.Frame) uint32 {
	if f.Map == nil {
		return none
	}
	memo := &c.placeMemo.Maps(c.rows)[f.MapID]
	if *memo == 0 {
		*memo = c.resources.Add(frames.File(f)) + 1
	}
	return *memo - 1
}

func (c *code) function(memo *known, name string, resource uint32, cat category) uint32 {
	if *memo != 0 && c.funcs.List[*memo-1].resource == resource {
		return uint32(*memo - 1)
	}
	fn := c.funcs.Add(function{c.strings.Add(name), resource})
	if int(fn) == len(c.origins) {
		c.origins = append(c.origins, origin{source: none, jit: cat == jit})
	}
	*memo = known(fn + 1)
	return fn
}

// line returns the number to show for a line of a file, or 0. The format gives a
// function one file, which is the first that was seen, and a frame only a number.
func (c *code) line(fn uint32, file string, startLine, line int) uint32 {
	if file == "" {
		return 0
	}
	o := &c.origins[fn]
	if o.source == none {
		o.source, o.line = c.sources.Add(file), uint32(max(startLine, 0))
	}
	if c.sources.List[o.source] != file {
		return 0
	}
	return uint32(max(line, 0))
}

// idle returns the frame that is like f, but shows as idle time.
func (c *code) idle(f uint32) uint32 {
	waiting := c.frames.List[f]
	waiting.category = idle
	return c.frames.Add(waiting)
}

// encode writes the keys of the shared tables, all but the stacks.
func (c *code) encode(e *encoder) {
	frames := c.frames.List
	n := len(frames)
	e.table("frameTable", n)
	e.column("func", n, func(i int) { e.index(frames[i].function) })
	e.column("line", n, func(i int) { e.positive(frames[i].line) })
	e.column("inlineDepth", n, func(i int) { e.index(uint32(frames[i].depth)) })
	e.column("category", n, func(i int) { e.index(uint32(frames[i].category)) })
	e.constants(n, "-1", "address")
	e.constants(n, "0", "subcategory", "innerWindowID")
	e.constants(n, "null", "column", "nativeSymbol", "originalLocation")

	funcs := c.funcs.List
	n = len(funcs)
	e.text("},").table("funcTable", n)
	e.column("name", n, func(i int) { e.index(funcs[i].name) })
	e.column("resource", n, func(i int) { e.int(int(int32(funcs[i].resource))) }) // none is -1 here
	e.column("source", n, func(i int) { e.index(c.origins[i].source) })
	e.column("lineNumber", n, func(i int) { e.positive(c.origins[i].line) })
	e.column("isJS", n, func(i int) { e.bool(c.origins[i].jit) })
	e.constants(n, "false", "relevantForJS")
	e.constants(n, "null", "columnNumber", "originalLocation")

	// With no entry in "libs", the viewer has nothing to ask a symbol server for.
	n = len(c.resources.List)
	e.text("},").table("resourceTable", n)
	e.column("name", n, func(i int) { e.index(c.strings.Add(path.Base(c.resources.List[i]))) })
	e.constants(n, "1", "type") // a library
	e.constants(n, "null", "lib", "host")

	n = len(c.sources.List)
	e.text("},").table("sources", n)
	e.column("filename", n, func(i int) { e.index(c.strings.Add(c.sources.List[i])) })
	e.constants(n, "1", "startLine", "startColumn")
	e.constants(n, "null", "id", "sourceMapURL", "content")

	e.text("},").table("nativeSymbols", 0)
	e.constants(0, "", "libIndex", "address", "name", "functionSize")
	e.text("},").table("sourceLocationTable", 0)
	e.constants(0, "", "source", "line", "column")
	e.text("}").column("stringArray", len(c.strings.List), func(i int) { e.name(c.strings.List[i]) })
}

package report

import (
	"cmp"
	"encoding/binary"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/perfsym/perfsym/cmd/internal/funcname"
	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/frames"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// A part is some of the cells of a row: those that come from a frame, or those
// that come from the rest of a sample. Equal parts share a pointer.
type part struct {
	cells  []string // one for each key; those of the other sort of part are empty
	latest *row     // that a frame's part was in; nearly always the next one too
}

// A function is a name in a stack. Equal ones share a pointer.
type function struct {
	name    string
	inlined bool
	focus   bool // it is the one at the root of the tree
}

// code is what one frame stands for.
type code struct {
	self  *part       // takes its self share; nil if it is left out
	parts []*part     // each takes a total share
	funcs []*function // innermost first; only if stacks are walked
}

// symbolCode is the code of a symbol that was seen in a DSO.
type symbolCode struct {
	dso  *maps.DSO
	code *code
}

// cells makes the parts of frames and samples.
type cells struct {
	*Options
	needsLines bool

	parts   map[string]*part
	funcs   map[function]*function
	frames  batch.Memo[*code]
	symbols batch.Memo[symbolCode]
	threads batch.Memo[*part]

	key    []byte
	values []string
}

// part returns the part whose cells value gives.
func (c *cells) part(value func(Key) string) *part {
	c.key, c.values = c.key[:0], c.values[:0]
	for _, k := range c.By {
		v := value(k)
		c.key, c.values = append(binary.AppendUvarint(c.key, uint64(len(v))), v...), append(c.values, v)
	}
	p := c.parts[string(c.key)]
	if p == nil {
		p = &part{cells: slices.Clone(c.values)}
		c.parts[string(c.key)] = p
	}
	return p
}

// context returns the part of a sample that is not of its code.
func (c *cells) context(b *batch.Batch, s *batch.Row) *part {
	t, d := b.Threads[s.Thread], b.Detail(s)
	return c.part(func(k Key) string {
		switch k {
		case Symbol, File, Line:
			return ""
		case Command:
			return t.Comm
		case Thread:
			return strconv.Itoa(t.TID) + ":" + t.Comm
		case CPU:
			if s.CPU >= 0 {
				return strconv.Itoa(int(s.CPU))
			}
		case Wait:
			if s.Wait == 0 {
				return "running"
			}
			return s.Wait.String()
		case Cgroup:
			if d.Cgroup != "" {
				return d.Cgroup
			}
		case Data:
			if d.HasData {
				return dataCell(b.Frame(d.Data))
			}
		default:
			name, _ := k.field()
			if field := b.Events[s.Event].Format.Field(name); field != nil {
				return field.Value(d.Raw).String()
			}
		}
		return frames.Unknown
	})
}

func dataCell(f batch.Frame) string {
	if f.Symbol != nil {
		return f.Symbol.Name
	}
	text := "0x" + strconv.FormatUint(f.Addr, 16)
	if f.Map != nil {
		text += " " + frames.Label(&f)
	}
	return text
}

// code returns what a frame stands for.
func (c *cells) code(b *batch.Batch, id batch.FrameID) *code {
	f := b.Frame(id)
	if f.Symbol != nil && f.Map != nil && !c.needsLines {
		// All frames of a symbol are alike, and symbols are far fewer.
		first := &c.symbols.Symbols(b)[f.SymbolID]
		if first.code == nil {
			*first = symbolCode{f.Map.DSO, c.split(&b.Table, &f)}
		}
		if first.dso == f.Map.DSO {
			return first.code
		}
	}
	return c.split(&b.Table, &f)
}

func (c *cells) split(t *batch.Table, f *batch.Frame) *code {
	file, result := frames.File(f), new(code)
	if c.acrossRuns {
		// An address tells nothing about another build.
		f.Start, file = 0, lastingName(f, file)
	}
	wanted := c.Files.AllowsFile(file)
	add := func(fn function, mangled string, at objfile.Line) *part {
		whole := fn.name
		if c.acrossRuns {
			fn = function{name: funcname.Lasting(whole)} // only one build may have inlined it
		}
		if c.walksStacks() {
			fn.focus = fn.name == c.focus() || mangled != "" && mangled == c.focus()
			result.funcs = append(result.funcs, c.function(fn))
		}
		if !wanted || len(c.Symbols) > 0 && !slices.Contains(c.Symbols, fn.name) && !slices.Contains(c.Symbols, whole) {
			return nil
		}
		p := c.part(func(k Key) string {
			switch k {
			case Symbol:
				return fn.String()
			case File:
				return file
			case Line:
				return c.position(at)
			}
			return ""
		})
		result.parts = append(result.parts, p)
		return p
	}
	inlined, outer := frames.Split(t, f, c.NoInline)
	for _, l := range inlined {
		call := frames.Inlined(t, l)
		add(function{name: call.Func, inlined: true}, call.Mangled, call)
	}
	var mangled string
	if f.Symbol != nil {
		mangled = f.Symbol.Mangled
	}
	result.self = add(function{name: frames.Label(f)}, mangled, outer)
	if c.By.has(Line) && len(result.parts) > 0 {
		result.self = result.parts[0]
	}
	return result
}

// lastingName returns what the file of f is called in any run.
func lastingName(f *batch.Frame, file string) string {
	if f.Map != nil && f.Map.DSO.Kind == maps.JIT {
		return "[JIT]" // its name holds a PID
	}
	return path.Base(file)
}

func (c *cells) position(l objfile.Line) string {
	if l.File == "" {
		return frames.Unknown
	}
	return l.File + ":" + strconv.Itoa(l.Line)
}

func (c *cells) function(fn function) *function {
	p := c.funcs[fn]
	if p == nil {
		p = new(fn)
		c.funcs[fn] = p
	}
	return p
}

// String returns the name of fn, and says if it was inlined.
func (fn function) String() string {
	if fn.inlined {
		return fn.name + " (inlined)"
	}
	return fn.name
}

// similar returns the shortest few names of functions that contain text.
func (c *cells) similar(text string) (names []string) {
	for fn := range c.funcs {
		if strings.Contains(fn.name, text) {
			names = append(names, fn.name)
		}
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	names = slices.Compact(names)
	return names[:min(len(names), 5)]
}

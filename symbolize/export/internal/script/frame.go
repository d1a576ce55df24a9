package script

import (
	"path"
	"strconv"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/escape"
	"github.com/perfsym/perfsym/internal/frames"
	"github.com/perfsym/perfsym/internal/grow"
	field "github.com/perfsym/perfsym/internal/scriptfields"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/export/internal/textcache"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// A style is how frames are written with one set of fields.
type style struct {
	fields   field.Set
	noInline bool

	frames cache // the lines of a chain
	leaves cache // the end of the line of a sample without one
	ends   cache // of branches
}

func (s *writer) styleOf(fields field.Set) *style {
	fields &= field.Code | field.SrcLine | field.BrStack
	st := s.styles[fields]
	if st == nil {
		// Without a name or a line, an inlined call would only repeat an address.
		st = &style{fields: fields, noInline: s.NoInline || !fields.Has(field.Sym|field.SrcLine)}
		st.frames.Render, st.frames.Small = st.appendFrame, !st.noInline
		st.leaves.Render, st.ends.Render = st.appendLeaf, st.appendEnd
		s.styles[fields] = st
	}
	return st
}

// A cache learns of a batch only when it is needed, since most recordings have
// no use for most caches.
type cache struct {
	textcache.Cache
	batch int // the number of the one that it knows
}

func (c *cache) use(rows *batch.Batch, number int) *textcache.Cache {
	if c.batch != number {
		c.Use(rows)
		c.batch = number
	}
	return &c.Cache
}

func (st *style) appendLeaf(b []byte, t *batch.Table, f batch.Frame) []byte {
	var innermost objfile.Line
	if len(f.Lines) > 0 {
		innermost = t.Position(f.Lines[0])
	}
	b = st.appendName(appendAddr(append(b, ' '), f.Addr), &f, frames.Name(&f))
	return st.appendSource(st.appendFile(b, &f), &f, innermost)
}

// appendFrame appends the lines of one frame of a chain.
func (st *style) appendFrame(b []byte, t *batch.Table, f batch.Frame) []byte {
	addr := fileAddr(&f)
	inlined, outer := frames.Split(t, &f, st.noInline)
	for _, l := range inlined {
		call := frames.Inlined(t, l)
		b = st.appendName(appendAddr(append(b, '\t'), addr), &f, call.Func)
		b = append(st.appendSource(b, &f, call), " (inlined)\n"...)
	}
	b = st.appendName(appendAddr(append(b, '\t'), addr), &f, frames.Name(&f))
	return append(st.appendSource(st.appendFile(b, &f), &f, outer), '\n')
}

// fileAddr returns the offset of f in its program or library, or else its address.
func fileAddr(f *batch.Frame) uint64 {
	if m := f.Map; m != nil && (m.DSO.Kind == maps.File || m.DSO.Kind == maps.VDSO) {
		return f.Addr + m.Offset - m.Start
	}
	return f.Addr
}

func appendAddr(b []byte, addr uint64) []byte {
	return grow.Pad(strconv.AppendUint(b, addr, 16), len(b), 16, ' ')
}

func (st *style) appendName(b []byte, f *batch.Frame, name string) []byte {
	if !st.fields.Has(field.Sym) {
		return b
	}
	b = escape.Append(append(b, ' '), name)
	if f.Symbol != nil && st.fields.Has(field.SymOff) {
		b = strconv.AppendUint(append(b, "+0x"...), f.Offset, 16)
	}
	return b
}

func (st *style) appendFile(b []byte, f *batch.Frame) []byte {
	if !st.fields.Has(field.DSO) {
		return b
	}
	return append(escape.Append(append(b, " ("...), frames.File(f)), ')')
}

// appendSource starts a line for a source position, or without one for the
// place of f in its file.
func (st *style) appendSource(b []byte, f *batch.Frame, l objfile.Line) []byte {
	if !st.fields.Has(field.SrcLine) || f.Map == nil {
		return b
	}
	b = append(b, "\n  "...)
	if l.File != "" {
		return strconv.AppendInt(append(escape.Append(b, path.Base(l.File)), ':'), int64(l.Line), 10)
	}
	addr := fileAddr(f)
	if f.Symbol != nil && f.Map.DSO.Kind == maps.File {
		addr = f.Symbol.Addr + f.Offset
	}
	b = append(escape.Append(b, path.Base(frames.File(f))), '[')
	return append(strconv.AppendUint(b, addr, 16), ']')
}

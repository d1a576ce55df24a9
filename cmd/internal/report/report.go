// Package report prints a table of where the samples of a recording fall.
package report

import (
	"io"
	"slices"
	"strconv"

	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/internal/events"
	"github.com/perfsym/perfsym/internal/frames"
	"github.com/perfsym/perfsym/internal/ptrmap"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// Options configure [Write]. Zero means the defaults.
type Options struct {
	By         Keys // if empty, Symbol and File
	NoChildren bool // show only self shares
	NoInline   bool // give inlined calls no rows
	// Top is the most rows of a table. Zero means what fits the screen, and a
	// negative number all.
	Top    int
	Screen console.Screen // to fit the table to
}

// NeedsLines reports whether the report uses [symbolize.Frame.Lines].
func (o *Options) NeedsLines() bool {
	by := o.keys()
	return by.has(Line) || by.has(Symbol) && !o.NoInline && !o.NoChildren
}

// NeedsCallers reports whether the report uses more than the sampled frames.
// Without a key that differs along a stack, total and self are the same.
func (o *Options) NeedsCallers() bool {
	by := o.keys()
	return !o.NoChildren && (by.has(Symbol) || by.has(File) || by.has(Line))
}

func (o *Options) keys() Keys {
	if len(o.By) == 0 {
		return Keys{Symbol, File}
	}
	return o.By
}

// Write reads src and writes a table for each event that has samples.
//
// Shares are of the sum of the periods. A sample's self share goes to the
// function that encloses its address, and to the innermost source line. Its
// total share goes once to each row that its stack touches, inlined calls too.
func Write(w io.Writer, src symbolize.Source, o Options) error {
	o.By = o.keys()
	o.NoChildren = !o.NeedsCallers()
	c := &counter{Options: o, needsLines: o.NeedsLines(), parts: make(map[cells]*part), rows: make(map[rowKey]*row)}
	if err := relay.Run(src, relay.Sink{Use: c.add}); err != nil {
		return err
	}
	return c.write(w, c.events.Order(src.Info()))
}

// cells are the values of some keys. The others are empty.
type cells [numKeys]string

// A part is the cells that come from a frame, or those that come from a thread.
type part struct {
	cells  cells
	latest *row // that a frame's part was in; nearly always the next one too
}

type rowKey struct {
	table        *table
	thread, code *part
}

type row struct {
	rowKey
	self, total uint64 // sums of periods
	samples     uint64 // in self
	counted     uint64 // the number of the last sample in total
}

// A table is the rows of one event.
type table struct {
	rows            []*row
	samples, period uint64
}

// frameParts are the parts of one frame. The first takes its self share.
type frameParts []*part

// symbolParts are the parts of a symbol that was seen in a DSO.
type symbolParts struct {
	dso   *maps.DSO
	parts frameParts
}

type counter struct {
	Options
	needsLines bool
	symbols    ptrmap.Map[objfile.Symbol, symbolParts]
	events     events.Table
	tables     []*table // by event
	parts      map[cells]*part
	rows       map[rowKey]*row
	threads    ptrmap.Map[maps.Thread, *part]
	frames     ptrmap.Map[symbolize.Frame, frameParts]
}

func (c *counter) add(samples []relay.Sample) error {
	for i := range samples {
		s := &samples[i]
		n := c.events.Number(s.Event)
		if n == len(c.tables) {
			c.tables = append(c.tables, new(table))
		}
		t := c.tables[n]
		t.samples++
		t.period += s.Period

		thread := c.threadPart(s.Thread)
		leaf := c.row(t, thread, c.frameParts(s.Stack.Frames[0])[0])
		leaf.samples++
		leaf.self += s.Period
		if c.NoChildren {
			continue
		}
		for _, f := range s.Stack.Frames {
			for _, code := range c.frameParts(f) {
				if r := c.row(t, thread, code); r.counted != t.samples {
					r.counted = t.samples
					r.total += s.Period
				}
			}
		}
	}
	return nil
}

func (c *counter) row(t *table, thread, code *part) *row {
	if r := code.latest; r != nil && r.table == t && r.thread == thread {
		return r
	}
	key := rowKey{t, thread, code}
	r := c.rows[key]
	if r == nil {
		r = &row{rowKey: key}
		c.rows[key] = r
		t.rows = append(t.rows, r)
	}
	code.latest = r
	return r
}

// part returns the part with those of the cells that the report shows.
func (c *counter) part(all cells) *part {
	var shown cells
	for _, k := range c.By {
		shown[k] = all[k]
	}
	p := c.parts[shown]
	if p == nil {
		p = &part{cells: shown}
		c.parts[shown] = p
	}
	return p
}

func (c *counter) threadPart(t *maps.Thread) *part {
	p, ok := c.threads.Get(t)
	if !ok {
		p = c.part(cells{Command: t.Comm, Thread: strconv.Itoa(t.TID) + ":" + t.Comm})
		c.threads.Put(t, p)
	}
	return p
}

func (c *counter) frameParts(f *symbolize.Frame) frameParts {
	if f.Symbol != nil && f.Map != nil && !c.needsLines {
		// All frames of a symbol are alike, and symbols are far fewer.
		first, ok := c.symbols.Get(f.Symbol)
		if !ok {
			first = symbolParts{f.Map.DSO, c.split(f)}
			c.symbols.Put(f.Symbol, first)
		}
		if first.dso == f.Map.DSO {
			return first.parts
		}
	}
	parts, ok := c.frames.Get(f)
	if !ok {
		parts = c.split(f)
		c.frames.Put(f, parts)
	}
	return parts
}

func (c *counter) split(f *symbolize.Frame) frameParts {
	file := frames.File(f)
	inlined, outer := frames.Split(f, c.NoInline)
	parts := make(frameParts, 0, len(inlined)+1)
	for _, l := range inlined {
		parts = append(parts, c.part(cells{Symbol: frames.InlinedName(l) + " (inlined)", File: file, Line: c.position(l)}))
	}
	parts = append(parts, c.part(cells{Symbol: f.Name(), File: file, Line: c.position(outer)}))
	if !c.By.has(Line) {
		slices.Reverse(parts)
	}
	return parts
}

func (c *counter) position(l objfile.Line) string {
	if l.File == "" || !c.By.has(Line) {
		return frames.Unknown
	}
	return l.File + ":" + strconv.Itoa(l.Line)
}

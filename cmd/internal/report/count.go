package report

import (
	"slices"
	"strconv"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/events"
	"github.com/perfsym/perfsym/internal/frames"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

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
	events     events.Table
	tables     []*table // by event
	parts      map[cells]*part
	rows       map[rowKey]*row
	threads    batch.Memo[*part]
	frames     batch.Memo[frameParts]
	symbols    batch.Memo[symbolParts]
}

func (c *counter) add(b *batch.Batch) error {
	byThread, byFrame := c.threads.Threads(b), c.frames.Frames(b)
	partsOf := func(id batch.FrameID) frameParts {
		if byFrame[id] == nil {
			byFrame[id] = c.frameParts(b, id)
		}
		return byFrame[id]
	}
	for i := range b.Rows {
		s := &b.Rows[i]
		n := c.events.Number(b.Events[s.Event])
		if n == len(c.tables) {
			c.tables = append(c.tables, new(table))
		}
		t := c.tables[n]
		t.samples++
		t.period += s.Period

		if byThread[s.Thread] == nil {
			byThread[s.Thread] = c.threadPart(b.Threads[s.Thread])
		}
		thread, stack := byThread[s.Thread], b.Stack(s)
		leaf := c.row(t, thread, partsOf(stack[0])[0])
		leaf.samples++
		leaf.self += s.Period
		if c.NoChildren {
			continue
		}
		for _, id := range stack {
			for _, code := range partsOf(id) {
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
	return c.part(cells{Command: t.Comm, Thread: strconv.Itoa(t.TID) + ":" + t.Comm})
}

func (c *counter) frameParts(b *batch.Batch, id batch.FrameID) frameParts {
	f := b.Frame(id)
	if f.Symbol != nil && f.Map != nil && !c.needsLines {
		// All frames of a symbol are alike, and symbols are far fewer.
		first := &c.symbols.Symbols(b)[f.SymbolID]
		if first.parts == nil {
			*first = symbolParts{f.Map.DSO, c.split(&b.Table, &f)}
		}
		if first.dso == f.Map.DSO {
			return first.parts
		}
	}
	return c.split(&b.Table, &f)
}

func (c *counter) split(t *batch.Table, f *batch.Frame) frameParts {
	file := frames.File(f)
	inlined, outer := frames.Split(t, f, c.NoInline)
	parts := make(frameParts, 0, len(inlined)+1)
	for _, l := range inlined {
		call := frames.Inlined(t, l)
		parts = append(parts, c.part(cells{Symbol: call.Func + " (inlined)", File: file, Line: c.position(call)}))
	}
	parts = append(parts, c.part(cells{Symbol: frames.Name(f), File: file, Line: c.position(outer)}))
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

package report

import (
	"slices"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/events"
	"github.com/perfsym/perfsym/perfdata"
)

// A weight sums up some samples.
type weight struct {
	samples, period uint64
	variance        float64 // of the sum of the periods: the sampling noise
}

func (w *weight) add(more weight) {
	w.samples += more.samples
	w.period += more.period
	w.variance += more.variance
}

// A table is the rows of one event.
type table struct {
	event    *perfdata.Event
	measured bool // its samples are waits
	weight
	rows     []*row
	branches uint64
	tree     node // around the function in focus
}

// weigh returns the weight of one sample. Samples come at random, so each adds the
// square of its period to the variance. Waits add nothing: every one is measured.
func (t *table) weigh(period uint64) weight {
	if t.measured {
		return weight{1, period, 0}
	}
	return weight{1, period, float64(period) * float64(period)}
}

// hasStacks reports whether the event was recorded with any source of callers.
func (t *table) hasStacks() bool {
	return t.measured || t.event.Attr.SampleType&(perfdata.SampleCallchain|perfdata.SampleStackUser|perfdata.SampleBranchStack) != 0
}

// percent returns a part of the table's periods as a share.
func (t *table) percent(period uint64) float64 {
	return 100 * float64(period) / float64(max(t.period, 1))
}

type rowKey struct {
	table         *table
	context, code *part
	target        *part // of a branch; else nil
}

type row struct {
	rowKey
	self, total weight
	counted     uint64 // the number of the last sample in total

	stacks         *node  // those of self, if they are listed
	missed, cycles uint64 // of a branch: mispredictions, and the sum of its cycles
}

// A counter sums samples by row.
type counter struct {
	*Options
	cells  cells
	events events.Table
	tables []*table // by event
	rows   map[rowKey]*row
	path   []*function

	touched uint64 // keeps the compiler from dropping the loads of touch
}

func newCounter(o *Options) *counter {
	return &counter{
		Options: o, rows: make(map[rowKey]*row),
		cells: cells{Options: o, needsLines: o.NeedsLines(), parts: make(map[string]*part), funcs: make(map[function]*function)},
	}
}

func (c *counter) add(b *batch.Batch) error {
	byThread, byFrame := c.cells.threads.Threads(b), c.cells.frames.Frames(b)
	codeOf := func(id batch.FrameID) *code {
		if byFrame[id] == nil {
			byFrame[id] = c.cells.code(b, id)
		}
		return byFrame[id]
	}
	c.touch(b, byFrame)
	perSample, totals, walks := slices.ContainsFunc(c.By, Key.ofSample), c.hasTotals(), c.walksStacks()
	for i := range b.Rows {
		s := &b.Rows[i]
		n := c.events.Number(b.Events[s.Event])
		if n == len(c.tables) {
			e := b.Events[s.Event]
			c.tables = append(c.tables, &table{event: e, measured: events.IsWait(e)})
		}
		t, stack := c.tables[n], b.Stack(s)
		w := t.weigh(s.Period)
		t.add(w)
		if perSample || byThread[s.Thread] == nil {
			byThread[s.Thread] = c.cells.context(b, s)
		}
		key := rowKey{table: t, context: byThread[s.Thread]}
		if walks {
			c.path = c.path[:0]
			for _, id := range stack {
				c.path = append(c.path, codeOf(id).funcs...)
			}
		}
		switch {
		case c.Branches:
			c.addBranches(key, b.Detail(s).Branches, codeOf)
			continue
		case walks && !c.Stacks.On:
			c.addToTree(&t.tree, w)
			continue
		}
		if self := codeOf(stack[0]).self; self != nil {
			r := c.row(key, self)
			r.self.add(w)
			if walks {
				c.addStack(r, w)
			}
		}
		for i := 0; totals && i < len(stack); i++ {
			for _, code := range codeOf(stack[i]).parts {
				if r := c.row(key, code); r.counted != t.samples {
					r.counted = t.samples
					r.total.add(w)
				}
			}
		}
	}
	return nil
}

// touch brings the rows that the samples of b are likely to count for into the
// processor's cache. Each takes four loads, one after the other. Here, those of
// many samples wait for memory at the same time.
func (c *counter) touch(b *batch.Batch, byFrame []*code) {
	var sum uint64
	for i := range b.Rows {
		if code := byFrame[b.Stack(&b.Rows[i])[0]]; code != nil && code.self != nil && code.self.latest != nil {
			sum += code.self.latest.self.samples
		}
	}
	c.touched = sum
}

func (c *counter) addBranches(key rowKey, branches []batch.Branch, codeOf func(batch.FrameID) *code) {
	for _, br := range branches {
		if br.Record.From == 0 && br.Record.To == 0 {
			continue // an unused register
		}
		key.table.branches++
		from := codeOf(br.From).self
		key.target = codeOf(br.To).self
		if from == nil || key.target == nil {
			continue
		}
		r := c.row(key, from)
		r.self.add(key.table.weigh(1))
		r.cycles += uint64(br.Record.Cycles)
		if br.Record.Mispredicted {
			r.missed++
		}
	}
}

// row returns the row that has the given code, and is otherwise like key.
func (c *counter) row(key rowKey, code *part) *row {
	key.code = code
	if r := code.latest; r != nil && r.rowKey == key {
		return r
	}
	r := c.rows[key]
	if r == nil {
		r = &row{rowKey: key}
		c.rows[key] = r
		key.table.rows = append(key.table.rows, r)
	}
	code.latest = r
	return r
}

package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/internal/events"
)

// chromeLines is the height of a table without its rows, and of what the command
// prints below it.
const chromeLines = 10

func share(percent float64) string { return fmt.Sprintf("%.2f%%", percent) }

// describe says how much t holds.
func (t *table) describe() string {
	amount := console.Count(t.period, "event")
	if events.IsTime(t.event) {
		amount = fmt.Sprintf("%.3f s", float64(t.period)/1e9)
	}
	return console.Count(t.samples, "sample") + ", " + amount
}

// cells returns the value of each key for r.
func (r *row) cells() []string {
	cells := make([]string, len(r.code.cells))
	for i := range cells {
		cells[i] = r.code.cells[i] + r.context.cells[i]
	}
	return cells
}

// rank returns the weight by which r is ranked.
func (c *Counts) rank(r *row) weight {
	if c.hasTotals() {
		return r.total
	}
	return r.self
}

// fitting returns how many of n rows to show in one of so many tables.
func (c *Counts) fitting(n, tables int) int {
	switch {
	case c.Top > 0:
		return min(n, c.Top)
	case c.Top == 0 && c.Screen.Height > 0 && !c.JSON:
		return min(n, max(c.Screen.Height/tables-chromeLines, 10))
	}
	return n
}

// shown returns the rows of t to show, in order. A row's share is of whole.
func (c *Counts) shown(t *table, whole uint64) []*row {
	slices.SortFunc(t.rows, func(a, b *row) int {
		n := cmp.Or(cmp.Compare(b.total.period, a.total.period), cmp.Compare(b.self.period, a.self.period), cmp.Compare(b.self.samples, a.self.samples))
		if n == 0 {
			n = cmp.Or(slices.Compare(a.code.cells, b.code.cells), slices.Compare(a.context.cells, b.context.cells))
		}
		if n == 0 && c.Branches {
			n = slices.Compare(a.target.cells, b.target.cells)
		}
		return n
	})
	rows := t.rows
	if i := slices.IndexFunc(rows, func(r *row) bool { return 100*float64(c.rank(r).period) < c.Limit*float64(whole) }); i >= 0 {
		rows = rows[:i]
	}
	return rows[:c.fitting(len(rows), len(c.tables))]
}

func (c *Counts) writeTable(out io.Writer, t *table) {
	first := 1 // the first of the columns of numbers that is shown
	if c.hasTotals() {
		first = 0
	}
	rows, g := c.shown(t, t.period), c.newGrid([]string{"  Total", "   Self", "Samples"}[first:]...)
	for _, r := range rows {
		if !c.JSON {
			g.add(r.cells(), []string{share(t.percent(r.total.period)), share(t.percent(r.self.period)), fmt.Sprint(r.self.samples)}[first:]...)
			g.below(c.stackLines(r))
			continue
		}
		o := newObject(t).cells("", c.By, r.cells()).count("samples", r.self.samples).weight("self", r.self.period)
		if c.hasTotals() {
			o = o.weight("total", r.total.period)
		}
		if c.Stacks.On {
			o = o.list("stacks", c.stackLines(r))
		}
		o.write(out)
	}
	if !c.JSON {
		g.write(out, len(t.rows)-len(rows))
	}
}

// writeBranches writes the branches of t. Each counts once, whatever the period
// of its sample.
func (c *Counts) writeBranches(out io.Writer, t *table) {
	rows, g := c.shown(t, t.branches), c.newGrid("  Share", "Branches", "Mispredicted", "Cycles")
	var targets Keys
	for i, k := range c.By {
		if k.ofCode() {
			targets = append(targets, k)
			g.columns[i].heading = "From " + string(k)
			g.columns = append(g.columns, column{"To " + string(k), k == File})
		}
	}
	for _, r := range rows {
		var to []string
		for _, k := range targets {
			to = append(to, r.target.cells[slices.Index(c.By, k)])
		}
		n := float64(r.self.samples)
		percent := 100 * n / float64(t.branches)
		if c.JSON {
			newObject(t).cells("", c.By, r.cells()).cells("to_", targets, to).count("branches", r.self.samples).
				number("percent", percent).count("mispredicted", r.missed).count("cycles", r.cycles).write(out)
		} else {
			g.add(append(r.cells(), to...), share(percent), fmt.Sprint(r.self.samples), share(100*float64(r.missed)/n), fmt.Sprintf("%.1f", float64(r.cycles)/n))
		}
	}
	if !c.JSON {
		g.write(out, len(t.rows)-len(rows))
	}
}

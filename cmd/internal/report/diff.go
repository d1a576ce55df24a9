package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/perfsym/perfsym/internal/escape"
	"github.com/perfsym/perfsym/internal/events"
)

// ForDiff returns the options with which to count each side of [WriteDiff]. By
// default, rows are then matched by the name of their function alone.
func (o Options) ForDiff() Options {
	if len(o.By) == 0 {
		o.By = Keys{Symbol}
	}
	o.acrossRuns = true
	return o
}

// sigmas is by how many standard deviations a change must exceed sampling noise.
// With fewer, one of a few hundred unchanged functions would seem to have changed.
const sigmas = 3

// A change is a row as it was before and after.
type change struct {
	cells []string
	sides [2]weight
	// The changes in share, in percentage points, and in the sum of the periods,
	// and whether sampling noise explains each.
	share, period           float64
	shareNoise, periodNoise bool
}

// noisy reports whether either table has sampling noise.
func noisy(tables [2]*table) bool { return tables[0].variance+tables[1].variance > 0 }

// measure works out a change between two tables.
//
// The noise is the larger of two estimates: from each side's own samples, and from
// both sides together, as if nothing had changed. The first alone would take a row
// that a short recording happens to miss for one that is gone.
func (ch *change) measure(tables [2]*table) {
	before, after := ch.sides[0], ch.sides[1]
	ch.share = tables[1].percent(after.period) - tables[0].percent(before.period)
	ch.period = float64(after.period) - float64(before.period)
	if !noisy(tables) {
		return
	}
	var ownShare float64   // the variance of the change in share, by the first estimate
	var n, step [2]float64 // each table is worth n samples with the period step
	var hits float64       // how many of all those are in the row
	for i, w := range ch.sides {
		all := tables[i].weight
		sum := float64(max(all.period, 1))
		s := float64(w.period) / sum
		ownShare += ((1-s)*(1-s)*w.variance + s*s*(all.variance-w.variance)) / (sum * sum)
		step[i] = max(all.variance/sum, 1)
		n[i] = sum / step[i]
		hits += s * n[i]
	}
	s := hits / (n[0] + n[1])
	ch.shareNoise = math.Abs(ch.share) <= 100*sigmas*math.Sqrt(max(ownShare, s*(1-s)*(1/n[0]+1/n[1]), 0))
	ch.periodNoise = math.Abs(ch.period) <= sigmas*math.Sqrt(max(before.variance+after.variance, hits*step[0]*step[1]))
}

// WriteDiff writes, for each event that both sides have, the rows by how much
// their share changed or, with absolute set, their weight.
func WriteDiff(w io.Writer, before, after *Counts, absolute bool) error {
	var pairs [][2]*table
	var names [2][]string
	for i, c := range [...]*Counts{before, after} {
		for _, t := range c.tables {
			names[i] = append(names[i], events.Name(t.event))
		}
	}
	for i, name := range names[1] {
		j := slices.Index(names[0], name)
		if j < 0 {
			j = slices.IndexFunc(before.tables, func(t *table) bool { return events.Alike(t.event, after.tables[i].event) })
		}
		if j >= 0 {
			pairs = append(pairs, [2]*table{before.tables[j], after.tables[i]})
		}
	}
	if len(pairs) == 0 {
		return fmt.Errorf("no event has samples in both recordings: the first has %s, and the second %s",
			cmp.Or(strings.Join(names[0], ", "), "none"), cmp.Or(strings.Join(names[1], ", "), "none"))
	}
	after.checkChoice(slices.Concat(before.tables, after.tables))
	out := bufio.NewWriter(w)
	for i, pair := range pairs {
		if i > 0 && !after.JSON {
			fmt.Fprintln(out)
		}
		after.writeChanges(out, pair, after.changes(pair, absolute), len(pairs))
	}
	return out.Flush()
}

// changes matches the rows of two tables, and returns the largest change first.
func (c *Counts) changes(tables [2]*table, absolute bool) []*change {
	var changes []*change
	byCells := make(map[string]*change)
	for side, t := range tables {
		for _, r := range t.rows {
			cells := r.cells()
			key := fmt.Sprintf("%q", cells)
			if byCells[key] == nil {
				byCells[key] = &change{cells: cells}
				changes = append(changes, byCells[key])
			}
			byCells[key].sides[side] = c.rank(r)
		}
	}
	for _, ch := range changes {
		ch.measure(tables)
	}
	size := func(ch *change) float64 {
		if absolute {
			return math.Abs(ch.period)
		}
		return math.Abs(ch.share)
	}
	slices.SortFunc(changes, func(a, b *change) int { return cmp.Or(cmp.Compare(size(b), size(a)), slices.Compare(a.cells, b.cells)) })
	return slices.DeleteFunc(changes, func(ch *change) bool {
		return max(tables[0].percent(ch.sides[0].period), tables[1].percent(ch.sides[1].period)) < c.Limit
	})
}

func (c *Counts) writeChanges(out io.Writer, tables [2]*table, changes []*change, count int) {
	before, after := tables[0], tables[1]
	shown := changes[:c.fitting(len(changes), count)]
	if c.JSON {
		for _, ch := range shown {
			o := newObject(before).cells("", c.By, ch.cells).weight("before", ch.sides[0].period)
			o.table = after
			o.weight("after", ch.sides[1].period).flag("share_is_noise", ch.shareNoise).flag("weight_is_noise", ch.periodNoise).write(out)
		}
		return
	}
	amount := func(format string, period float64) string {
		if events.IsTime(after.event) {
			return fmt.Sprintf(format+".3fs", period/1e9)
		}
		return fmt.Sprintf(format+".0f", period)
	}
	mark := map[bool]string{true: "~", false: " "}
	fmt.Fprintf(out, "%s: before %s; after %s\n", escape.String(events.Name(after.event)), before.describe(), after.describe())
	g := c.newGrid("Before", "After", "Change ", "Before", "After", "Change ")
	for _, ch := range shown {
		was, is := ch.sides[0].period, ch.sides[1].period
		g.add(ch.cells, share(before.percent(was)), share(after.percent(is)), fmt.Sprintf("%+.2f%%", ch.share)+mark[ch.shareNoise],
			amount("%", float64(was)), amount("%", float64(is)), amount("%+", ch.period)+mark[ch.periodNoise])
	}
	g.write(out, len(changes)-len(shown))
	if noisy(tables) {
		fmt.Fprintln(out, "(~ marks a change that sampling noise explains)")
	}
}

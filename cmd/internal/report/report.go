// Package report prints where the samples of a recording fall: as a table, as a
// tree around one function, or as the change between two recordings.
package report

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/cmd/internal/filter"
	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/escape"
	"github.com/perfsym/perfsym/internal/events"
	"github.com/perfsym/perfsym/internal/frames"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

// Options configure [Write]. Zero means the defaults.
type Options struct {
	By         Keys // if empty, Symbol and File
	NoChildren bool // show only self shares
	NoInline   bool // give inlined calls no rows
	// Files and Symbols, unless they are empty, limit the rows to the code
	// that they name. Shares are still of all samples.
	Files, Symbols filter.Names

	// At most one of these may be set. Branches ranks the branches that were
	// taken. Callers and Callees name a function, and give the tree of what
	// calls it or of what it calls. Stacks lists each row's stacks below it.
	Branches         bool
	Callers, Callees string
	Stacks           Stacks

	// Top is the most rows of a table. Zero means what fits the screen, and a
	// negative number all.
	Top int
	// Limit is the least share, in percent, of a row that is shown.
	Limit  float64
	JSON   bool           // write an object on a line for each row
	Screen console.Screen // to fit the table to
	Warn   func(error)    // if not nil, is told when Files and Symbols leave no row

	acrossRuns bool // leave out of the cells what differs from run to run
}

// NeedsLines reports whether the report uses [symbolize.Frame.Lines].
func (o *Options) NeedsLines() bool {
	by := o.keys()
	return by.has(Line) || !o.NoInline && (o.walksStacks() || by.has(Symbol) && o.hasTotals())
}

// NeedsCallers reports whether the report uses more than the sampled frames.
func (o *Options) NeedsCallers() bool { return o.hasTotals() || o.walksStacks() }

// hasTotals reports whether rows count the samples in what they called. Without a
// key that differs along a stack, total and self are the same.
func (o *Options) hasTotals() bool {
	return !o.NoChildren && !o.Branches && slices.ContainsFunc(o.keys(), Key.ofCode)
}

func (o *Options) walksStacks() bool { return o.focus() != "" || o.Stacks.On }

// focus returns the function at the root of the tree, if a tree is wanted.
func (o *Options) focus() string { return o.Callers + o.Callees }

func (o *Options) keys() Keys {
	if len(o.By) == 0 {
		return Keys{Symbol, File}
	}
	return o.By
}

// details returns what the report needs of a sample besides its stack.
func (o *Options) details() (want batch.Details) {
	want = batch.NoAddresses
	if o.Branches {
		want |= batch.Branches
	}
	for _, k := range o.keys() {
		switch _, isField := k.field(); {
		case isField:
			want |= batch.Raw
		case k == Data:
			want |= batch.Data
		case k == Cgroup:
			want |= batch.Cgroup
		}
	}
	return want
}

// Counts are the samples of a source, summed by row.
type Counts struct {
	Options
	tables []*table // the default event's first
}

// Count reads src.
//
// Shares are of the sum of the periods. A sample's self share goes to the
// function that encloses its address, and to the innermost source line. Its
// total share goes once to each row that its stack touches, inlined calls too.
func Count(src symbolize.Source, o Options) (*Counts, error) {
	o.By = o.keys()
	c := newCounter(&o)
	if err := relay.Run(relay.Batches(src), relay.Sink{Want: o.details(), Use: c.add}); err != nil {
		return nil, err
	}
	counts := &Counts{Options: o}
	for _, n := range c.events.Order(src.Info()) {
		counts.tables = append(counts.tables, c.tables[n])
	}
	return counts, c.check(src.Info())
}

// recordedWith gives the flags that put a key's values into a recording.
var recordedWith = map[Key]string{Data: "-d and an event such as page-faults", Cgroup: "perf record --all-cgroups"}

// allUnknown reports whether there are rows, and none has a value for k.
func (c *counter) allUnknown(k Key) bool {
	i := slices.Index(c.By, k)
	for key := range c.rows {
		if key.context.cells[i] != frames.Unknown {
			return false
		}
	}
	return len(c.rows) > 0
}

// check returns an error if the report asks for something that no sample has.
func (c *counter) check(info *perfdata.Info) error {
	if len(c.tables) == 0 {
		return nil // the job says so
	}
	for _, k := range c.By {
		name, ok := k.field()
		if ok && !slices.ContainsFunc(info.Events, func(e *perfdata.Event) bool { return e.Format.Field(name) != nil }) {
			return fmt.Errorf("no event of the recording has a field %q; perfsym script --json shows the fields", name)
		}
		if how := recordedWith[k]; how != "" && c.allUnknown(k) {
			return fmt.Errorf("no sample has a value for the key %s; record with %s", k, how)
		}
	}
	switch {
	case c.Branches && !slices.ContainsFunc(c.tables, func(t *table) bool { return t.branches > 0 }):
		return errors.New("no sample has branch records; record with -b")
	case c.focus() != "" && !slices.ContainsFunc(c.tables, func(t *table) bool { return t.tree.weight.samples > 0 }):
		text := fmt.Sprintf("no sample has the function %q in its stack", c.focus())
		if similar := c.cells.similar(c.focus()); len(similar) > 0 {
			text += "; these have it in their names: " + strings.Join(similar, ", ")
		}
		return errors.New(text)
	case c.focus() != "" && c.Warn != nil && !slices.ContainsFunc(c.tables, (*table).hasStacks):
		c.Warn(errors.New("the samples have no stacks, so the tree lacks all but inlined calls; record with -g or --call-graph dwarf"))
	}
	return nil
}

// checkChoice warns if there are tables, and Files and Symbols have left them no row.
func (o *Options) checkChoice(tables []*table) {
	var flags []string
	if len(o.Files) > 0 {
		flags = append(flags, "--dsos "+o.Files.String())
	}
	if len(o.Symbols) > 0 {
		flags = append(flags, "--symbols "+o.Symbols.String())
	}
	hasRows := func(t *table) bool { return len(t.rows) > 0 }
	if o.Warn != nil && len(flags) > 0 && len(tables) > 0 && !slices.ContainsFunc(tables, hasRows) {
		o.Warn(fmt.Errorf("no row matches %s; give whole names, as the full table shows them", strings.Join(flags, " and ")))
	}
}

// Write reads src and writes a table or a tree for each event that has samples.
func Write(w io.Writer, src symbolize.Source, o Options) error {
	c, err := Count(src, o)
	if err != nil {
		return err
	}
	c.checkChoice(c.tables)
	out := bufio.NewWriter(w)
	for i, t := range c.tables {
		if i > 0 && !c.JSON {
			fmt.Fprintln(out)
		}
		if !c.JSON {
			fmt.Fprintf(out, "%s: %s\n", escape.String(events.Name(t.event)), t.describe())
		}
		switch {
		case c.focus() != "":
			c.writeTree(out, t)
		case c.Branches:
			c.writeBranches(out, t)
		default:
			c.writeTable(out, t)
		}
	}
	return out.Flush()
}

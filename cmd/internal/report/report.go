// Package report prints a table of where the samples of a recording fall.
package report

import (
	"io"

	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/symbolize"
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
	if err := relay.Run(relay.Batches(src), relay.Sink{Use: c.add}); err != nil {
		return err
	}
	return c.write(w, c.events.Order(src.Info()))
}

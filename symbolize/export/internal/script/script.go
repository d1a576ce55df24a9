// Package script writes the text of perf script.
package script

import (
	"io"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/printfmt"
	"github.com/perfsym/perfsym/internal/relay"
	field "github.com/perfsym/perfsym/internal/scriptfields"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/export/internal/buffer"
)

// Options configure [Write]. They are those of export.ScriptOptions.
type Options struct {
	Fields                                       field.Choice
	NoInline, NoStacks, Nanoseconds              bool
	MaxStack                                     int
	Header                                       bool
	ShowMmaps, ShowTasks, ShowSwitches, ShowLost bool
}

// Write writes the samples of src as it reads them.
func Write(w io.Writer, src batch.Source, o Options) error {
	s := &writer{Options: o, out: buffer.New(w), styles: make(map[field.Set]*style)}
	s.tracer.namer = s.tracer.name
	if err := checkFields(&o.Fields, src.Info()); err != nil {
		return err
	}
	if o.Header {
		s.out.B = appendHeader(s.out.B, src.Info())
	}
	return s.out.Stream(src, relay.Sink{Want: o.want(), Start: s.start, Use: s.use})
}

// want returns the details that the options call for.
func (o *Options) want() (d batch.Details) {
	possible := o.Fields.Possible()
	if possible.Has(field.Trace) {
		d |= batch.Raw | batch.Printed
	}
	if possible.Has(field.Addr) {
		d |= batch.Data
	}
	if possible.Has(field.BrStack | field.BrStackSym) {
		d |= batch.Branches
	}
	if !o.NoStacks {
		d |= batch.MovedChains // they are written as offsets in their files
	}
	if o.ShowMmaps || o.ShowTasks || o.ShowSwitches || o.ShowLost {
		d |= batch.Records
	}
	return d
}

type writer struct {
	Options
	out *buffer.Buffer

	eventWidth  int
	traceStacks bool // some tracepoint has call chains
	layouts     batch.Memo[*layout]
	styles      map[field.Set]*style
	programs    printfmt.Cache
	tracer      tracer
	batches     int

	// The whole seconds of the time seldom change, and so do the CPU and the threads that run.
	cpu     int32
	cpuText []byte
	second  uint64
	seconds []byte
	heads   [64]head // by TID
}

func (s *writer) start(info *perfdata.Info) {
	const widest = 300 // above any name that the kernel takes; a false one must not pad every line
	for _, e := range info.Events {
		s.eventWidth = max(s.eventWidth, min(len(e.Name), widest))
		s.traceStacks = s.traceStacks || e.Format != nil && hasChains(e) && !s.NoStacks
	}
}

// fetchLen is for how many rows memory is fetched at once.
const fetchLen = 64

func (s *writer) use(rows *batch.Batch) error {
	s.batches++
	layouts := s.layouts.Events(rows)
	for i := range rows.Rows {
		row := &rows.Rows[i]
		if layouts[row.Event] == nil {
			layouts[row.Event] = s.newLayout(rows.Events[row.Event])
		}
		l := layouts[row.Event]
		if i%fetchLen == 0 && l.mayChain && l.chains {
			l.style.frames.use(rows, s.batches).Fetch(rows, rows.Rows[i:min(i+fetchLen, len(rows.Rows))])
		}
		if row.Side() {
			s.writeRecord(l, rows, row)
		} else if l.fields != 0 {
			s.writeSample(l, rows, row)
		}
		s.out.Spill()
	}
	return s.out.Err()
}

func (s *writer) writeSample(l *layout, rows *batch.Batch, row *batch.Row) {
	stack := rows.Stack(row)
	chain := l.mayChain && (l.chains || len(stack) > 1)

	b := append(s.out.B, s.head(rows.Threads[row.Thread], l.fields, chain)...)
	b = s.appendWhen(b, l.fields, row)
	b = append(b, l.tail(row.Period, s.eventWidth)...)
	if l.program != nil {
		b = s.tracer.append(b, l.program, rows, row)
	}
	if l.fields.Has(field.Addr) {
		b = l.appendData(b, rows, row)
	}
	switch {
	case chain:
		if s.MaxStack != 0 {
			stack = stack[:min(len(stack), max(s.MaxStack, 0))]
		}
		s.out.B = append(b, '\n')
		l.style.frames.use(rows, s.batches).Write(s.out, stack)
		b = s.out.B
	case l.fields.Has(field.IP):
		b = append(b, l.style.leaves.use(rows, s.batches).Get(stack[0])...)
	}
	if l.fields.Has(field.BrStack | field.BrStackSym) {
		b = appendBranches(b, l.style.ends.use(rows, s.batches), l.fields, rows.Detail(row).Branches)
	}
	s.out.B = append(b, '\n')
}

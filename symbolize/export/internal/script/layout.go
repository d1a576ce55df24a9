package script

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/escape"
	"github.com/perfsym/perfsym/internal/grow"
	"github.com/perfsym/perfsym/internal/printfmt"
	field "github.com/perfsym/perfsym/internal/scriptfields"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
)

// A layout is how the samples of one event are written.
type layout struct {
	event    *perfdata.Event
	fields   field.Set
	mayChain bool // a stack takes a line for each frame
	chains   bool // the event has call chains, so even a stack of one frame does
	style    *style
	program  *printfmt.Program // nil unless a tracepoint's text is written

	period uint64
	text   []byte // the latest result of tail, for that period
}

func hasChains(e *perfdata.Event) bool { return e.Attr.SampleType&perfdata.SampleCallchain != 0 }

func (s *writer) newLayout(e *perfdata.Event) *layout {
	l := &layout{event: e, fields: s.Fields.Of(e, s.traceStacks), chains: hasChains(e)}
	l.mayChain, l.style = l.fields.Has(field.IP) && !s.NoStacks, s.styleOf(l.fields)
	// An event that does not even claim an address is a caller's own, and may have times.
	if e.Attr.SampleType&(perfdata.SampleIP|perfdata.SampleTime) == perfdata.SampleIP {
		l.fields &^= field.Time
	}
	if e.Format == nil {
		l.fields &^= field.Trace
	} else if l.fields.Has(field.Trace) {
		l.program = s.programs.Program(e.Format)
	}
	return l
}

// checkFields fails if a field was asked for by name, and no event has it.
func checkFields(c *field.Choice, info *perfdata.Info) error {
	for _, f := range []struct {
		field      field.Set
		needs      perfdata.SampleType
		name, flag string
	}{
		{field.CPU, perfdata.SampleCPU, "cpu", "--sample-cpu"},
		{field.Time, perfdata.SampleTime, "time", "-T"},
		{field.Addr, perfdata.SampleAddr, "addr", "-d"},
	} {
		asked := slices.ContainsFunc(info.Events, func(e *perfdata.Event) bool { return c.Named(e).Has(f.field) })
		if asked && !slices.ContainsFunc(info.Events, func(e *perfdata.Event) bool { return e.Attr.SampleType&f.needs != 0 }) {
			return fmt.Errorf("the samples lack the field %s; leave it out, or record with perf record %s", f.name, f.flag)
		}
	}
	return nil
}

// tail returns the period and the event's name, which seldom change.
func (l *layout) tail(period uint64, eventWidth int) []byte {
	if l.text == nil || period != l.period {
		b := l.text[:0]
		if l.fields.Has(field.Period) {
			b = append(appendDecimal(b, period, 10, ' '), ' ')
		}
		if l.fields.Has(field.Event) {
			b = append(grow.Pad(escape.Append(b, l.event.Name), len(b), eventWidth, ' '), ": "...)
		}
		l.period, l.text = period, b
	}
	return l.text
}

// A head is the start of the first line of a thread's samples.
type head struct {
	thread *maps.Thread
	fields field.Set
	chain  bool
	text   []byte
}

// head returns a thread's name and IDs, as a sample with or without a chain has them.
func (s *writer) head(t *maps.Thread, fields field.Set, chain bool) []byte {
	h := &s.heads[uint(t.TID)%uint(len(s.heads))]
	fields &= field.Comm | field.PID | field.TID
	if h.thread != t || h.fields != fields || h.chain != chain {
		*h = head{t, fields, chain, appendWho(h.text[:0], fields, chain, t.Comm, t.PID, t.TID)}
	}
	return h.text
}

func appendWho(b []byte, fields field.Set, chain bool, comm string, pid, tid int) []byte {
	if fields.Has(field.Comm) {
		start := len(b)
		b = escape.Append(b, comm)
		if !chain {
			b = grow.Pad(b, start, 16, ' ')
		}
		b = append(b, ' ')
	}
	switch fields & (field.PID | field.TID) {
	case field.PID | field.TID:
		return fmt.Appendf(b, "%5d/%-5d ", pid, tid)
	case field.PID:
		tid = pid
	case 0:
		return b
	}
	return append(grow.Pad(strconv.AppendInt(b, int64(tid), 10), len(b), 5, ' '), ' ')
}

// appendWhen appends the CPU and the time of a row.
func (s *writer) appendWhen(b []byte, fields field.Set, row *batch.Row) []byte {
	if row.CPU >= 0 && fields.Has(field.CPU) {
		if row.CPU != s.cpu || s.cpuText == nil {
			s.cpu, s.cpuText = row.CPU, append(appendDecimal(append(s.cpuText[:0], '['), uint64(row.CPU), 3, '0'), "] "...)
		}
		b = append(b, s.cpuText...)
	}
	if !fields.Has(field.Time) {
		return b
	}
	if second := row.Time / 1e9; second != s.second || s.seconds == nil {
		s.second, s.seconds = second, append(appendDecimal(s.seconds[:0], second, 5, ' '), '.')
	}
	b = append(b, s.seconds...)
	micro := uint32(row.Time % 1e9 / 1e3)
	for _, pair := range [...]uint32{micro / 1e4, micro / 100 % 100, micro % 100} {
		b = append(b, '0'+byte(pair/10), '0'+byte(pair%10))
	}
	if s.Nanoseconds {
		b = appendDecimal(b, row.Time%1e3, 3, '0')
	}
	return append(b, ": "...)
}

func appendDecimal(b []byte, n uint64, width int, fill byte) []byte {
	return grow.Pad(strconv.AppendUint(b, n, 10), len(b), width, fill)
}

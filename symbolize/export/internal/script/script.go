// Package script writes the text of perf script.
package script

import (
	"io"
	"strconv"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/escape"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/export/internal/buffer"
	"github.com/perfsym/perfsym/symbolize/export/internal/textcache"
)

// Options configure [Write].
type Options struct {
	NoInline bool // write no line for an inlined call
}

// Write writes the samples of src as it reads them.
func Write(w io.Writer, src batch.Source, o Options) error {
	s := &writer{
		out:    buffer.New(w),
		frames: textcache.Cache{Render: o.appendFrame, Small: !o.NoInline},
		leaves: textcache.Cache{Render: appendLeaf},
	}
	return s.out.Stream(src, relay.Sink{Start: s.start, Use: s.use})
}

type writer struct {
	out            *buffer.Buffer
	frames, leaves textcache.Cache
	eventWidth     int

	// The text from the period to the event's name seldom changes.
	event  *perfdata.Event
	period uint64
	tail   []byte

	// So do the whole seconds of the time, and the threads that run.
	second  uint64
	seconds []byte
	heads   [64]head // by TID
}

// A head is the start of the first line of a thread's samples.
type head struct {
	thread *maps.Thread
	chain  bool
	text   []byte
}

// head returns a thread's name and ID, as a sample with or without a chain has them.
func (s *writer) head(t *maps.Thread, chain bool) []byte {
	h := &s.heads[uint(t.TID)%uint(len(s.heads))]
	if h.thread != t || h.chain != chain {
		b := escape.Append(h.text[:0], t.Comm)
		if !chain {
			b = pad(b, 0, 16, ' ')
		}
		b = append(b, ' ')
		b = pad(strconv.AppendInt(b, int64(t.TID), 10), len(b), 5, ' ')
		*h = head{t, chain, append(b, ' ')}
	}
	return h.text
}

func (s *writer) start(info *perfdata.Info) {
	const widest = 100 // one odd name must not pad every line
	for _, e := range info.Events {
		s.eventWidth = max(s.eventWidth, min(len(e.Name), widest))
	}
}

func (s *writer) use(rows *batch.Batch) error {
	s.frames.Use(rows)
	for i := range rows.Rows {
		s.write(rows, &rows.Rows[i])
	}
	return s.out.Err()
}

func (s *writer) write(rows *batch.Batch, row *batch.Row) {
	stack, event := rows.Stack(row), rows.Events[row.Event]
	chain := len(stack) > 1 || event.Attr.SampleType&perfdata.SampleCallchain != 0

	b := append(s.out.B, s.head(rows.Threads[row.Thread], chain)...)
	if row.CPU >= 0 {
		b = append(appendDecimal(append(b, '['), uint64(row.CPU), 3, '0'), "] "...)
	}
	if second := row.Time / 1e9; second != s.second || s.seconds == nil {
		s.second, s.seconds = second, append(appendDecimal(s.seconds[:0], second, 5, ' '), '.')
	}
	b = append(b, s.seconds...)
	micro := uint32(row.Time % 1e9 / 1e3)
	for _, pair := range [...]uint32{micro / 1e4, micro / 100 % 100, micro % 100} {
		b = append(b, '0'+byte(pair/10), '0'+byte(pair%10))
	}
	if event != s.event || row.Period != s.period {
		s.event, s.period = event, row.Period
		t := append(appendDecimal(append(s.tail[:0], ": "...), s.period, 10, ' '), ' ')
		s.tail = append(pad(escape.Append(t, s.event.Name), len(t), s.eventWidth, ' '), ": "...)
	}
	b = append(b, s.tail...)

	if chain {
		s.out.B = append(b, '\n')
		s.frames.Write(s.out, stack)
		s.out.B = append(s.out.B, '\n')
	} else {
		s.leaves.Use(rows) // only now, since most recordings have no use for it
		s.out.B = append(b, s.leaves.Get(stack[0])...)
	}
	s.out.Spill()
}

func appendDecimal(b []byte, n uint64, width int, fill byte) []byte {
	return pad(strconv.AppendUint(b, n, 10), len(b), width, fill)
}

// pad moves b[start:] right until it ends a field of the given width.
func pad(b []byte, start, width int, fill byte) []byte {
	n := start + width - len(b)
	if n <= 0 {
		return b
	}
	b = append(b, make([]byte, n)...)
	copy(b[start+n:], b[start:])
	for i := range n {
		b[start+i] = fill
	}
	return b
}

package export

import (
	"io"
	"strconv"

	"github.com/perfsym/perfsym/internal/escape"
	"github.com/perfsym/perfsym/internal/frames"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

// ScriptOptions configure [Script]. Nil and zero mean the defaults.
type ScriptOptions struct {
	_ [0]func()

	NoInline bool // write no line for an inlined call
}

// Script writes the samples of src as perf script does by default, for the
// tools that read that text:
//
//	make  4939 [002]   287.873229:    1000000 cpu-clock:
//		           5c410 hash+0x10 (inlined)
//		           5c410 lookup+0x10 (/usr/bin/make)
//		            4865 main+0xa5 (/usr/bin/make)
//
// A sample of an event without call chains takes one line. As with perf 6.1,
// a frame of a chain that lies in a program or library shows its offset in
// that file; every other address is as recorded.
func Script(w io.Writer, src symbolize.Source, o *ScriptOptions) error {
	s := &scriptWriter{out: buffer{w: w}, leaves: frameCache{render: appendScriptLeaf}}
	noInline := o != nil && o.NoInline
	s.frames.small = !noInline
	s.frames.render = func(b []byte, f *symbolize.Frame) []byte { return appendScriptFrame(b, f, noInline) }
	return stream(&s.out, &s.frames, src, s.start, s.write)
}

type scriptWriter struct {
	out            buffer
	frames, leaves frameCache
	eventWidth     int

	// The text from the period to the event's name seldom changes.
	event  *perfdata.Event
	period uint64
	tail   []byte

	// So do the whole seconds of the time, and the threads that run.
	second  uint64
	seconds []byte
	heads   [64]scriptHead // by TID
}

// A scriptHead is the start of the first line of a thread's samples.
type scriptHead struct {
	thread *maps.Thread
	chain  bool
	text   []byte
}

// head returns a thread's name and ID, as a sample with or without a chain has them.
func (s *scriptWriter) head(t *maps.Thread, chain bool) []byte {
	h := &s.heads[uint(t.TID)%uint(len(s.heads))]
	if h.thread != t || h.chain != chain {
		b := escape.Append(h.text[:0], t.Comm)
		if !chain {
			b = pad(b, 0, 16, ' ')
		}
		b = append(b, ' ')
		b = pad(strconv.AppendInt(b, int64(t.TID), 10), len(b), 5, ' ')
		*h = scriptHead{t, chain, append(b, ' ')}
	}
	return h.text
}

func (s *scriptWriter) start(info *perfdata.Info) {
	const widest = 100 // one odd name must not pad every line
	for _, e := range info.Events {
		s.eventWidth = max(s.eventWidth, min(len(e.Name), widest))
	}
}

func (s *scriptWriter) write(sample *relay.Sample) {
	stack := sample.Stack.Frames
	chain := len(stack) > 1 || sample.Event.Attr.SampleType&perfdata.SampleCallchain != 0

	b := append(s.out.b, s.head(sample.Thread, chain)...)
	if sample.CPU >= 0 {
		b = append(appendDecimal(append(b, '['), uint64(sample.CPU), 3, '0'), "] "...)
	}
	if second := sample.Time / 1e9; second != s.second || s.seconds == nil {
		s.second, s.seconds = second, append(appendDecimal(s.seconds[:0], second, 5, ' '), '.')
	}
	b = append(b, s.seconds...)
	micro := uint32(sample.Time % 1e9 / 1e3)
	for _, pair := range [...]uint32{micro / 1e4, micro / 100 % 100, micro % 100} {
		b = append(b, '0'+byte(pair/10), '0'+byte(pair%10))
	}
	if sample.Event != s.event || sample.Period != s.period {
		s.event, s.period = sample.Event, sample.Period
		t := append(appendDecimal(append(s.tail[:0], ": "...), s.period, 10, ' '), ' ')
		s.tail = append(pad(escape.Append(t, s.event.Name), len(t), s.eventWidth, ' '), ": "...)
	}
	b = append(b, s.tail...)

	if chain {
		s.out.b = append(b, '\n')
		s.out.frames(&s.frames, stack)
		s.out.b = append(s.out.b, '\n')
	} else {
		s.out.b = append(b, s.leaves.get(stack[0])...)
	}
	s.out.spill()
}

// appendScriptLeaf appends the end of the line of a sample that has no chain.
func appendScriptLeaf(b []byte, f *symbolize.Frame) []byte {
	return appendScriptLine(append(b, ' '), f, f.Addr, f.Name(), frames.File(f))
}

// appendScriptFrame appends the lines of one frame of a chain.
func appendScriptFrame(b []byte, f *symbolize.Frame, noInline bool) []byte {
	addr := f.Addr
	if m := f.Map; m != nil && (m.DSO.Kind == maps.File || m.DSO.Kind == maps.VDSO) {
		addr += m.Offset - m.Start
	}
	inlined, _ := frames.Split(f, noInline)
	for _, l := range inlined {
		b = appendScriptLine(append(b, '\t'), f, addr, frames.InlinedName(l), "inlined")
	}
	return appendScriptLine(append(b, '\t'), f, addr, f.Name(), frames.File(f))
}

func appendScriptLine(b []byte, f *symbolize.Frame, addr uint64, name, place string) []byte {
	b = pad(strconv.AppendUint(b, addr, 16), len(b), 16, ' ')
	b = escape.Append(append(b, ' '), name)
	if f.Symbol != nil {
		b = strconv.AppendUint(append(b, "+0x"...), f.Offset, 16)
	}
	return append(escape.Append(append(b, " ("...), place), ")\n"...)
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

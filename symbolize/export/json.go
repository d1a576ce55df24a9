package export

import (
	"io"
	"strconv"

	"github.com/perfsym/perfsym/internal/escape"
	"github.com/perfsym/perfsym/internal/frames"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// JSONOptions configure [JSON]. Nil and zero mean the defaults.
type JSONOptions struct {
	_ [0]func()

	// NoInline leaves inlined calls out of "stack". The enclosing function
	// keeps its file and line, which are then those of the outermost call.
	NoInline bool
}

// JSON writes each sample of src as an object on a line of its own. Keys may
// be added, but these keep their meaning:
//
//	event, comm      names, as perf gives them
//	time             nanoseconds of the recording's clock; 0 if unknown
//	pid, tid, cpu    -1 if unknown
//	period           how many events the sample stands for
//	ip               the sampled address, as a string such as "0x401000"
//	dso              the file or memory that holds it, or "[unknown]"
//	symbol           the enclosing function, never an inlined one
//	reason           in place of symbol: a [symbolize.Reason], as text
//	file, line       the innermost source position, where known
//	spe              the details of an Arm SPE sample; see docs/arm-spe.md
//	truncated        true if the stack is known to have had more frames
//	stack            the frames, innermost first; never empty
//
// A frame has ip, dso, symbol or reason, file and line. Each inlined call is
// one more frame, with the same ip and with inlined set to true.
func JSON(w io.Writer, src symbolize.Source, o *JSONOptions) error {
	j := &jsonWriter{out: buffer{w: w}, leaves: frameCache{render: appendJSONLeaf}}
	noInline := o != nil && o.NoInline
	j.frames.render = func(b []byte, f *symbolize.Frame) []byte { return appendJSONFrame(b, f, noInline) }
	j.frames.small, j.leaves.small = true, true
	return stream(&j.out, &j.frames, src, nil, j.write)
}

type jsonWriter struct {
	out            buffer
	frames, leaves frameCache
}

func (j *jsonWriter) write(s *relay.Sample) {
	stack := s.Stack.Frames
	b := escape.AppendJSON(append(j.out.b, `{"event":`...), s.Event.Name)
	b = escape.AppendJSON(append(b, `,"comm":`...), s.Thread.Comm)
	b = strconv.AppendUint(append(b, `,"time":`...), s.Time, 10)
	b = strconv.AppendInt(append(b, `,"pid":`...), int64(s.Thread.PID), 10)
	b = strconv.AppendInt(append(b, `,"tid":`...), int64(s.Thread.TID), 10)
	b = strconv.AppendInt(append(b, `,"cpu":`...), int64(s.CPU), 10)
	b = strconv.AppendUint(append(b, `,"period":`...), s.Period, 10)
	b = append(append(b, ','), j.leaves.get(stack[0])...)
	if s.SPE != nil {
		b = appendJSONSPE(b, s.SPE)
	}
	if s.Stack.Truncated {
		b = append(b, `,"truncated":true`...)
	}
	// The text of each frame starts with a comma.
	j.out.b = append(append(b, `,"stack":[`...), j.frames.get(stack[0])[1:]...)
	j.out.frames(&j.frames, stack[1:])
	j.out.b = append(j.out.b, "]}\n"...)
	j.out.spill()
}

func appendJSONLeaf(b []byte, f *symbolize.Frame) []byte {
	var innermost objfile.Line
	if len(f.Lines) > 0 {
		innermost = f.Lines[0]
	}
	return appendJSONPosition(appendJSONSymbol(appendJSONPlace(b, f), f), innermost)
}

func appendJSONFrame(b []byte, f *symbolize.Frame, noInline bool) []byte {
	inlined, outer := frames.Split(f, noInline)
	for _, l := range inlined {
		b = appendJSONPlace(append(b, ",{"...), f)
		b = escape.AppendJSON(append(b, `,"symbol":`...), frames.InlinedName(l))
		b = append(appendJSONPosition(b, l), `,"inlined":true}`...)
	}
	b = appendJSONSymbol(appendJSONPlace(append(b, ",{"...), f), f)
	return append(appendJSONPosition(b, outer), '}')
}

func appendJSONPlace(b []byte, f *symbolize.Frame) []byte {
	b = strconv.AppendUint(append(b, `"ip":"0x`...), f.Addr, 16)
	return escape.AppendJSON(append(b, `","dso":`...), frames.File(f))
}

func appendJSONSymbol(b []byte, f *symbolize.Frame) []byte {
	if f.Symbol == nil {
		return escape.AppendJSON(append(b, `,"reason":`...), f.Reason.String())
	}
	return escape.AppendJSON(append(b, `,"symbol":`...), f.Symbol.Name)
}

func appendJSONPosition(b []byte, l objfile.Line) []byte {
	if l.File != "" {
		b = escape.AppendJSON(append(b, `,"file":`...), l.File)
	}
	if l.Line != 0 {
		b = strconv.AppendInt(append(b, `,"line":`...), int64(l.Line), 10)
	}
	return b
}

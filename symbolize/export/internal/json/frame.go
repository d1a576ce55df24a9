package json

import (
	"strconv"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/escape"
	"github.com/perfsym/perfsym/internal/frames"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// appendLeaf appends the keys that a sample has for its sampled address.
func appendLeaf(b []byte, t *batch.Table, f batch.Frame) []byte {
	var innermost objfile.Line
	if len(f.Lines) > 0 {
		innermost = t.Position(f.Lines[0])
	}
	return appendPosition(appendSymbol(appendPlace(b, &f), &f), innermost)
}

// appendFrame appends the objects of one frame of a stack, each after a comma.
func (o Options) appendFrame(b []byte, t *batch.Table, f batch.Frame) []byte {
	inlined, outer := frames.Split(t, &f, o.NoInline)
	for _, l := range inlined {
		call := frames.Inlined(t, l)
		b = appendPlace(append(b, ",{"...), &f)
		b = escape.AppendJSON(append(b, `,"symbol":`...), call.Func)
		b = append(appendPosition(b, call), `,"inlined":true}`...)
	}
	b = appendSymbol(appendPlace(append(b, ",{"...), &f), &f)
	return append(appendPosition(b, outer), '}')
}

func appendPlace(b []byte, f *batch.Frame) []byte {
	b = strconv.AppendUint(append(b, `"ip":"0x`...), f.Addr, 16)
	return escape.AppendJSON(append(b, `","dso":`...), frames.File(f))
}

func appendSymbol(b []byte, f *batch.Frame) []byte {
	if f.Start != 0 {
		b = append(strconv.AppendUint(append(b, `,"start":"0x`...), f.Start, 16), '"')
	}
	if f.Symbol == nil {
		return escape.AppendJSON(append(b, `,"reason":`...), symbolize.Reason(f.Reason).String())
	}
	return escape.AppendJSON(append(b, `,"symbol":`...), f.Symbol.Name)
}

func appendPosition(b []byte, l objfile.Line) []byte {
	if l.File != "" {
		b = escape.AppendJSON(append(b, `,"file":`...), l.File)
	}
	if l.Line != 0 {
		b = strconv.AppendInt(append(b, `,"line":`...), int64(l.Line), 10)
	}
	return b
}

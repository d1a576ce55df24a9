package script

import (
	"strconv"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/escape"
	"github.com/perfsym/perfsym/internal/frames"
	"github.com/perfsym/perfsym/maps"
)

// appendLeaf appends the end of the line of a sample that has no chain.
func appendLeaf(b []byte, _ *batch.Table, f batch.Frame) []byte {
	return appendLine(append(b, ' '), &f, f.Addr, frames.Name(&f), frames.File(&f))
}

// appendFrame appends the lines of one frame of a chain.
func (o Options) appendFrame(b []byte, t *batch.Table, f batch.Frame) []byte {
	addr := f.Addr
	if m := f.Map; m != nil && (m.DSO.Kind == maps.File || m.DSO.Kind == maps.VDSO) {
		addr += m.Offset - m.Start
	}
	inlined, _ := frames.Split(t, &f, o.NoInline)
	for _, l := range inlined {
		b = appendLine(append(b, '\t'), &f, addr, frames.Inlined(t, l).Func, "inlined")
	}
	return appendLine(append(b, '\t'), &f, addr, frames.Name(&f), frames.File(&f))
}

func appendLine(b []byte, f *batch.Frame, addr uint64, name, place string) []byte {
	b = pad(strconv.AppendUint(b, addr, 16), len(b), 16, ' ')
	b = escape.Append(append(b, ' '), name)
	if f.Symbol != nil {
		b = strconv.AppendUint(append(b, "+0x"...), f.Offset, 16)
	}
	return append(escape.Append(append(b, " ("...), place), ")\n"...)
}

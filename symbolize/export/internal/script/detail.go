package script

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/escape"
	"github.com/perfsym/perfsym/internal/frames"
	"github.com/perfsym/perfsym/internal/printfmt"
	field "github.com/perfsym/perfsym/internal/scriptfields"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/export/internal/textcache"
)

// A tracer writes the text of tracepoints.
type tracer struct {
	namer   printfmt.Namer // the method name, bound once
	table   *batch.Table
	printed []batch.FrameID
	text    []byte
}

func (t *tracer) append(b []byte, p *printfmt.Program, rows *batch.Batch, row *batch.Row) []byte {
	raw, printed := rows.Fields(row)
	if len(raw) == 0 {
		return b
	}
	t.table, t.printed = &rows.Table, printed
	t.text = p.Append(t.text[:0], raw, t.namer)
	// Some formats end in a line break, and an empty line would end the sample.
	return escape.AppendBytes(b, bytes.TrimSuffix(t.text, []byte("\n")))
}

func (t *tracer) name(addr uint64) (string, uint64) {
	for _, id := range t.printed {
		if f := t.table.Frame(id); f.Addr == addr && f.Symbol != nil {
			return f.Symbol.Name, f.Offset
		}
	}
	return "", 0
}

// appendData appends the address of the data. As in perf, only that of a page
// fault has its variable and its file.
func (l *layout) appendData(b []byte, rows *batch.Batch, row *batch.Row) []byte {
	var f batch.Frame
	if d := rows.Detail(row); d.HasData {
		f = rows.Frame(d.Data)
	}
	b = appendAddr(b, f.Addr)
	if a := &l.event.Attr; a.Type == perfdata.EventSoftware && slices.Contains(pageFaults, a.Config) {
		b = l.style.appendFile(l.style.appendName(b, &f, frames.Name(&f)), &f)
	}
	return b
}

// pageFaults holds PERF_COUNT_SW_PAGE_FAULTS, and the same for minor and major ones.
var pageFaults = []uint64{2, 5, 6}

// appendEnd appends where a branch starts or ends.
func (st *style) appendEnd(b []byte, _ *batch.Table, f batch.Frame) []byte {
	switch {
	case st.fields.Has(field.BrStack):
		b = strconv.AppendUint(append(b, "0x"...), f.Addr, 16)
	case f.Symbol != nil:
		b = strconv.AppendUint(append(escape.Append(b, f.Symbol.Name), "+0x"...), f.Offset, 16)
	default:
		b = append(b, frames.Unknown...)
	}
	if st.fields.Has(field.DSO) {
		b = append(escape.Append(append(b, '('), frames.File(&f)), ')')
	}
	return b
}

// appendBranches appends each as FROM/TO/PREDICTED/TRANSACTION/ABORT/CYCLES/TYPE.
func appendBranches(b []byte, ends *textcache.Cache, fields field.Set, branches []batch.Branch) []byte {
	for i := range branches {
		if fields.Has(field.BrStack) {
			b = append(b, ' ')
		}
		br := &branches[i].Record
		b = append(append(b, ends.Get(branches[i].From)...), '/')
		b = append(b, ends.Get(branches[i].To)...)
		predicted := mark(br.Mispredicted, 'M')
		if br.Predicted {
			predicted = 'P'
		}
		b = append(b, '/', predicted, '/', mark(br.InTx, 'X'), '/', mark(br.Abort, 'A'), '/')
		b = append(strconv.AppendUint(b, uint64(br.Cycles), 10), '/')
		b = append(append(b, branchType(br)...), ' ')
	}
	return b
}

func mark(set bool, letter byte) byte {
	if set {
		return letter
	}
	return '-'
}

// branchTypes has the names of PERF_BR_*, whose last stands for those of
// PERF_BR_NEW_*, which follow it here.
var branchTypes = [...]string{
	"", "COND", "UNCOND", "IND", "CALL", "IND_CALL", "RET", "SYSCALL", "SYSRET", "COND_CALL", "COND_RET", "ERET", "IRQ", "SERROR", "NO_TX",
	"FAULT_ALGN", "FAULT_DATA", "FAULT_INST", "ARCH_1", "ARCH_2", "ARCH_3", "ARCH_4", "ARCH_5",
}

func branchType(br *perfdata.Branch) string {
	const extended = 15
	i := int(br.Type)
	if i == extended {
		i += int(br.NewType)
	}
	if i >= len(branchTypes) {
		return ""
	}
	return branchTypes[i]
}

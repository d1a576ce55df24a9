package json

import (
	"strconv"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/escape"
	"github.com/perfsym/perfsym/internal/frames"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export/internal/spe"
)

// appendDetail appends the keys for what a row carries besides its stack, each
// after a comma.
func (j *writer) appendDetail(b []byte, rows *batch.Batch, row *batch.Row) []byte {
	d := rows.Detail(row)
	if format := rows.Events[row.Event].Format; format != nil && len(d.Raw) > 0 {
		b = appendFields(b, format, d.Raw)
	}
	if d.SPE != nil {
		b = appendSPE(b, d.SPE)
	}
	if len(d.Branches) > 0 {
		b = j.appendBranches(b, d.Branches)
	}
	if d.HasData {
		f := rows.Frame(d.Data)
		b = strconv.AppendUint(append(b, `,"data":{"addr":"0x`...), f.Addr, 16)
		b = escape.AppendJSON(append(b, `","dso":`...), frames.File(&f))
		if f.Symbol != nil {
			b = escape.AppendJSON(append(b, `,"symbol":`...), f.Symbol.Name)
			b = strconv.AppendUint(append(b, `,"offset":`...), f.Offset, 10)
		} else {
			b = escape.AppendJSON(append(b, `,"reason":`...), symbolize.Reason(f.Reason).String())
		}
		b = append(b, '}')
	}
	if d.Weight != 0 {
		b = strconv.AppendUint(append(b, `,"weight":`...), d.Weight, 10)
	}
	if d.Source != 0 {
		b = appendSource(b, d.Source)
	}
	if d.Cgroup != "" {
		b = escape.AppendJSON(append(b, `,"cgroup":`...), d.Cgroup)
	}
	return b
}

func (j *writer) appendBranches(b []byte, branches []batch.Branch) []byte {
	b = append(b, `,"branches":[`...)
	for _, br := range branches {
		b = append(append(b, `{"from":{`...), j.leaves.Get(br.From)...)
		b = append(append(b, `},"to":{`...), j.leaves.Get(br.To)...)
		b = strconv.AppendBool(append(b, `},"mispredicted":`...), br.Record.Mispredicted)
		b = append(strconv.AppendUint(append(b, `,"cycles":`...), uint64(br.Record.Cycles), 10), "},"...)
	}
	b[len(b)-1] = ']'
	return b
}

// appendSource appends the key "data_source", unless the processor told nothing.
func appendSource(b []byte, s perfdata.DataSource) []byte {
	start := len(b)
	b = append(b, `,"data_source":{`...)
	open := len(b)
	for _, part := range [...]struct{ key, text string }{{"op", s.Op()}, {"level", s.Level()}, {"snoop", s.Snoop()}, {"tlb", s.TLB()}} {
		if part.text != "" {
			b = append(escape.AppendJSON(append(escape.AppendJSON(b, part.key), ':'), part.text), ',')
		}
	}
	if s.Locked() {
		b = append(b, `"locked":true,`...)
	}
	if len(b) == open {
		return b[:start]
	}
	b[len(b)-1] = '}'
	return b
}

// appendSPE appends the key "spe" and its object, after a comma.
func appendSPE(b []byte, s *batch.SPE) []byte {
	b = append(b, `,"spe":{`...)
	start := len(b)
	for _, f := range spe.Fields {
		if s.Has&f.Has == 0 {
			continue
		}
		if len(b) > start {
			b = append(b, ',')
		}
		b = append(escape.AppendJSON(b, f.Name), ':')
		if f.Text != nil {
			b = escape.AppendJSON(b, f.Text(s))
		} else {
			b = strconv.AppendInt(b, int64(f.Cycles(s)), 10)
		}
	}
	return append(b, '}')
}

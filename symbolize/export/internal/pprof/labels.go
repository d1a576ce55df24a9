package pprof

import (
	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata/tracepoint"
	"github.com/perfsym/perfsym/symbolize/export/internal/spe"
)

// labelsOf returns the number of the encoded labels of t.
func (p *Profile) labelsOf(t *maps.Thread) int {
	b := p.scratch[:0]
	if !p.opts.NoLabels {
		if t.Comm != "" {
			b = p.appendTextLabel(b, "comm", t.Comm)
		}
		b = p.appendIDLabel(p.appendIDLabel(b, "pid", t.PID), "tid", t.TID)
	}
	p.scratch = b
	n, _ := p.labels.Add(b)
	return n
}

func (p *Profile) appendTextLabel(b []byte, name, text string) []byte {
	return appendMessage(b, sampleLabel, field{labelKey, p.code.str(name)}, field{labelStr, p.code.str(text)})
}

func (p *Profile) appendIDLabel(b []byte, name string, id int) []byte {
	if id < 0 {
		return b
	}
	return p.appendNumberLabel(b, name, int64(id))
}

func (p *Profile) appendNumberLabel(b []byte, name string, n int64) []byte {
	key := p.code.str(name)
	if n == 0 {
		// pprof drops a zero that has no unit. The key is the unit it assumes.
		return appendMessage(b, sampleLabel, field{labelKey, key}, field{labelUnit, key})
	}
	return appendMessage(b, sampleLabel, field{labelKey, key}, field{labelNum, uint64(n)})
}

// details returns what the labels need of each sample.
func (o *Options) details() (want batch.Details) {
	want = batch.Moved // all maps of a file share one mapping
	if !o.NoLabels {
		want |= batch.Cgroup
	}
	if len(o.Fields) > 0 {
		want |= batch.Raw
	}
	return want
}

// withDetail returns the number of the labels that are those numbered n and
// those of row itself.
func (p *Profile) withDetail(n int, rows *batch.Batch, row *batch.Row, fields []*tracepoint.Field) int {
	d := rows.Detail(row)
	own, _ := p.labels.At(n)
	b := append(p.scratch[:0], own...)
	if !p.opts.NoLabels {
		if row.Wait != 0 {
			b = p.appendTextLabel(b, "wait", row.Wait.String())
		}
		if d.Cgroup != "" {
			b = p.appendTextLabel(b, "cgroup", d.Cgroup)
		}
		if d.SPE != nil {
			b = p.appendSPELabels(b, d.SPE)
		}
	}
	for _, f := range fields {
		b = p.appendFieldLabel(b, f, d.Raw)
	}
	p.scratch = b
	n, _ = p.labels.Add(b)
	return n
}

func (p *Profile) appendSPELabels(b []byte, s *batch.SPE) []byte {
	for _, f := range spe.Fields {
		switch {
		case s.Has&f.Has == 0:
		case f.Text != nil:
			b = p.appendTextLabel(b, f.Name, f.Text(s))
		default:
			b = appendMessage(b, sampleLabel,
				field{labelKey, p.code.str(f.Name)}, field{labelNum, uint64(f.Cycles(s))}, field{labelUnit, p.code.str("cycles")})
		}
	}
	return b
}

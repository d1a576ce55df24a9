package pprof

import (
	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/maps"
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
	key := p.code.str(name)
	if id == 0 {
		// pprof drops a zero that has no unit. The key is the unit it assumes.
		return appendMessage(b, sampleLabel, field{labelKey, key}, field{labelUnit, key})
	}
	return appendMessage(b, sampleLabel, field{labelKey, key}, field{labelNum, uint64(id)})
}

// withDetail returns the number of the labels that are those numbered n and
// those of d.
func (p *Profile) withDetail(n int, d batch.Detail) int {
	s := d.SPE
	if s == nil {
		return n
	}
	own, _ := p.labels.At(n)
	b := append(p.scratch[:0], own...)
	for _, f := range spe.Fields {
		if s.Has&f.Has == 0 {
			continue
		}
		key := field{labelKey, p.code.str(f.Name)}
		if f.Text != nil {
			b = appendMessage(b, sampleLabel, key, field{labelStr, p.code.str(f.Text(s))})
		} else {
			b = appendMessage(b, sampleLabel, key, field{labelNum, uint64(f.Cycles(s))}, field{labelUnit, p.code.str("cycles")})
		}
	}
	p.scratch = b
	n, _ = p.labels.Add(b)
	return n
}

package pprof

import (
	"cmp"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export/internal/buffer"
)

// read adds the samples of src. The caller's hooks must run in the caller's
// goroutine, so with them all the work does.
func (p *Profile) read(src batch.Source) error {
	if p.opts.Hooks.Empty() {
		return relay.Run(src, relay.Sink{Want: p.opts.details(), Use: p.add})
	}
	var taken []string
	if !p.opts.NoLabels {
		taken = []string{"comm", "pid", "tid"}
	}
	return p.opts.Hooks.Run(src, taken, func(b *batch.Batch, tags relay.Tags) error {
		p.tags = tags
		return p.add(b)
	})
}

// withOwn returns the number of the labels that are those numbered n and the
// caller's.
func (p *Profile) withOwn(n int, own []symbolize.Label) int {
	known, _ := p.labels.At(n)
	b, str := append(p.scratch[:0], known...), p.code.str
	for _, l := range own {
		key := field{labelKey, str(l.Key)}
		switch {
		case l.Text != "":
			b = appendMessage(b, sampleLabel, key, field{labelStr, str(l.Text)})
		case l.Number == 0: // see appendIDLabel
			b = appendMessage(b, sampleLabel, key, field{labelUnit, str(cmp.Or(l.Unit, l.Key))})
		default:
			b = appendMessage(b, sampleLabel, key, field{labelNum, uint64(l.Number)}, field{labelUnit, str(l.Unit)})
		}
	}
	p.scratch = b
	n, _ = p.labels.Add(b)
	return n
}

// sums returns the sums of the caller's values for sample number n.
func (p *Profile) sums(n int) []int64 {
	width := len(p.opts.Hooks.Values)
	for len(p.ownSums) < (n+1)*width {
		p.ownSums = append(p.ownSums, 0)
	}
	return p.ownSums[n*width:][:width]
}

// encodeOwnTypes writes the sample types of the caller's values.
func (p *Profile) encodeOwnTypes(out *buffer.Buffer) {
	for _, v := range p.opts.Hooks.Values {
		out.B = appendMessage(out.B, profileSampleType,
			field{valueType, p.code.str(v.Name)}, field{valueUnit, p.code.str(cmp.Or(v.Unit, "count"))})
	}
}

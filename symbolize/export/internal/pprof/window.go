package pprof

import (
	"encoding/binary"
	"strconv"

	"github.com/perfsym/perfsym/symbolize/export/internal/buffer"
)

// encodeCounts writes what a window lacks, as comments.
func (p *Profile) encodeCounts(out *buffer.Buffer) {
	out.B = appendFields(out.B,
		field{profileComment, p.code.str("lost-samples:" + strconv.FormatInt(p.info.Interval.Lost, 10))},
		field{profileComment, p.code.str("unnamed-frames:" + strconv.FormatUint(p.unnamedFrames(), 10))})
}

// unnamedFrames counts the frames without a symbol, in all samples.
func (p *Profile) unnamedFrames() (sum uint64) {
	for n := range p.samples.Len() {
		key, w := p.samples.At(n)
		for i := 0; len(key) > 0; i++ {
			id, size := binary.Uvarint(key)
			key = key[size:]
			if i >= 2 && p.code.unnamed[uint32(id)] { // after the event and the labels
				sum += w.count
			}
		}
	}
	return sum
}

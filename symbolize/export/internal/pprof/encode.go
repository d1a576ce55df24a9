package pprof

import (
	"encoding/binary"
	"io"
	"math"

	"github.com/perfsym/perfsym/symbolize/export/internal/buffer"
	"github.com/perfsym/perfsym/symbolize/export/internal/keyset"
)

// Encode writes the profile as a protocol buffer. It may be called once.
func (p *Profile) Encode(w io.Writer) error {
	out := buffer.New(w)
	columns := p.encodeHeader(out)
	hits := p.encodeSamples(out, columns)

	// pprof takes the first mapping for the main binary.
	c := &p.code
	main := -1
	for i := range c.mappings {
		if c.mappings[i].isProgram() && (main < 0 || hits[i+1] > hits[main+1]) {
			main = i
		}
	}
	if main >= 0 {
		out.B = c.appendMapping(out.B, main)
	}
	for i := range c.mappings {
		if i != main {
			out.B = c.appendMapping(out.B, i)
			out.Spill()
		}
	}
	encodeTable(out, profileLocation, &c.locations)
	encodeTable(out, profileFunction, &c.functions)
	for _, s := range c.strings {
		out.B = append(binary.AppendUvarint(append(out.B, profileString<<3|wireBytes), uint64(len(s))), s...)
		out.Spill()
	}
	return out.Flush()
}

func encodeTable[V any](out *buffer.Buffer, number byte, table *keyset.Set[V]) {
	var id []byte
	for n := range table.Len() {
		body, _ := table.At(n)
		id = appendFields(id[:0], field{anyID, uint64(n + 1)})
		out.B = appendBytes(out.B, number, id, body)
		out.Spill()
	}
}

// encodeSamples returns the number of sampled addresses by mapping ID.
func (p *Profile) encodeSamples(out *buffer.Buffer, columns []column) []uint64 {
	hits := make([]uint64, len(p.code.mappings)+1)
	var values, body []byte
	for n := 0; n < p.samples.Len() && out.Err() == nil; n++ {
		key, w := p.samples.At(n)
		event, size := binary.Uvarint(key)
		labelSet, size2 := binary.Uvarint(key[size:])
		locations := key[size+size2:]

		values = values[:0]
		counted := false
		for _, c := range columns {
			var v uint64
			if c.event == int(event) {
				v, counted = w.count, true
				if c.period {
					v = min(w.period, math.MaxInt64)
				}
			}
			values = binary.AppendUvarint(values, v)
		}
		if !counted {
			continue
		}
		leaf, _ := binary.Uvarint(locations)
		_, mappingID := p.code.locations.At(int(leaf - 1))
		hits[*mappingID] += w.count

		labels, _ := p.labels.At(int(labelSet))
		body = appendBytes(appendBytes(body[:0], sampleLocations, locations), sampleValues, values)
		out.B = appendBytes(out.B, profileSample, body, labels)
		out.Spill()
	}
	return hits
}

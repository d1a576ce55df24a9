package pprof

import (
	"encoding/binary"
	"io"

	"github.com/perfsym/perfsym/symbolize/export/internal/buffer"
	"github.com/perfsym/perfsym/symbolize/export/internal/keyset"
)

// Encode writes the profile as a protocol buffer. It may be called once.
func (p *Profile) Encode(w io.Writer) error {
	out := buffer.New(w)
	l := p.layout()
	p.encodeHeader(out, l)
	hits := p.encodeSamples(out, l)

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

func encodeTable(out *buffer.Buffer, number byte, table *keyset.Set[struct{}]) {
	var id []byte
	for n := range table.Len() {
		body, _ := table.At(n)
		id = appendFields(id[:0], field{anyID, uint64(n + 1)})
		out.B = appendBytes(out.B, number, id, body)
		out.Spill()
	}
}

// encodeSamples returns the number of sampled addresses by mapping ID.
func (p *Profile) encodeSamples(out *buffer.Buffer, l *layout) []uint64 {
	hits := make([]uint64, len(p.code.mappings)+1)
	var body []byte
	for n := 0; n < p.samples.Len() && out.Err() == nil; n++ {
		key, w := p.samples.At(n)
		event, size := binary.Uvarint(key)
		labelSet, size2 := binary.Uvarint(key[size:])
		locations := key[size+size2:]

		at := l.places[event]
		if at.start == at.end {
			continue
		}
		leaf, _ := binary.Uvarint(locations)
		hits[p.code.mappingOf[leaf-1]] += w.count

		labels, _ := p.labels.At(int(labelSet))
		body = l.appendValues(appendBytes(body[:0], sampleLocations, locations), at, w, p.sums(n))
		if l.columns[at.start].event == others {
			body = p.appendTextLabel(body, "event", p.events.Name(p.events.First[event]))
		}
		out.B = appendBytes(out.B, profileSample, body, labels)
		out.Spill()
	}
	return hits
}

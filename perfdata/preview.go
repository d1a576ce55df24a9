package perfdata

// previewLen is how many records a preview shows.
const previewLen = 32

// A previewer shows its user the sampled addresses of records that will soon come.
// The user can then wait for memory once for all of them, where it would wait for
// each in turn; see BenchmarkRead in package symbolize.
type previewer struct {
	show    func(addrs []uint64)
	decoder *decoder
	addrs   [previewLen]uint64
}

// preview shows the addresses of the samples among some records of b. It takes
// them to be of the event of the latest record, since a wrong address does no harm.
func (p *previewer) preview(b *block, keys []key) {
	l, order := p.decoder.layout, p.decoder.events.order
	if l == nil {
		return
	}
	at := recordHeaderSize
	if l.event.Attr.SampleType&SampleIdentifier != 0 {
		at += 8
	}
	addrs := p.addrs[:0]
	for i := range keys {
		if rec := b.record(&keys[i]); len(rec) >= at+8 && Type(order.get32(rec)) == TypeSample {
			addrs = append(addrs, order.get64(rec[at:]))
		}
	}
	p.show(addrs)
}

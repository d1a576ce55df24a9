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
	touched byte // keeps the compiler from dropping the loads of touch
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
	p.touch(b, keys)
	addrs := p.addrs[:0]
	for i := range keys {
		if rec := b.record(&keys[i]); len(rec) >= at+8 && Type(order.get32(rec)) == TypeSample {
			addrs = append(addrs, order.get64(rec[at:]))
		}
	}
	p.show(addrs)
}

// touch fetches the records, which another core has read, in one sweep. Of large
// ones it fetches only the first.
func (p *previewer) touch(b *block, keys []key) {
	const cacheLine, most = 64, 256 * previewLen
	var sum byte
	for at := keys[0].start; at < min(keys[len(keys)-1].end, keys[0].start+most); at += cacheLine {
		sum += b.buf[at]
	}
	p.touched = sum
}

package perfdata

import (
	"io"
)

const (
	// maxPayload limits the trace or tracing data behind one record.
	maxPayload = 1 << 30

	// maxType is far above any record type, and far below any four letters.
	maxType = 1 << 16
)

// payloadSize returns the number of bytes that follow rec without being
// counted in its size.
func (o order) payloadSize(typ Type, rec []byte) uint64 {
	switch {
	case typ == TypeAuxtrace && len(rec) >= 16:
		return o.get64(rec[8:])
	case typ == TypeHeaderTracingData && len(rec) >= 12 && len(rec) <= tracingHeaderSize:
		return uint64(o.get32(rec[8:]))
	}
	return 0
}

// tracingHeaderSize is the size of perf's TRACING_DATA record. An older
// simpleperf writes a longer one, which holds the data itself.
const tracingHeaderSize = 16

// A framer cuts a stream of bytes into records and hands them to its scanner
// in blocks. It hands over all it has before it reads again, so that a slow
// pipe holds nothing back.
//
//	b.buf: | handed over | indexed in b.keys | part of a record | free |
//	       0             start               pos                end
type framer struct {
	s   *scanner
	src io.Reader
	err error // from src

	b               *block
	start, pos, end int
	base            int64 // the offset of b.buf[0]

	// inner is set for the decompressed stream. Its records get the offset of
	// the compressed record being read.
	inner bool

	judge  *judge // nil unless damage is skipped
	broken bool   // compressed data may have been skipped
}

func (s *scanner) newFramer(src io.Reader, base int64, inner bool) *framer {
	f := &framer{s: s, src: src, b: newBlock(blockSize), base: base, inner: inner}
	if s.skipDamage {
		f.judge = &judge{events: s.events, dec: decoder{events: s.events}, packed: s.packed && !inner}
	}
	return f
}

func (f *framer) offset() int64 {
	if f.inner {
		return f.s.compressedAt
	}
	return f.base + int64(f.pos)
}

// next frames records up to the next compressed one, and returns its zstd
// data, which are valid until the next call. It returns io.EOF if the stream
// ends between two records.
func (f *framer) next() ([]byte, error) {
	for {
		need, bad := f.index()
		if bad != nil && f.judge != nil {
			bad = f.skip(bad)
			if bad == nil {
				continue
			}
		}
		if err := f.flush(); err != nil {
			return nil, err
		}
		if bad != nil {
			return nil, bad
		}
		have := f.b.buf[f.pos:f.end]
		if len(have) >= need {
			data, err := f.takeCompressed(need)
			if err == nil || f.judge == nil {
				return data, err
			}
			if err := f.skipped(err, f.s.compressedAt, int64(need), false); err != nil {
				return nil, err
			}
			continue
		}
		if f.err == nil {
			f.fill(need)
			continue
		}
		if len(have) == 0 || f.err != io.EOF {
			return nil, f.err
		}
		if f.judge != nil && !f.inner {
			if skipped, err := f.skipCut(need); err != nil {
				return nil, err
			} else if skipped {
				continue
			}
		}
		return f.salvage(need)
	}
}

// index adds keys for the whole records in the buffer. It stops at a record
// that is compressed or not all there, and returns its size as far as known.
func (f *framer) index() (need int, err error) {
	events, buf, keys := f.s.events, f.b.buf[:f.end], f.b.keys
	defer func() { f.b.keys = keys }()
	for {
		rec := buf[f.pos:]
		if len(rec) < recordHeaderSize {
			return recordHeaderSize, nil
		}
		typ, size := Type(events.get32(rec)), int(events.get16(rec[6:]))
		if size < recordHeaderSize || typ >= maxType {
			return 0, f.badHeader(typ, size)
		}
		if size > len(rec) {
			return size, nil
		}
		var time uint64
		switch {
		case typ.fromKernel():
			time = events.time(typ, rec[:size])
		case typ == TypeCompressed || typ == TypeCompressed2:
			if f.inner {
				return 0, corruptf(f.offset(), "compressed record within a compressed record")
			}
			if f.judge != nil && f.judge.overruns(rec, size) {
				return 0, corruptf(f.offset(), "%v record has the wrong size %d", typ, size)
			}
			return size, nil
		case typ == TypeHeaderAttr && f.s.pipe:
			// The reader sees the same record later, and reports any fault.
			if ev, err := decodeAttrRecord(rec[:size], events.order); err == nil {
				_ = events.add(ev)
			}
		default:
			n := events.payloadSize(typ, rec[:size])
			if n > maxPayload {
				return 0, corruptf(f.offset(), "%v record has a payload of %d bytes; the limit is %d", typ, n, maxPayload)
			}
			size += int(n)
			if size > len(rec) {
				return size, nil
			}
		}
		if f.judge != nil && size <= maxRecordSize {
			if err := f.judge.fault(typ, rec, size, time); err != nil {
				return 0, &FormatError{f.offset(), err}
			}
		}
		keys = append(keys, key{time, f.offset(), uint32(f.pos - f.start), uint32(f.pos - f.start + size)})
		f.pos += size
	}
}

// badHeader explains the bytes at pos, which are not a record header.
func (f *framer) badHeader(typ Type, size int) error {
	if f.startsRecording(f.b.buf[f.pos:f.end]) {
		return errJoined(f.offset())
	}
	if f.s.openEnded && !f.inner {
		if isText(f.b.buf[f.pos:][:recordHeaderSize]) {
			return &FormatError{f.offset(), errText}
		}
		if typ == 0 && size == 0 {
			return &FormatError{f.offset(), errZeros}
		}
	}
	if size < recordHeaderSize {
		return corruptf(f.offset(), "record size %d is below %d", size, recordHeaderSize)
	}
	return corruptf(f.offset(), "%#x is not a record type", uint32(typ))
}

// flush hands over the indexed records.
func (f *framer) flush() error {
	if len(f.b.keys) == 0 {
		return nil
	}
	if !f.inner {
		f.s.position = f.offset()
	}
	out, rest := f.b, f.b.buf[f.pos:f.end]
	if used := f.pos - f.start; f.start > 0 || used <= len(f.b.buf)/2 {
		// A few records must not tie up a large buffer.
		out = newBlock(used)
		copy(out.buf, f.b.buf[f.start:f.pos])
		out.keys = append(out.keys, f.b.keys...)
		f.b.keys, f.start = f.b.keys[:0], f.pos
	} else {
		f.b = newBlock(max(blockSize, len(rest)))
		f.restart(rest)
	}
	return f.s.emit(out)
}

// fill reads more of a record of need bytes.
func (f *framer) fill(need int) {
	rest := f.b.buf[f.pos:f.end]
	if len(rest) == len(f.b.buf) {
		// Grow with the data that arrive, not with what a header claims.
		f.b = newBlock(len(rest) + min(need-len(rest), len(rest)))
	}
	f.restart(rest)
	for range 100 {
		var n int
		n, f.err = f.src.Read(f.b.buf[f.end:])
		f.end += n
		if n > 0 || f.err != nil {
			return
		}
	}
	f.err = io.ErrNoProgress
}

// restart puts rest, the bytes from pos on, at the start of the buffer.
func (f *framer) restart(rest []byte) {
	if len(rest) > 0 && &rest[0] != &f.b.buf[0] {
		copy(f.b.buf, rest)
	}
	f.base += int64(f.pos)
	f.start, f.pos, f.end = 0, 0, len(rest)
}

// takeCompressed consumes the first size bytes of a compressed record.
func (f *framer) takeCompressed(size int) ([]byte, error) {
	c := cursor{b: f.b.buf[f.pos:][:size], order: f.s.events.order}
	typ, _, whole := Type(c.u32()), c.u16(), int(c.u16()) == size
	f.s.compressedAt = f.offset()
	f.pos += size
	f.start, f.s.position = f.pos, f.offset()
	if typ == TypeCompressed {
		return c.rest(), nil
	}
	// COMPRESSED2 states a length, since its padding must not reach the decoder.
	n := c.u64()
	if whole && (c.short || n > uint64(c.left())) {
		return nil, corruptf(f.s.compressedAt, "%v record of %d bytes cannot hold its %d bytes of data", typ, size, n)
	}
	return c.bytes(min(n, uint64(c.left()))), nil
}

// salvage deals with a last record of need bytes that is not all there. The
// start of a trace or of compressed data is still of use.
func (f *framer) salvage(need int) ([]byte, error) {
	o, have := f.s.events.order, f.b.buf[f.pos:f.end]
	f.err = cutf(f.offset(), "the last record is cut after %d of its %d bytes", len(have), need)
	if len(have) < recordHeaderSize {
		return nil, f.err
	}
	switch typ, size := Type(o.get32(have)), int(o.get16(have[6:])); {
	case !f.inner && (typ == TypeCompressed || typ == TypeCompressed2):
		return f.takeCompressed(len(have))
	case typ == TypeAuxtrace && len(have) >= size+8:
		n := (len(have) - size) &^ 7
		o.byteOrder().PutUint64(have[8:], uint64(n))
		f.end = f.pos + size + n
		return f.next()
	}
	return nil, f.err
}

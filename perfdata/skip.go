package perfdata

import (
	"errors"
	"fmt"
	"io"
)

// A gap is a stretch of the input that was skipped, or the sum of several.
type gap struct {
	cause   error // of the first, a *FormatError
	bytes   int64
	places  int
	samples int // the places that held one sample and nothing else
}

func (g *gap) add(o *gap) {
	if g.cause == nil {
		g.cause = o.cause
	}
	g.bytes, g.places, g.samples = g.bytes+o.bytes, g.places+o.places, g.samples+o.samples
}

// err sums up the gaps, and adds any other damage.
func (g *gap) err(other error) error {
	first, ok := errors.AsType[*FormatError](g.cause)
	if _, damage := errors.AsType[*FormatError](other); !ok || other != nil && !damage {
		return other
	}
	text := fmt.Sprintf("%v; skipped %d bytes", first.Err, g.bytes)
	if g.places > 1 {
		text += fmt.Sprintf(" in %d places", g.places)
	}
	if g.samples == g.places {
		text += ", which held only samples"
	} else {
		text += ", which may have held a map or an exec, so later names may be wrong"
	}
	if fe, ok := errors.AsType[*FormatError](other); ok {
		text += fmt.Sprintf("; also, at offset %#x: %v", fe.Offset, fe.Err)
	}
	return &FormatError{first.Offset, errors.New(text)}
}

// skip passes over the damage at pos, of which bad tells, to the next records
// that are surely sound. It returns an error if there is no going on.
func (f *framer) skip(bad error) error {
	if f.inner {
		return f.skipCompressed(bad)
	}
	if f.startsRecording(f.b.buf[f.pos:f.end]) {
		return bad
	}
	if err := f.recallLast(); err != nil {
		return err
	}
	start, head := f.offset(), f.judge.header(f.b.buf[f.pos:f.end])
	n, found := f.find(1, searchStep)
	for !found && n > 0 {
		f.drop(n)
		n, found = f.find(0, searchStep)
	}
	if !found && errors.Is(bad, io.ErrUnexpectedEOF) {
		return bad // what follows the last record is no loss
	}
	if errors.Is(bad, errText) {
		bad = corruptf(start, "text lies between the records")
	} else if errors.Is(bad, errZeros) {
		bad = corruptf(start, "zeros stand in place of a record")
	}
	f.drop(n)
	lost := f.offset() - start
	return f.skipped(bad, start, lost, head.typ == TypeSample && int64(head.size) == lost)
}

// searchStep is how many places are tried before their bytes are dropped.
const searchStep = 32 << 10

// recallLast hands over the records before the damage at pos. If the damage
// began in the last of them, it moves pos back to that one instead.
func (f *framer) recallLast() error {
	n := len(f.b.keys) - 1
	if n < 0 || f.b.keys[n].end-f.b.keys[n].start > maxRecordSize {
		return f.flush()
	}
	last := f.b.keys[n]
	size := int(last.end - last.start)
	f.b.keys, f.pos = f.b.keys[:n], f.pos-size
	if err := f.flush(); err != nil {
		return err
	}
	_, overlapped := f.find(1, size)
	if b := f.b.buf[f.pos:f.end]; overlapped || f.judge.spoiled(b[:size], b[size:][:recordHeaderSize]) {
		f.judge.last = f.judge.before
		return nil
	}
	last.start, last.end = uint32(f.pos-f.start), uint32(f.pos-f.start+size)
	f.b.keys, f.pos = append(f.b.keys, last), f.pos+size
	return f.flush()
}

// find returns the least distance from pos, between from and to, at which sound
// records or another recording start. If there is none, it returns to, or the
// distance to the end of the input if that is less. All keys must be handed over.
func (f *framer) find(from, to int) (n int, found bool) {
	for n = from; n < to; {
		have := f.b.buf[f.pos:f.end]
		if n >= len(have) && f.err != nil {
			return len(have), false
		}
		rest := have[min(n, len(have)):]
		sure, undecided := f.judge.startsRun(rest, f.err == nil)
		switch {
		case sure || f.startsRecording(rest):
			return n, true
		case undecided:
			f.fill(2*len(have) + 1)
		default:
			n++
		}
	}
	return to, false
}

func (f *framer) drop(n int) {
	f.pos += n
	f.start = f.pos
}

// skipped reports a gap of size bytes at off.
func (f *framer) skipped(cause error, off, size int64, oneSample bool) error {
	// Anything more than a header may have been compressed data.
	f.broken = f.broken || size > recordHeaderSize
	g := &gap{cause: cause, bytes: size, places: 1, samples: int(bit[uint16](oneSample, 1))}
	if fe, ok := errors.AsType[*FormatError](cause); ok {
		g.cause = f.s.locate(&FormatError{off, fe.Err})
	}
	return f.s.emit(&block{gap: g})
}

// skipCut looks for sound records within the last one, which claims more bytes
// than there are. It reports whether it has skipped to them.
func (f *framer) skipCut(need int) (bool, error) {
	n, found := f.find(1, f.end-f.pos)
	if !found {
		return false, nil
	}
	start := f.offset()
	f.drop(n)
	return true, f.skipped(corruptf(start, "the record does not have its %d bytes", need), start, int64(n), false)
}

// skipCompressed is skip for the decompressed stream. Later data are made of
// copies of earlier ones, so wrong bytes spread. It therefore passes over no
// more than one whole sample, and otherwise gives up the zstd frame.
func (f *framer) skipCompressed(bad error) error {
	if err := f.flush(); err != nil {
		return err
	}
	head := f.judge.header(f.b.buf[f.pos:f.end])
	if head.typ != TypeSample || head.size < recordHeaderSize {
		return bad
	}
	for f.end-f.pos < head.size+recordHeaderSize && f.err == nil {
		f.fill(head.size + recordHeaderSize)
	}
	if have := f.b.buf[f.pos:f.end]; len(have) < head.size || f.judge.candidate(have[head.size:]).size == 0 {
		return bad
	}
	f.drop(head.size)
	return f.skipped(bad, f.offset(), int64(head.size), true)
}

// startsRecording reports whether b, in a stream, starts with another one.
func (f *framer) startsRecording(b []byte) bool {
	return f.s.openEnded && !f.inner && len(b) >= recordHeaderSize && isMagic(b)
}

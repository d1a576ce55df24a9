package stream

import (
	"bytes"
	"errors"
	"io"

	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/perfdata/armspe"
)

// An speTrace is the trace of one CPU or thread, joined from its pieces.
type speTrace struct {
	index, cpu int
	unit       speUnit
	store      *traceStore

	pieces []tracePiece // those not yet decoded, and always the last
	pos    int          // in pieces[0]
	// perf pads a piece to whole words, even in the middle of a packet. Only
	// the offset of the next piece tells padding from data. While unsure is
	// set, the zeros that end the last piece wait for it.
	unsure bool

	decoder *armspe.Reader
	cut     bool  // the decoder has stopped inside a record
	lost    int64 // records that earlier decoders passed over
	untimed int64 // records
	timed   bool  // some record had a time

	// The next record, or nil if the trace has run out.
	next  *armspe.Record
	tid   int    // of its buffer
	time  uint64 // 0 if unknown
	order uint64 // its time, or a guess at it
}

type tracePiece struct {
	storedBytes
	offset  uint64 // in the trace
	zeros   int    // how many of its last bytes may be padding
	tid     int
	written uint64
	gap     bool // it does not continue the piece before it
}

func (t *speTrace) add(aux *perfdata.Auxtrace, written uint64) error {
	stored, err := t.store.put(aux.Data)
	if err != nil {
		return err
	}
	tail := aux.Data[max(0, len(aux.Data)-7):]
	p := tracePiece{
		storedBytes: stored, offset: aux.AuxOffset, tid: aux.TID, written: written,
		zeros: len(tail) - len(bytes.TrimRight(tail, "\x00")),
	}
	if len(t.pieces) == 0 {
		t.decoder = armspe.NewReader(t)
	} else if last := &t.pieces[len(t.pieces)-1]; p.offset != 0 || last.offset != 0 {
		padding := last.offset + uint64(last.size) - p.offset
		p.gap = padding > uint64(last.zeros)
		if !p.gap {
			last.size -= int(padding)
		}
	}
	t.pieces, t.unsure = append(t.pieces, p), true
	return nil
}

// Read serves the decoder. It stops at a gap.
func (t *speTrace) Read(b []byte) (int, error) {
	for {
		p, isLast := &t.pieces[0], len(t.pieces) == 1
		end := p.size
		if isLast && t.unsure {
			end -= p.zeros
		}
		if t.pos < end {
			n := min(len(b), end-t.pos)
			if err := t.store.read(b[:n], p.storedBytes, t.pos); err != nil {
				return 0, err
			}
			t.pos += n
			return n, nil
		}
		if isLast || t.pieces[1].gap {
			return 0, io.EOF
		}
		t.store.free(p.storedBytes)
		*p = tracePiece{}
		t.pieces, t.pos = t.pieces[1:], 0
	}
}

// advance decodes the next record that has an address, if its bytes have come.
func (t *speTrace) advance(clock *perfdata.TimeConv) error {
	for {
		rec, err := t.decoder.Next()
		t.next, t.cut = rec, errors.Is(err, io.ErrUnexpectedEOF)
		switch {
		case err == nil && rec.Has&armspe.HasPC != 0:
			t.place(clock)
			return nil
		case err == nil:
		case err != io.EOF && !t.cut:
			return err
		case len(t.pieces) == 1:
			return nil
		default: // at a gap
			t.lost, t.decoder, t.pieces[1].gap = t.damaged(), armspe.NewReader(t), false
		}
	}
}

// place sets the thread and the time of t.next.
func (t *speTrace) place(clock *perfdata.TimeConv) {
	t.tid = t.pieces[0].tid
	if t.next.Has&armspe.HasTicks != 0 && clock.Mult != 0 {
		t.time = clock.Nanoseconds(t.next.Ticks)
		t.order, t.timed = t.time, true
		return
	}
	t.time = 0
	t.untimed++
	// A stray record stays behind the one before it. A whole trace without
	// times goes where it was written, when all that it needs has been mapped.
	if !t.timed {
		t.order = t.pieces[0].written
	}
}

// damaged returns how many records could not be decoded so far.
func (t *speTrace) damaged() int64 {
	n := t.lost + t.decoder.Damaged()
	if t.cut {
		n++
	}
	return n
}

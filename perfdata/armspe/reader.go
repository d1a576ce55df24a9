// Package armspe decodes the trace bytes of the Arm Statistical Profiling
// Extension (SPE), which perf stores behind its AUXTRACE records.
//
// A trace is a run of packets. A timestamp or an end packet closes a record,
// which describes one sampled operation. The package reports what the packets
// say: it does not convert ticks to time or decide which thread ran. Package
// symbolize does both.
//
// The decoder is tested on constructed traces, not on hardware.
package armspe

import (
	"fmt"
	"io"
	"iter"

	"github.com/perfsym/perfsym/internal/nilarg"
)

// A Reader decodes the trace of one CPU or thread. It serves one goroutine.
//
// The end of the input is not final. If the source has more bytes later, the
// next call goes on where the last one stopped, even inside a packet. So a
// record may be split across the buffers of a trace. Other errors stick.
type Reader struct {
	src  io.Reader
	err  error  // from src, unless it was io.EOF
	buf  []byte // the part of mem that is not yet decoded
	mem  []byte
	off  int64 // of buf[0] in the trace
	rec  Record
	open bool // rec has packets and has not been returned

	// After a bad byte, packets belong to the damaged record until the next
	// one starts.
	damaged bool
	skipped int64
}

// bufferSize is small because a recording needs one Reader for each CPU.
const bufferSize = 4096

// NewReader returns a Reader that decodes the trace in r.
func NewReader(r io.Reader) *Reader {
	return &Reader{src: r, err: nilarg.Check("armspe.NewReader", r), mem: make([]byte, bufferSize)}
}

// A FormatError reports a trace that ends inside a packet or a record. It
// matches [io.ErrUnexpectedEOF].
type FormatError struct {
	Offset int64 // of that packet or record in the trace
	Err    error
}

// Error returns the place and the cause.
func (e *FormatError) Error() string { return fmt.Sprintf("armspe: offset %#x: %v", e.Offset, e.Err) }

// Unwrap returns e.Err.
func (e *FormatError) Unwrap() error { return e.Err }

var (
	errCutPacket = fmt.Errorf("the trace ends inside a packet: %w", io.ErrUnexpectedEOF)
	errCutRecord = fmt.Errorf("the trace ends inside a record: %w", io.ErrUnexpectedEOF)
)

// Next returns the next record, which is valid until the next call. At the end
// of the input it returns [io.EOF], or a [*FormatError] if a record is cut.
//
// Next passes over a record that holds a bad byte or has lost its end, and
// counts it in [Reader.Damaged].
func (r *Reader) Next() (*Record, error) {
	for {
		p, err := r.NextPacket()
		if err == io.EOF && r.open {
			err = &FormatError{r.rec.Offset, errCutRecord}
		}
		if err != nil {
			return nil, err
		}
		isPC := p.Kind == PacketAddress && p.Index == addressPC
		isLast := p.Kind == PacketTimestamp || p.Kind == PacketEnd
		switch {
		case p.Kind == PacketPadding:
			continue
		case p.Kind == PacketBad:
			if !r.damaged {
				r.skipped++
			}
			r.open, r.damaged = false, true
			continue
		case r.damaged && !isPC:
			r.damaged = !isLast
			continue
		case isPC && r.open && r.rec.Has&HasPC != 0:
			r.skipped++
			r.open = false
		}
		if !r.open {
			r.rec = Record{Offset: p.Offset}
			r.open, r.damaged = true, false
		}
		r.rec.add(p)
		if isLast {
			r.open = false
			return &r.rec, nil
		}
	}
}

// All returns an iterator over the remaining records. It yields an error at
// most once, and never [io.EOF].
func (r *Reader) All() iter.Seq2[*Record, error] {
	return func(yield func(*Record, error) bool) {
		for {
			rec, err := r.Next()
			if err == io.EOF || !yield(rec, err) || err != nil {
				return
			}
		}
	}
}

// Damaged returns the number of records that [Reader.Next] has passed over.
func (r *Reader) Damaged() int64 { return r.skipped }

// NextPacket returns the next packet. A byte that starts no packet is returned
// as one of kind [PacketBad]. At the end of the input NextPacket returns
// [io.EOF], or a [*FormatError] if a packet is cut.
//
// [Reader.Next] does not see the packets that NextPacket has returned.
func (r *Reader) NextPacket() (Packet, error) {
	for {
		if p := parsePacket(r.buf, r.off); p.Size > 0 {
			r.buf = r.buf[p.Size:]
			r.off += int64(p.Size)
			return p, nil
		}
		if err := r.fill(); err != nil {
			return Packet{}, err
		}
	}
}

// fill adds at least one byte to r.buf.
func (r *Reader) fill() error {
	if r.mem == nil {
		return nilarg.Unmade("armspe.Reader")
	}
	kept := copy(r.mem, r.buf)
	r.buf = r.mem[:kept]
	for empty := 0; r.err == nil; empty++ {
		n, err := r.src.Read(r.mem[kept:])
		r.buf = r.mem[:kept+n]
		if err != io.EOF {
			r.err = err
		}
		switch {
		case n > 0:
			return nil
		case err == io.EOF && kept > 0:
			return &FormatError{r.off, errCutPacket}
		case err == io.EOF:
			return io.EOF
		case err == nil && empty == 100:
			r.err = io.ErrNoProgress
		}
	}
	return r.err
}

package jitdump

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"iter"

	"github.com/perfsym/perfsym/internal/nilarg"
)

// A Reader reads the records of a jitdump in file order. It serves one
// goroutine.
type Reader struct {
	hdr Header
	in  window
	dec decoder

	pid  int    // of the last Load
	time uint64 // of the last record

	damage   Damage
	skipping bool  // damage has begun and its end is not yet found
	searched int64 // no sure record starts between the current one and here

	err     error
	resumed bool // err holds only if there are no new bytes
}

// NewReader reads the file's header from r. It buffers, so r need not.
func NewReader(r io.Reader) (*Reader, error) {
	if err := nilarg.Check("jitdump.NewReader", r); err != nil {
		return nil, err
	}
	rd := &Reader{in: window{src: r}}
	if err := rd.readHeader(); err != nil {
		return nil, err
	}
	return rd, nil
}

func (r *Reader) readHeader() error {
	b := r.in.peek(headerSize)
	if len(b) >= 4 {
		switch {
		case binary.LittleEndian.Uint32(b) == magic:
			r.hdr.ByteOrder = binary.LittleEndian
		case binary.BigEndian.Uint32(b) == magic:
			r.hdr.ByteOrder = binary.BigEndian
		default:
			return errorf(0, "not a jitdump: it starts with %q", b[:4])
		}
	}
	o, size := orderOf(r.hdr.ByteOrder), uint32(headerSize)
	if len(b) >= headerSize {
		// Mono writes the same layout, but calls it version 2 and 8 bytes long.
		if v := o.u32(b[4:]); v != 1 && v != 2 {
			return errorf(4, "version %d is not supported", v)
		}
		size = max(size, o.u32(b[8:]))
		if size > maxHeader {
			return errorf(8, "header size %d is above the limit of %d", size, maxHeader)
		}
		b = r.in.peek(int(size))
	}
	if len(b) < int(size) {
		return r.ended(errorf(0, "file ends %d bytes into its header: %w", len(b), io.ErrUnexpectedEOF))
	}
	r.hdr.Machine = elf.Machine(o.u32(b[12:]))
	r.hdr.PID = o.int(b[20:])
	r.hdr.Time = o.u64(b[24:])
	// LLVM's ORC leaves the flags uninitialized. Other bits give that away.
	r.hdr.Ticks = o.u64(b[32:]) == flagTicks
	r.dec.order, r.pid = o, r.hdr.PID
	r.in.consume(int(size))
	return nil
}

// Header returns the file's header.
func (r *Reader) Header() Header { return r.hdr }

// Next returns the next record. The record and its slices are valid until the
// next call; its strings may be kept.
//
// Next skips bytes that hold no sound record and returns a [*Damage] for them.
// To tell a torn record from a whole one it looks a little past the record, so
// on a pipe it waits for more bytes or for the end.
//
// After the last record Next returns [io.EOF]. If the file ends inside a record
// or inside damage, as it does when the runtime is running or was killed, Next
// returns a [*FormatError] that matches [io.ErrUnexpectedEOF]. Later calls
// return the same error, but see [Reader.Resume].
func (r *Reader) Next() (Record, error) {
	if r.in.src == nil {
		return nil, nilarg.Unmade("jitdump.Reader")
	}
	if r.err != nil && !r.grew() {
		return nil, r.err
	}
	var rec Record
	rec, r.err = r.next()
	if r.err != nil {
		return nil, r.err
	}
	return rec, nil
}

// All returns an iterator over the remaining records, which are valid as for
// [Reader.Next]. It yields an error other than [io.EOF] once, and ends.
func (r *Reader) All() iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for {
			rec, err := r.Next()
			if err == io.EOF || !yield(rec, err) || err != nil {
				return
			}
		}
	}
}

// Resume lets [Reader.Next] go on after it has reported the end of a file that
// may have grown since. If it has not, that costs one read and Next returns the
// same error. Resume does nothing in any other state.
func (r *Reader) Resume() {
	r.resumed = r.err != nil && r.in.err == io.EOF
}

// grew reports whether a resumed Reader has anything new to look at.
func (r *Reader) grew() bool {
	if !r.resumed {
		return false
	}
	r.resumed, r.in.err = false, nil
	had := len(r.in.peek(0))
	return len(r.in.peek(had+1)) > had || r.in.err != io.EOF
}

// ended returns err if the input has ended, and the cause if reading failed.
func (r *Reader) ended(err error) error {
	if r.in.err == io.EOF {
		return err
	}
	return fmt.Errorf("jitdump: offset %#x: %w", r.in.off+int64(len(r.in.peek(0))), r.in.err)
}

func (r *Reader) next() (Record, error) {
	if r.skipping {
		return r.skip()
	}
	b := r.in.peek(recordSize)
	if len(b) == 0 {
		return nil, r.ended(io.EOF)
	}
	if len(b) < recordSize {
		return nil, r.ended(errCut(r.in.off, len(b)))
	}
	size := r.dec.frame(b)
	if size == 0 || r.torn(size) {
		return r.skip()
	}
	b = r.in.peek(size + headSize)
	if len(b) < size {
		return nil, r.ended(errCut(r.in.off, len(b)))
	}
	rec, tidy := r.dec.decode(b[:size], r.in.off)
	if rec == nil || !tidy && !r.followed(b, size) {
		return r.skip()
	}
	if l, ok := rec.(*Load); ok {
		r.pid = l.PID
	}
	r.time = r.dec.u64(b[8:])
	r.in.consume(size)
	return rec, nil
}

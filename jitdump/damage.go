package jitdump

import (
	"bytes"
	"io"
)

// Records have neither a marker nor a checksum, so damage is found by what the
// bytes look like. A write that was cut short leaves one of two shapes:
//
//	[ sound ][ ...tail ][ sound ]     the tail has no usable header
//	[ sound ][ head... ][ sound ]     the head's size reaches into what follows
//
// Both come down to one test, sure, which says that a record starts at a given
// byte. A record is torn if a sure one starts inside it, and damage ends where
// a sure one starts.

// headSize is the most that sure looks at.
const headSize = 64

// sure reports whether the fields at the start of b agree with each other too
// well for chance. A Close never does: its 16 bytes also spell line 3, column 16
// of "test.js".
func (r *Reader) sure(b []byte) bool {
	o := r.dec.order
	if len(b) < unwindSize || o.u32(b) > uint32(TypeUnwind) {
		return false
	}
	size := uint64(o.frame(b))
	if size == 0 {
		return false
	}
	pid := o.int(b[16:])
	ourPID := pid != 0 && (pid == r.hdr.PID || pid == r.pid)
	switch Type(o.u32(b)) {
	case TypeLoad:
		if len(b) <= loadSize {
			return false
		}
		vma, addr, code := o.u64(b[24:]), o.u64(b[32:]), o.u64(b[40:])
		if addr == 0 || code >= size-loadSize {
			return false
		}
		named := b[loadSize] >= ' '
		if ourPID {
			return vma == addr || named
		}
		// A forked child may write here too. But a Load read one byte out of
		// step also has type 0 and equal addresses. Its name seems 256 times
		// as long.
		return vma == addr && named && size-loadSize-code < 4096
	case TypeMove:
		return size == moveSize && ourPID
	case TypeLines:
		addr, count := o.u64(b[16:]), o.u64(b[24:])
		first := o.u64(b[linesSize:])
		return count != 0 && count <= (size-linesSize)/(entrySize+1) &&
			near(addr, first) && max(addr, first)-min(addr, first) < addr/2
	case TypeUnwind:
		data, hdr := o.u64(b[16:]), o.u64(b[24:])
		return data != 0 && hdr <= data && data <= size-unwindSize && size-unwindSize-data < 8
	}
	return false
}

// isHeader reports whether b starts with another copy of the file's header.
func (r *Reader) isHeader(b []byte) bool {
	o := r.dec.order
	return len(b) >= headerSize && o.u32(b) == magic && o.u32(b[4:]) <= 2 && o.int(b[20:]) == r.hdr.PID
}

// followed reports whether the record that takes the first size bytes of b ends
// where another seems to start, or where the file ends.
func (r *Reader) followed(b []byte, size int) bool {
	const fortnight = 1 << 50 // nanoseconds, roughly
	next := b[min(size, len(b)):]
	if len(next) < recordSize || r.sure(next) || r.isHeader(next) {
		return true
	}
	t, u := r.dec.u64(b[8:]), r.dec.u64(next[8:])
	return r.dec.frame(next) != 0 && max(t, u)-min(t, u) < fortnight
}

// confirmed reports whether the sure record pos bytes ahead also has a size that
// makes sense.
func (r *Reader) confirmed(pos int) bool {
	size := r.dec.frame(r.in.peek(0)[pos:])
	if size > 1<<20 {
		return false
	}
	b := r.in.peek(pos + size + headSize)[pos:]
	for i := 1; i < min(size, len(b)); i++ {
		if r.sure(b[i:]) {
			return false
		}
	}
	return r.followed(b, size)
}

// torn reports whether something else was written inside the next record,
// which claims to be size bytes long.
func (r *Reader) torn(size int) bool {
	if size < fullWindow/2 {
		// The usual case. A sure record follows, so this one is torn only if it
		// swallows whole records. If both were written within the same four
		// seconds, so were those, and the top half of the time finds them many
		// times faster than trying each byte.
		b := r.in.peek(size + headSize)
		top := 12
		if r.dec.big {
			top = 8
		}
		if len(b) > size && r.sure(b[size:]) && r.dec.u32(b[top:]) == r.dec.u32(b[size+top:]) {
			for pos := 1; ; pos++ {
				i := bytes.Index(b[pos+top:size], b[top:top+4])
				if i < 0 {
					return false
				}
				pos += i
				if r.sure(b[pos:]) {
					return true
				}
			}
		}
	}
	// Read no further than the search has come: the size may be junk.
	for pos := int(max(1, r.searched-r.in.off)); pos < size; pos++ {
		b := r.in.peek(pos + headSize)
		if pos >= len(b) {
			break
		}
		// The end of a whole record can complete the header of a tail after it.
		if r.isHeader(b[pos:]) || r.sure(b[pos:]) && (pos+recordSize <= size || r.confirmed(pos)) {
			return true
		}
		if len(b) >= pos+headSize {
			r.searched = r.in.off + int64(pos)
		}
	}
	return false
}

// skip passes over the damage that starts at, or has come as far as, the next
// byte.
func (r *Reader) skip() (Record, error) {
	d := &r.damage
	if !r.skipping {
		r.skipping = true
		d.RecordHeader = RecordHeader{Type: TypeDamage, Time: r.time, Offset: r.in.off}
		r.in.consume(1)
	}
	for {
		b := r.in.peek(headSize)
		n := r.findSure(b)
		if n >= 0 {
			r.in.consume(n)
			r.skipping, d.Size = false, r.in.off-d.Offset
			return d, nil
		}
		if len(b) < headSize {
			size := r.in.off + int64(len(b)) - d.Offset
			return nil, r.ended(errorf(d.Offset, "no sound record in the last %d bytes: %w", size, io.ErrUnexpectedEOF))
		}
		// Keep the last bytes: they may start a record that is not all here yet.
		r.in.consume(len(b) - headSize + 1)
	}
}

// findSure returns the offset in b of the first record to trust after damage,
// or -1. A Close counts if it ends the file.
func (r *Reader) findSure(b []byte) int {
	last := len(b) - headSize
	atEnd := last < 0
	if atEnd {
		last = len(b) - recordSize
	}
	for i := 0; i <= last; i++ {
		if r.sure(b[i:]) {
			return i
		}
	}
	if atEnd && last >= 0 && Type(r.dec.u32(b[last:])) == TypeClose && r.dec.frame(b[last:]) == recordSize {
		return last
	}
	return -1
}

package jitdump

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf8"
)

// The layout of the file, with offsets:
//
//	file:   0 magic, 4 version, 8 size, 12 machine, 16 pad, 20 pid, 24 time, 32 flags
//	record: 0 type, 4 size, 8 time, and then
//	load:   16 pid, 20 tid, 24 vma, 32 addr, 40 code size, 48 index, 56 name, code
//	move:   16 pid, 20 tid, 24 vma, 32 old, 40 new, 48 code size, 56 index
//	lines:  16 addr, 24 count, 32 entries of: 0 addr, 8 line, 12 column, 16 file
//	unwind: 16 data size, 24 header size, 32 mapped size, 40 data
const (
	magic     = 0x4A695444
	flagTicks = 1 // JITDUMP_FLAGS_ARCH_TIMESTAMP

	headerSize = 40
	recordSize = 16
	loadSize   = 56
	moveSize   = 64
	linesSize  = 32
	entrySize  = 16
	unwindSize = 40

	sameFile = "\xff" // as a file name: the one of the entry before

	maxHeader = 64 << 10
	maxRecord = 256 << 20
	maxFiles  = 1 << 14 // file names interned at a time
)

// An order is a byte order whose methods, unlike those of the interface
// binary.ByteOrder, can be inlined.
type order struct{ big bool }

func orderOf(bo binary.ByteOrder) order {
	if bo == nil {
		bo = binary.NativeEndian
	}
	return order{big: bo.Uint16([]byte{0, 1}) == 1}
}

func (o order) u32(b []byte) uint32 {
	v := binary.LittleEndian.Uint32(b)
	if o.big {
		return bits.ReverseBytes32(v)
	}
	return v
}

func (o order) u64(b []byte) uint64 {
	v := binary.LittleEndian.Uint64(b)
	if o.big {
		return bits.ReverseBytes64(v)
	}
	return v
}

func (o order) int(b []byte) int { return int(int32(o.u32(b))) }

// minSize returns the size of the smallest record of type t.
func minSize(t Type) uint32 {
	if t > TypeUnwind {
		return recordSize
	}
	return [...]uint32{loadSize + 1, moveSize, linesSize, recordSize, unwindSize}[t]
}

// frame returns the size of the record that starts b, or 0 if no record can
// have that type and size.
func (o order) frame(b []byte) int {
	t, size := Type(o.u32(b)), o.u32(b[4:])
	if size < minSize(t) || size > maxRecord || t == TypeDamage {
		return 0
	}
	return int(size)
}

// A decoder turns the bytes of one record into a Record, which it reuses.
type decoder struct {
	order
	load    Load
	move    Move
	lines   Lines
	unwind  Unwind
	close   Close
	unknown Unknown

	file  string            // the last file name
	files map[string]string // earlier ones
}

// decode decodes b, which is one record of at least its type's minimum size.
// It returns nil if the fields contradict the size. A record is tidy if its
// content proves that it was written in one piece.
func (d *decoder) decode(b []byte, off int64) (rec Record, tidy bool) {
	h := RecordHeader{Type: Type(d.u32(b)), Time: d.u64(b[8:]), Offset: off, Size: int64(len(b))}
	switch h.Type {
	case TypeLoad:
		return d.decodeLoad(h, b)
	case TypeMove:
		d.move = Move{h, d.int(b[16:]), d.int(b[20:]), d.u64(b[32:]), d.u64(b[40:]), d.u64(b[48:]), d.u64(b[56:])}
		return &d.move, len(b) == moveSize
	case TypeLines:
		l := &d.lines
		l.RecordHeader, l.Addr = h, d.u64(b[16:])
		l.Err = d.decodeEntries(b, off)
		if l.Err != nil {
			l.Entries = l.Entries[:0]
		}
		return l, l.Err == nil
	case TypeUnwind:
		return d.decodeUnwind(h, b)
	case TypeClose:
		d.close = Close{h}
		return &d.close, len(b) == recordSize
	}
	d.unknown = Unknown{h, slices.Clip(b[recordSize:])}
	return &d.unknown, false
}

func (d *decoder) decodeLoad(h RecordHeader, b []byte) (rec Record, tidy bool) {
	codeSize := d.u64(b[40:])
	if codeSize > uint64(len(b)-loadSize) {
		return nil, false
	}
	code := len(b) - int(codeSize)
	n := bytes.IndexByte(b[loadSize:code], 0)
	if n < 0 {
		return nil, false
	}
	l := &d.load
	l.RecordHeader, l.PID, l.TID = h, d.int(b[16:]), d.int(b[20:])
	l.Addr, l.Index = d.u64(b[32:]), d.u64(b[48:])
	l.Name, l.Code = string(b[loadSize:loadSize+n]), slices.Clip(b[code:])
	pad := b[loadSize+n+1 : code]
	return l, len(pad) < 8 && allZero(pad)
}

func allZero(b []byte) bool {
	return !slices.ContainsFunc(b, func(c byte) bool { return c != 0 })
}

// decodeEntries fills d.lines.Entries from the record b.
//
// Node.js 20 can write the memory of a string object in place of its text. That
// puts NULs inside the name, so the entries after it are read out of step: their
// addresses are wild, and bytes are left over.
func (d *decoder) decodeEntries(b []byte, off int64) error {
	count, pos := d.u64(b[24:]), linesSize
	if count > uint64(len(b)-pos)/(entrySize+1) {
		return errorf(off, "line table of %d bytes cannot hold %d entries", len(b)-pos, count)
	}
	entries := slices.Grow(d.lines.Entries[:0], int(count))[:count]
	d.lines.Entries = entries
	for i := range entries {
		rest := b[min(pos+entrySize, len(b)):]
		n := len(d.file)
		if len(rest) <= n || rest[n] != 0 || string(rest[:n]) != d.file {
			n = bytes.IndexByte(rest, 0)
			if n < 0 {
				return errorf(off+int64(pos), "line entry runs past the end of its record")
			}
			if (i == 0 || string(rest[:n]) != sameFile) && !d.setFile(rest[:n]) {
				return errorf(off+int64(pos), "file name %.32q in line table is not text", rest[:n])
			}
		}
		e, raw := &entries[i], b[pos:pos+entrySize]
		e.Addr, e.File, e.Line, e.Column = d.u64(raw), d.file, d.int(raw[8:]), d.int(raw[12:])
		if !near(e.Addr, entries[0].Addr) {
			return errorf(off+int64(pos), "line entry for %#x is far from the first, for %#x", e.Addr, entries[0].Addr)
		}
		pos += entrySize + n + 1
	}
	if pad := b[pos:]; len(pad) >= 8 && !allZero(pad) {
		return errorf(off+int64(pos), "%d bytes are left over after the line table", len(pad))
	}
	return nil
}

// near reports whether two addresses can belong to one function.
func near(a, b uint64) bool { return max(a, b)-min(a, b) < maxRecord }

// setFile makes name the current file name, unless it is junk.
func (d *decoder) setFile(name []byte) bool {
	s, ok := d.files[string(name)]
	if !ok {
		s = string(name)
		if isJunk(s) {
			return false
		}
		if d.files == nil || len(d.files) >= maxFiles {
			d.files = make(map[string]string)
		}
		d.files[s] = s
	}
	d.file = s
	return true
}

// isJunk reports whether a file name is more likely stray memory. Invalid UTF-8
// alone does not decide it, since paths in Latin-1 exist.
func isJunk(name string) bool {
	control := func(r rune) bool { return r < '\t' || r > '\r' && r < ' ' || r == 0x7f }
	return strings.ContainsFunc(name, control) || !utf8.ValidString(name) && !strings.ContainsAny(name, "./")
}

func (d *decoder) decodeUnwind(h RecordHeader, b []byte) (rec Record, tidy bool) {
	size, hdrSize := d.u64(b[16:]), d.u64(b[24:])
	data := b[unwindSize:]
	if size > uint64(len(data)) || hdrSize > size {
		return nil, false
	}
	// The specification puts the header first; perf and the runtimes, last.
	frames, hdr := data[:size-hdrSize], data[size-hdrSize:size]
	if !d.startsWithCIE(frames) && d.startsWithCIE(data[hdrSize:size]) {
		hdr, frames = data[:hdrSize], data[hdrSize:size]
	}
	d.unwind = Unwind{h, slices.Clip(frames), slices.Clip(hdr), d.u64(b[32:])}
	return &d.unwind, uint64(len(data))-size < 8
}

// startsWithCIE reports whether b starts as an .eh_frame section does: with a
// length that fits and an ID of zero.
func (o order) startsWithCIE(b []byte) bool {
	return len(b) >= 8 && o.u32(b) >= 4 && int64(o.u32(b)) <= int64(len(b)-4) && o.u32(b[4:]) == 0
}

// RecordAt reads a record again from the file r, whose header is h. The offset
// and size are those in the record's [RecordHeader]. RecordAt reads once, and
// the result shares memory with nothing.
func (h Header) RecordAt(r io.ReaderAt, off, size int64) (Record, error) {
	if size < recordSize || size > maxRecord {
		return nil, errorf(off, "record size %d is not between %d and %d", size, recordSize, maxRecord)
	}
	b := make([]byte, size)
	if n, err := r.ReadAt(b, off); n < len(b) {
		if err == io.EOF {
			return nil, errCut(off, n)
		}
		return nil, fmt.Errorf("jitdump: offset %#x: %w", off, err)
	}
	d := &decoder{order: orderOf(h.ByteOrder)}
	if d.frame(b) == len(b) {
		if rec, _ := d.decode(b, off); rec != nil {
			return rec, nil
		}
	}
	return nil, errorf(off, "no record of %d bytes starts here", size)
}

func errCut(off int64, n int) error {
	return errorf(off, "file ends %d bytes into a record: %w", n, io.ErrUnexpectedEOF)
}

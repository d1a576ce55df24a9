package jit

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/perfsym/perfsym/internal/grow"
	"github.com/perfsym/perfsym/internal/interval"
	"github.com/perfsym/perfsym/jitdump"
)

// A scanner holds what is needed between the records of a dump.
type scanner struct {
	// Line tables and unwind data come before the load that they describe.
	lines  []lineTable
	unwind jitdump.RecordHeader

	latest map[funcID]int32 // each function's latest entry; nil until a move needs it

	odd       error // what is unusual about the header
	torn      int   // the number of stretches skipped
	firstTorn int64 // the offset of the first
	tail      error // why reading stopped before the end

	broken      int   // the number of line tables that cannot be read
	firstBroken int64 // the offset of the first
}

// A funcID is how a move names its function. An addr of 0 stands for any.
type funcID struct{ index, addr uint64 }

func (s *scanner) note(e *entry, number int) {
	s.latest[funcID{e.index, e.addr}], s.latest[funcID{e.index, 0}] = int32(number), int32(number)
}

// A lineTable is a table that waits for its function.
type lineTable struct {
	jitdump.RecordHeader
	addr      uint64
	rows      stretch
	low, high uint64 // the least and the greatest address of its rows
}

// maxWaiting bounds the line tables that wait. There is more than one only if
// threads interleave their records.
const maxWaiting = 64

// add indexes one record.
func (d *dump) add(rec jitdump.Record) {
	s := &d.scan
	switch rec := rec.(type) {
	case *jitdump.Load:
		d.addLoad(rec)
	case *jitdump.Move:
		d.addMove(rec)
	case *jitdump.Lines:
		if rec.Err != nil {
			s.broken++
			if s.broken == 1 {
				s.firstBroken = rec.Offset
			}
		}
		if len(rec.Entries) == 0 {
			break
		}
		t := lineTable{RecordHeader: rec.RecordHeader, addr: rec.Addr, low: math.MaxUint64}
		for _, row := range rec.Entries {
			t.low, t.high = min(t.low, row.Addr), max(t.high, row.Addr)
		}
		if kept := &d.lines.rows; !d.owner.tracker.NoLines && len(*kept)+len(rec.Entries) <= maxKeptRows {
			t.rows = stretch{uint32(len(*kept)), uint32(len(rec.Entries))}
			*kept = d.lines.appendRows(grow.Double(*kept, len(rec.Entries)), rec)
		}
		if len(s.lines) == maxWaiting {
			s.lines = s.lines[1:]
		}
		s.lines = append(s.lines, t)
	case *jitdump.Unwind:
		s.unwind = rec.RecordHeader
	case *jitdump.Damage:
		s.torn++
		if s.torn == 1 {
			s.firstTorn = rec.Offset
		}
		// Their load may have been in the torn stretch.
		s.lines, s.unwind = s.lines[:0], jitdump.RecordHeader{}
	}
}

func (d *dump) addLoad(rec *jitdump.Load) {
	s := &d.scan
	size := uint64(len(rec.Code))
	e := entry{
		time: d.clock.convert(rec.Time), addr: rec.Addr, size: size, name: rec.Name, index: rec.Index,
		code: rec.Offset + rec.Size - int64(size), pid: int32(rec.PID),
	}
	e.unwind, s.unwind = e.before(s.unwind), jitdump.RecordHeader{}
	waiting := s.lines[:0]
	for _, t := range s.lines {
		if t.addr != rec.Addr {
			waiting = append(waiting, t)
			continue
		}
		e.lines, e.rows = e.before(t.RecordHeader), t.rows
		d.lines.bias.vote(&e, t.low, t.high)
	}
	s.lines = waiting
	d.append(&e, rec.Offset)
}

// before returns the extent of an earlier record, or none if it is out of reach.
func (e *entry) before(h jitdump.RecordHeader) extent {
	if h.Size == 0 || e.code-h.Offset > math.MaxUint32 {
		return extent{}
	}
	return extent{uint32(e.code - h.Offset), uint32(h.Size)}
}

func (d *dump) addMove(rec *jitdump.Move) {
	s := &d.scan
	if s.latest == nil {
		s.latest = make(map[funcID]int32)
		for i := range d.entries {
			s.note(&d.entries[i], i)
		}
	}
	// The old address tells apart functions that were given one index.
	from, ok := s.latest[funcID{rec.Index, rec.OldAddr}]
	if !ok {
		if from, ok = s.latest[funcID{rec.Index, 0}]; !ok {
			return
		}
	}
	old := &d.entries[from]
	old.to = int32(len(d.entries))
	d.append(&entry{
		time: d.clock.convert(rec.Time), addr: rec.NewAddr, size: old.size, name: old.name, index: old.index,
		code: old.code, pid: old.pid, isMove: true, oldAddr: old.addr,
	}, rec.Offset)
}

// append adds the entry of the record at an offset.
func (d *dump) append(e *entry, at int64) {
	if e.size == 0 {
		return
	}
	if d.scan.latest != nil {
		d.scan.note(e, len(d.entries))
	}
	if len(d.entries) == cap(d.entries) {
		n := d.moreEntries(at)
		d.entries, d.offsets = slices.Grow(d.entries, n), slices.Grow(d.offsets, n)
		rows := len(d.lines.rows)
		d.lines.rows = slices.Grow(d.lines.rows, min(int(int64(rows)*int64(n)/int64(len(d.entries)+1)), maxKeptRows-rows))
	}
	r := interval.Sized(e.addr, e.size)
	d.bounds = interval.Range{First: min(d.bounds.First, r.First), Last: max(d.bounds.Last, r.Last)}
	e.seq, d.progress.stamped = uint64(at), e.time
	d.entries, d.offsets = append(d.entries, *e), append(d.offsets, at)
}

// moreEntries guesses how many entries follow the offset at, from the size of
// the file. While the index is copied it takes twice its memory, so it should
// be copied while it is small.
func (d *dump) moreEntries(at int64) int {
	n := len(d.entries)
	if n < 1<<10 || d.file.open == nil {
		return n + 1
	}
	fi, err := d.file.open.Stat()
	if err != nil {
		return n
	}
	left := 1.05 * float64(n) * float64(fi.Size()-at) / float64(at)
	// The rest of the file may hold anything, or may still grow.
	most := 15 * n
	if d.clock.shared && !d.owner.tracker.KeepAll {
		most = max(2*lookAhead+minCompacted-n, n/4) // compact will make room
		if left < 2*float64(most) {
			most *= 2 // the whole rest
		}
	}
	return int(min(max(left, float64(n)/4), float64(most)))
}

// oddHeader describes a header that the reader accepts and perf refuses, as
// Mono and LLVM's ORC have written. It returns nil for a regular one.
func (d *dump) oddHeader() error {
	var b [40]byte
	if n, _ := d.file.ReadAt(b[:], 0); n < len(b) {
		return nil
	}
	order := d.header.ByteOrder
	version, size, flags := order.Uint32(b[4:]), order.Uint32(b[8:]), order.Uint64(b[32:])
	if version == 1 && int(size) >= len(b) && flags <= 1 {
		return nil
	}
	return fmt.Errorf("odd header (version %d, size %d, flags %#x); read as version 1", version, size, flags)
}

// problem describes the damage found so far, or returns nil.
func (s *scanner) problem() error {
	var err error
	add := func(e error) {
		if err != nil {
			e = fmt.Errorf("%w; %w", err, e)
		}
		err = e
	}
	if s.torn > 0 {
		add(fmt.Errorf("skipped torn records in %d places, the first at offset %#x", s.torn, s.firstTorn))
	}
	if errors.Is(s.tail, io.ErrUnexpectedEOF) {
		add(fmt.Errorf("%w (the runtime was killed, or did not flush it); later functions are missing, and any that replaced another has that one's name", s.tail))
	} else if s.tail != nil {
		add(s.tail)
	}
	return err
}

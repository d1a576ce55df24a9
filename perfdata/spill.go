package perfdata

import (
	"bufio"
	"encoding/binary"
	"fmt"

	"github.com/perfsym/perfsym/internal/tempfile"
)

// When a sorter's memory is used up, it merges all that is there into one run
// in a temporary file. That keeps the order exact for any input, even one that
// is compressed and so cannot be read twice. Each record is written after its
// time, its offset and its length.
const (
	spillPrefix = 8 + 8 + 4

	// spillChunk is how much of a run is read back at a time. Runs whose
	// times do not overlap yet hold no memory.
	spillChunk = 32 << 10

	// spillFileSize is the size from which a file takes no more runs, so that
	// its space is freed when they have been read.
	spillFileSize = 1 << 30
)

// A spiller holds the files of a sorter.
type spiller struct {
	current *spillFile
	w       *bufio.Writer
}

type spillFile struct {
	*tempfile.File
	size int64
	runs int
}

// makeRoom moves the records in memory to disk if they take too much of it.
func (s *sorter) makeRoom() {
	if s.held <= s.capacity || !s.canSpill {
		return
	}
	f, err := s.spill.file()
	if err != nil {
		// Releasing records early loses nothing, and the late ones are counted.
		s.canSpill = false
		return
	}
	var memory, disk runHeap
	merged := &run{time: 1<<64 - 1, seq: s.seq, file: f, off: f.size}
	for _, r := range s.heap {
		if r.file != nil {
			disk.push(r)
		} else {
			memory.push(r)
			merged.time = min(merged.time, r.time)
		}
	}
	w := s.spill.w
	var prefix [spillPrefix]byte
	for len(memory) > 0 {
		k := &memory[0].keys[0]
		raw := memory[0].b.record(k)
		binary.LittleEndian.PutUint64(prefix[:], k.time)
		binary.LittleEndian.PutUint64(prefix[8:], uint64(k.off))
		binary.LittleEndian.PutUint32(prefix[16:], uint32(len(raw)))
		_, _ = w.Write(prefix[:]) // errors stick until Flush
		_, _ = w.Write(raw)
		f.size += int64(spillPrefix + len(raw))
		b := s.advance(&memory)
		if b != nil {
			b.release()
		}
	}
	merged.end = f.size
	f.runs++
	s.heap = disk
	s.heap.push(merged)
	if err := w.Flush(); err != nil {
		s.fail(err)
	}
}

// file returns the file for the next run, and points w at it.
func (s *spiller) file() (*spillFile, error) {
	if s.current == nil || s.current.size >= spillFileSize {
		f, err := tempfile.New()
		if err != nil {
			return nil, err
		}
		if s.w == nil {
			s.w = bufio.NewWriterSize(f, blockSize)
		}
		s.w.Reset(f)
		s.current = &spillFile{File: f}
	}
	return s.current, nil
}

// load reads the next records of r, the oldest run, or drops it at its end.
func (s *sorter) load(r *run) {
	if r.off == r.end {
		s.heap.pop()
		s.drop(r.file)
		return
	}
	for size := spillChunk; len(r.keys) == 0; size = spillPrefix + maxRecordSize {
		r.b = newBlock(size)
		buf := r.b.buf[:min(int64(len(r.b.buf)), r.end-r.off)]
		if n, err := r.file.ReadAt(buf, r.off); n < len(buf) {
			s.fail(err)
			return
		}
		for c := (cursor{b: buf}); ; {
			time, off := c.u64(), c.u64()
			raw := c.bytes(uint64(c.u32()))
			if c.short {
				break
			}
			r.b.keys = append(r.b.keys, key{time, int64(off), uint32(c.pos - len(raw)), uint32(c.pos)})
			r.off += int64(spillPrefix + len(raw))
		}
		r.keys = r.b.keys
		if len(r.keys) == 0 {
			r.b.release()
		}
	}
	r.time = r.keys[0].time
	s.heap.down(0)
}

func (s *sorter) drop(f *spillFile) {
	f.runs--
	if f.runs == 0 {
		f.Close()
		if f == s.spill.current {
			s.spill.current = nil
		}
	}
}

func (s *sorter) fail(err error) {
	s.err = fmt.Errorf("perfdata: sorting records in a temporary file: %w", err)
	s.close()
}

// close drops all records and closes the files.
func (s *sorter) close() {
	for _, r := range s.heap {
		if r.file != nil {
			s.drop(r.file)
		}
	}
	s.heap, s.free = nil, nil
}

package jit

import "slices"

// A window holds some bytes of one file, for reads that move forward in small
// steps, as those of a file's functions in order do.
type window struct {
	file *file
	off  int64
	data []byte
	last int64 // the end of the latest read
}

const windowSize = 64 << 10

// readNear is ReadAt for small parts that have already been indexed.
func (f *file) readNear(b []byte, off int64) (int, error) {
	w := &f.tracker.window
	end := off + int64(len(b))
	near := max(off-w.last, w.last-off) < windowSize/8 && len(b) < windowSize/8
	w.last = end
	if w.file != f || off < w.off || end > w.off+int64(len(w.data)) {
		if !near {
			return f.ReadAt(b, off)
		}
		// A function's other records come just before its code.
		w.file, w.off, w.data = f, max(0, off-windowSize/8), slices.Grow(w.data[:0], windowSize)[:windowSize]
		n, err := f.ReadAt(w.data, w.off)
		w.data = w.data[:n]
		if end > w.off+int64(n) {
			return 0, err
		}
	}
	return copy(b, w.data[off-w.off:]), nil
}

type nearReader struct{ *file }

func (r nearReader) ReadAt(b []byte, off int64) (int, error) { return r.readNear(b, off) }

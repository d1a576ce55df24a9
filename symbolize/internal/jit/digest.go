package jit

import "hash/maphash"

// A digest stands for the start of a file, by the two ends of that.
type digest struct {
	size int64
	sum  uint64
}

var digestSeed = maphash.MakeSeed()

func (f *file) digest(size int64) digest {
	b := &f.tracker.ends
	const end = int64(len(b) / 2)
	n, _ := f.open.ReadAt(b[:min(size, end)], 0)
	m, _ := f.open.ReadAt(b[n:][:min(size-int64(n), end)], max(int64(n), size-end))
	return digest{size, maphash.Bytes(digestSeed, b[:n+m])}
}

// remember notes what has been read, for rewritten.
func (f *file) remember() {
	if f.open != nil && f.pos != f.seen.size {
		f.seen = f.digest(f.pos)
	}
}

// rewritten reports whether the file no longer starts with what was read.
func (f *file) rewritten() bool {
	if f.seen.size == 0 || f.open == nil && f.tracker.files.open(f) != nil {
		return false
	}
	return f.digest(f.seen.size) != f.seen
}

package elffile

import (
	"sync"
	"sync/atomic"
)

// Blocks serves many small reads of a file's code with few system calls. It keeps
// the blocks that it has read, up to 16 MiB. It is safe for many goroutines.
type Blocks struct {
	f    *File
	held *atomic.Int64

	mu    sync.Mutex
	slots []block // block n is in slot n modulo the length
}

type block struct {
	off  uint64
	data []byte // shorter than blockSize at the end of the file
}

const (
	blockSize = 16 << 10
	maxBlocks = 1 << 10
)

// Blocks returns a reader of the code of f, which adds the bytes that it keeps to held.
func (f *File) Blocks(held *atomic.Int64) *Blocks { return &Blocks{f: f, held: held} }

// Read fills buf with the bytes at a link-time address, and reports whether the
// file has them all.
func (b *Blocks) Read(buf []byte, vaddr uint64) bool {
	off, avail := b.f.extent(vaddr)
	if avail < uint64(len(buf)) || off >= maxOffset {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(buf) > 0 {
		data := b.block(off - off%blockSize)
		if off%blockSize >= uint64(len(data)) {
			return false
		}
		n := copy(buf, data[off%blockSize:])
		buf, off = buf[n:], off+uint64(n)
	}
	return true
}

func (b *Blocks) block(off uint64) []byte {
	i := int(off / blockSize % maxBlocks)
	if i >= len(b.slots) {
		b.slots = append(b.slots, make([]block, i+1-len(b.slots))...)
	}
	s := &b.slots[i]
	if s.data == nil {
		s.data = make([]byte, blockSize)
		b.held.Add(blockSize)
	} else if s.off == off {
		return s.data
	}
	n, _ := b.f.r.ReadAt(s.data[:blockSize], int64(off)) // what cannot be read is not at hand
	s.off, s.data = off, s.data[:n]
	return s.data
}

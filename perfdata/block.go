package perfdata

import (
	"math/bits"
	"sync"
)

// A block is a buffer of whole, uncompressed records and an index of them.
type block struct {
	buf  []byte
	keys []key
	refs int // one for the reader while it takes in the keys, one for the sorter
	runs int // the runs in memory that lie in it

	progress int64 // the bytes of input consumed with this block
	err      error // if set, the block only reports damage
	gap      *gap  // if set, it only reports damage that was skipped
}

// A key describes one record of a block.
type key struct {
	time       uint64 // 0 if the record takes effect at once
	off        int64
	start, end uint32 // in the block's buffer
}

const (
	keySize = 24

	// Blocks come in powers of two. The largest holds any record and still
	// fits a CPU's cache while it is indexed.
	minBlockBits = 10
	maxBlockBits = 18
	blockSize    = 1 << maxBlockBits
)

var blockPools [maxBlockBits + 1]sync.Pool

// newBlock returns a block of at least size bytes, with one reference.
func newBlock(size int) *block {
	if size > blockSize {
		return &block{buf: make([]byte, size), refs: 1}
	}
	class := max(minBlockBits, bits.Len(uint(size-1)))
	b, _ := blockPools[class].Get().(*block)
	if b == nil {
		b = &block{buf: make([]byte, 1<<class)}
	}
	b.keys, b.refs, b.runs = b.keys[:0], 1, 0
	return b
}

// release drops a reference. The last one recycles the block.
func (b *block) release() {
	if b.refs--; b.refs == 0 && len(b.buf) <= blockSize {
		blockPools[bits.Len(uint(len(b.buf)-1))].Put(b)
	}
}

// footprint returns the memory that the block holds.
func (b *block) footprint() int64 { return int64(len(b.buf) + keySize*cap(b.keys)) }

func (b *block) record(k *key) []byte { return b.buf[k.start:k.end:k.end] }

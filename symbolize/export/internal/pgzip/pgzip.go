// Package pgzip writes gzip in parallel.
package pgzip

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"io"
	"runtime"

	"github.com/klauspost/compress/flate"
)

const (
	blockSize = 512 << 10
	maxBlocks = 8
)

// header has no name and no time, and says "fastest" and "unknown system".
var header = []byte{0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 4, 0xff}

// A Writer compresses on all cores. It deflates blocks of a fixed size
// apart from each other and joins them in one gzip member, so the result does
// not depend on how many run at once. It must be closed, even after an error.
type Writer struct {
	w       io.Writer
	filling *block
	busy    []*block // oldest first
	crc     uint32
	size    uint32
	err     error
}

type block struct {
	in      []byte
	out     bytes.Buffer
	deflate *flate.Writer
	done    chan error
}

// NewWriter returns a Writer that writes to w.
func NewWriter(w io.Writer) *Writer {
	z := &Writer{w: w, filling: new(block)}
	z.filling.out.Write(header)
	return z
}

// Write implements [io.Writer].
func (z *Writer) Write(p []byte) (int, error) {
	z.crc = crc32.Update(z.crc, crc32.IEEETable, p)
	z.size += uint32(len(p))
	written := 0
	for written < len(p) && z.err == nil {
		n := min(len(p)-written, blockSize-len(z.filling.in))
		z.filling.in = append(z.filling.in, p[written:written+n]...)
		written += n
		if len(z.filling.in) < blockSize {
			break
		}
		z.start(false)
		if len(z.busy) > min(runtime.GOMAXPROCS(0), maxBlocks) {
			z.filling = z.finish()
		} else {
			z.filling = &block{in: make([]byte, 0, blockSize)}
		}
	}
	return written, z.err
}

// Close writes the rest, and waits for the goroutines of z.
func (z *Writer) Close() error {
	z.start(true)
	for len(z.busy) > 0 {
		z.finish()
	}
	if z.err == nil {
		_, z.err = z.w.Write(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, z.crc), z.size))
	}
	return z.err
}

// start begins to compress the block that was being filled.
func (z *Writer) start(last bool) {
	b := z.filling
	b.done = make(chan error, 1)
	z.busy = append(z.busy, b)
	go func() { b.done <- b.compress(last) }()
}

// finish writes the oldest block and returns it, empty.
func (z *Writer) finish() *block {
	b := z.busy[0]
	z.busy = z.busy[1:]
	z.err = cmp.Or(z.err, <-b.done)
	if z.err == nil {
		_, z.err = z.w.Write(b.out.Bytes())
	}
	b.in = b.in[:0]
	b.out.Reset()
	return b
}

func (b *block) compress(last bool) (err error) {
	if b.deflate != nil {
		b.deflate.Reset(&b.out)
	} else {
		b.deflate, err = flate.NewWriter(&b.out, flate.BestSpeed)
	}
	if err != nil {
		return err
	}
	if _, err := b.deflate.Write(b.in); err != nil {
		return err
	}
	if last {
		return b.deflate.Close()
	}
	return b.deflate.Flush() // ends on a byte boundary, where the next block can follow
}

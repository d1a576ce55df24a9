package export

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"runtime"

	"github.com/klauspost/compress/flate"
)

const (
	gzipBlockSize = 512 << 10
	gzipMaxBlocks = 8
)

// gzipHeader has no name and no time, and says "fastest" and "unknown system".
var gzipHeader = []byte{0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 4, 0xff}

// A gzipWriter compresses on all cores. It deflates blocks of a fixed size
// apart from each other and joins them in one gzip member, so the result does
// not depend on how many run at once. It must be closed, even after an error.
type gzipWriter struct {
	w       io.Writer
	filling *gzipBlock
	busy    []*gzipBlock // oldest first
	crc     uint32
	size    uint32
	err     error
}

type gzipBlock struct {
	in      []byte
	out     bytes.Buffer
	deflate *flate.Writer
	done    chan error
}

func newGzipWriter(w io.Writer) *gzipWriter {
	z := &gzipWriter{w: w, filling: new(gzipBlock)}
	z.filling.out.Write(gzipHeader)
	return z
}

func (z *gzipWriter) Write(p []byte) (int, error) {
	z.crc = crc32.Update(z.crc, crc32.IEEETable, p)
	z.size += uint32(len(p))
	written := 0
	for written < len(p) && z.err == nil {
		n := min(len(p)-written, gzipBlockSize-len(z.filling.in))
		z.filling.in = append(z.filling.in, p[written:written+n]...)
		written += n
		if len(z.filling.in) < gzipBlockSize {
			break
		}
		z.start(false)
		if len(z.busy) > min(runtime.GOMAXPROCS(0), gzipMaxBlocks) {
			z.filling = z.finish()
		} else {
			z.filling = &gzipBlock{in: make([]byte, 0, gzipBlockSize)}
		}
	}
	return written, z.err
}

func (z *gzipWriter) Close() error {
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
func (z *gzipWriter) start(last bool) {
	b := z.filling
	b.done = make(chan error, 1)
	z.busy = append(z.busy, b)
	go func() { b.done <- b.compress(last) }()
}

// finish writes the oldest block and returns it, empty.
func (z *gzipWriter) finish() *gzipBlock {
	b := z.busy[0]
	z.busy = z.busy[1:]
	if err := <-b.done; z.err == nil {
		z.err = err
	}
	if z.err == nil {
		_, z.err = z.w.Write(b.out.Bytes())
	}
	b.in = b.in[:0]
	b.out.Reset()
	return b
}

func (b *gzipBlock) compress(last bool) (err error) {
	if b.deflate != nil {
		b.deflate.Reset(&b.out)
	} else if b.deflate, err = flate.NewWriter(&b.out, flate.BestSpeed); err != nil {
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

package perfdata

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/klauspost/compress/zstd"
)

// A compressor turns batches of records into one zstd stream.
type compressor struct {
	level int
	enc   *zstd.Encoder
	batch []byte // whole records, not yet compressed
	buf   bytes.Buffer

	plain, packed int64 // bytes so far
}

func newCompressor(level int) (*compressor, error) {
	if level < 1 || level > 22 {
		return nil, fmt.Errorf("perfdata: compression level %d is not between 1 and 22", level)
	}
	c := &compressor{level: level}
	var err error
	c.enc, err = zstd.NewWriter(&c.buf, zstd.WithEncoderLevel(zstd.EncoderLevelFromZstd(level)),
		zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<20))
	return c, err
}

// feature returns the COMPRESSED feature.
func (c *compressor) feature(o order) []byte {
	const (
		version, typeZstd = 0, 1
		// perf decompresses each record into a buffer of this size. A batch
		// is at most a block and one more record.
		bufferSize = 2 * blockSize
	)
	e := encoder{order: o}
	e.u32(version, typeZstd, uint32(c.level), uint32(c.plain/max(c.packed, 1)), bufferSize)
	return e.b
}

// compressBatch moves any waiting records to out, as COMPRESSED records. Like
// perf, it flushes the stream but never ends it.
func (w *Writer) compressBatch() {
	c := w.zstd
	if c == nil || len(c.batch) == 0 || w.err != nil {
		return
	}
	if _, w.err = c.enc.Write(c.batch); w.err == nil {
		w.err = c.enc.Flush()
	}
	c.plain, c.packed = c.plain+int64(len(c.batch)), c.packed+int64(c.buf.Len())
	for data := range slices.Chunk(c.buf.Bytes(), (maxRecordSize-recordHeaderSize)&^7) {
		start := w.out.begin()
		w.out.b = append(w.out.b, data...)
		w.out.end(start, TypeCompressed, 0)
	}
	c.batch = c.batch[:0]
	c.buf.Reset()
}

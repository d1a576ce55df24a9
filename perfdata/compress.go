package perfdata

import (
	"fmt"
	"slices"

	"github.com/klauspost/compress/zstd"
)

// A compressor turns each batch of records into a zstd frame with a checksum.
// Damage then costs one frame, where in perf's endless frame it costs the rest.
type compressor struct {
	level int
	enc   *zstd.Encoder
	batch []byte // whole records, not yet compressed
	frame []byte

	plain, packed int64 // bytes so far
}

// batchSize is the most that a frame holds. That makes it a single zstd block,
// so a decoder checks all of it before it gives out any.
const batchSize = 64 << 10

func newCompressor(level int) (*compressor, error) {
	if level < 1 || level > 22 {
		return nil, fmt.Errorf("perfdata: compression level %d is not between 1 and 22", level)
	}
	c := &compressor{level: level}
	var err error
	c.enc, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.EncoderLevelFromZstd(level)),
		zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(batchSize))
	return c, err
}

// feature returns the COMPRESSED feature.
func (c *compressor) feature(o order) []byte {
	const (
		version, typeZstd = 0, 1
		// perf decompresses each record into a buffer of this size.
		bufferSize = 2 * blockSize
	)
	e := encoder{order: o}
	e.u32(version, typeZstd, uint32(c.level), uint32(c.plain/max(c.packed, 1)), bufferSize)
	return e.b
}

// compressBatch moves any waiting records to out, as COMPRESSED records.
func (w *Writer) compressBatch() {
	c := w.zstd
	if c == nil || len(c.batch) == 0 || w.err != nil {
		return
	}
	c.frame = c.enc.EncodeAll(c.batch, c.frame[:0])
	c.plain, c.packed = c.plain+int64(len(c.batch)), c.packed+int64(len(c.frame))
	for data := range slices.Chunk(c.frame, (maxRecordSize-recordHeaderSize)&^7) {
		start := w.out.begin()
		w.out.b = append(w.out.b, data...)
		w.out.end(start, TypeCompressed, 0)
	}
	c.batch = c.batch[:0]
}

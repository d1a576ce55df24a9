// Package buffer gathers the output of a format, which appends to it directly.
package buffer

import (
	"cmp"
	"io"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/relay"
)

// Size is a pipe's capacity, and small enough to stay in the CPU's cache.
const Size = 64 << 10

// A Buffer gathers output. Callers append to B, then call Spill. The first
// error sticks.
type Buffer struct {
	B   []byte
	w   io.Writer
	err error
}

// New returns a Buffer that writes to w.
func New(w io.Writer) *Buffer { return &Buffer{w: w} }

// Err returns the first error of the writer.
func (b *Buffer) Err() error { return b.err }

// Spill writes the buffer out if it is full.
func (b *Buffer) Spill() {
	if len(b.B) >= Size {
		b.err = b.Flush()
	}
}

// Flush writes the buffer out.
func (b *Buffer) Flush() error {
	if b.err == nil && len(b.B) > 0 {
		_, b.err = b.w.Write(b.B)
	}
	b.B = b.B[:0]
	return b.err
}

// Stream feeds src to a sink that appends to b. It flushes b at the end, even
// after an error of src, and often enough to follow a live recording.
func (b *Buffer) Stream(src batch.Source, sink relay.Sink) error {
	sink.Idle = b.Flush
	err := relay.Run(src, sink)
	return cmp.Or(err, b.Flush())
}

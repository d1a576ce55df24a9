package export

import (
	"io"

	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

// bufferSize is a pipe's capacity, and small enough to stay in the CPU's cache.
const bufferSize = 64 << 10

// A buffer gathers output. Callers append to b, then call spill. The first
// error sticks.
type buffer struct {
	b   []byte
	w   io.Writer
	err error
}

// spill writes the buffer out if it is full.
func (b *buffer) spill() {
	if len(b.b) >= bufferSize {
		b.err = b.flush()
	}
}

// flush writes the buffer out.
func (b *buffer) flush() error {
	if b.err == nil && len(b.b) > 0 {
		_, b.err = b.w.Write(b.b)
	}
	b.b = b.b[:0]
	return b.err
}

// stream has write append each sample of src to out.
func stream(out *buffer, frames *frameCache, src symbolize.Source, start func(*perfdata.Info), write func(*relay.Sample)) error {
	err := relay.Run(src, relay.Sink{
		Start: start,
		Use: func(samples []relay.Sample) error {
			for i := range samples {
				if i%touchGroup == 0 {
					frames.touch(samples[i:min(i+touchGroup, len(samples))])
				}
				write(&samples[i])
			}
			return out.err
		},
		Idle: out.flush,
	})
	if flushErr := out.flush(); err == nil {
		err = flushErr
	}
	return err
}

// frames appends the text of each frame.
func (b *buffer) frames(c *frameCache, frames []*symbolize.Frame) {
	text := b.b
	for _, f := range frames {
		text = append(text, c.get(f)...)
		if len(text) >= 4*bufferSize { // a deep stack of long names
			b.b = text
			b.spill()
			text = b.b
		}
	}
	b.b = text
}

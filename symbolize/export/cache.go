package export

import (
	"github.com/perfsym/perfsym/internal/ptrmap"
	"github.com/perfsym/perfsym/symbolize"
)

// A frameCache holds up to 12 MiB. A few frames are in most stacks, so starting
// over when that is full costs little, and keeps those close together.
const (
	cacheChunkSize = 64 << 10
	cacheChunks    = 192
)

// A frameCache remembers how recent frames are written. A recording has
// millions of frames but few distinct ones, so nearly all output is copied
// from here.
type frameCache struct {
	// render appends the form of a frame, which must be the same each time.
	render func([]byte, *symbolize.Frame) []byte

	places  ptrmap.Map[symbolize.Frame, place]
	chunks  [cacheChunks][]byte
	filling uint8 // the index of a chunk
	scratch []byte
}

// A place is where a text lies in the chunks.
type place struct {
	start uint32
	size  uint16
	chunk uint8
}

// get returns what render appends for f. It is valid until the next call.
func (c *frameCache) get(f *symbolize.Frame) []byte {
	if p, ok := c.places.Get(f); ok {
		return c.chunks[p.chunk%cacheChunks][p.start:][:p.size]
	}
	return c.add(f)
}

func (c *frameCache) add(f *symbolize.Frame) []byte {
	text := c.render(c.scratch[:0], f)
	if c.scratch = text; len(text) >= cacheChunkSize {
		return text
	}
	if len(c.chunks[c.filling])+len(text) > cacheChunkSize {
		if c.filling++; c.filling == cacheChunks {
			c.places.Clear()
			c.filling = 0
		}
		c.chunks[c.filling] = c.chunks[c.filling][:0]
	}
	chunk := &c.chunks[c.filling]
	if *chunk == nil {
		*chunk = make([]byte, 0, cacheChunkSize)
	}
	c.places.Put(f, place{start: uint32(len(*chunk)), size: uint16(len(text)), chunk: c.filling})
	*chunk = append(*chunk, text...)
	return text
}

package export

import (
	"strings"

	"github.com/perfsym/perfsym/internal/ptrmap"
	"github.com/perfsym/perfsym/symbolize"
)

const (
	cacheChunk = 128 << 10
	cacheLimit = 40 << 20
)

// A frameCache remembers how recent frames are written. A recording has
// millions of frames but few distinct ones, so nearly all output is copied
// from here.
type frameCache struct {
	// render appends the form of a frame, which must be the same each time.
	render func([]byte, *symbolize.Frame) []byte

	texts   ptrmap.Map[symbolize.Frame, string]
	chunk   strings.Builder // holds the latest texts side by side
	size    int
	scratch []byte
}

// get returns what render appends for f.
func (c *frameCache) get(f *symbolize.Frame) string {
	if text, ok := c.texts.Get(f); ok {
		return text
	}
	return c.add(f)
}

func (c *frameCache) add(f *symbolize.Frame) string {
	c.scratch = c.render(c.scratch[:0], f)
	if c.size += len(c.scratch); c.size > cacheLimit {
		c.texts.Clear()
		c.size = len(c.scratch)
	}
	if c.chunk.Cap()-c.chunk.Len() < len(c.scratch) {
		c.chunk = strings.Builder{}
		c.chunk.Grow(max(cacheChunk, len(c.scratch)))
	}
	start := c.chunk.Len()
	c.chunk.Write(c.scratch)
	text := c.chunk.String()[start:]
	c.texts.Put(f, text)
	return text
}

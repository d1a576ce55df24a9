package export

import (
	"github.com/perfsym/perfsym/internal/ptrmap"
	"github.com/perfsym/perfsym/internal/relay"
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
	// small leaves it a third of the room, for output with lines, whose tables
	// need the rest.
	small bool

	places  ptrmap.Map[symbolize.Frame, place]
	chunks  [cacheChunks][]byte
	filling uint8 // the index of a chunk
	scratch []byte
	touched uintptr // keeps the compiler from dropping the loads of touch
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

// inner returns the innermost frames of s. The outer ones are common to many
// stacks, and so are in the processor's cache already.
func inner(s *relay.Sample) []*symbolize.Frame {
	return s.Stack.Frames[:min(len(s.Stack.Frames), 5)]
}

// touchGroup is for how many samples memory is fetched at once.
const touchGroup = 32

// touch fetches the places, and then the texts, that get will be asked for.
func (c *frameCache) touch(samples []relay.Sample) {
	var sum uintptr
	for i := range samples {
		for _, f := range inner(&samples[i]) {
			sum += c.places.Touch(f)
		}
	}
	for i := range samples {
		for _, f := range inner(&samples[i]) {
			if p, ok := c.places.Get(f); ok && p.size > 0 {
				text := c.chunks[p.chunk%cacheChunks][p.start:][:p.size]
				sum += uintptr(text[0]) + uintptr(text[len(text)-1])
			}
		}
	}
	c.touched = sum
}

func (c *frameCache) add(f *symbolize.Frame) []byte {
	text := c.render(c.scratch[:0], f)
	if c.scratch = text; len(text) >= cacheChunkSize {
		return text
	}
	if len(c.chunks[c.filling])+len(text) > cacheChunkSize {
		if c.filling++; c.filling == cacheChunks || c.small && c.filling == cacheChunks/3 {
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

// Package textcache remembers how recent frames are written. A recording has
// millions of frames but few distinct ones, so nearly all output is copied
// from here.
package textcache

import (
	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/symbolize/export/internal/buffer"
)

// A few frames are in most stacks, so starting over when a Cache is full costs
// little, and keeps those close together.
const (
	chunkSize = 64 << 10
	maxChunks = 192
)

// A Cache holds up to 12 MiB of text. Set Render, and call [Cache.Use] for each
// batch before asking for its frames.
type Cache struct {
	// Render appends the text of a frame, which must be the same each time.
	Render func([]byte, *batch.Table, batch.Frame) []byte
	// Small leaves it a third of the room, for output with lines, whose tables
	// need the rest.
	Small bool

	table   *batch.Table
	memo    batch.Memo[place]
	places  []place // by FrameID
	chunks  [maxChunks][]byte
	filling uint8 // the index of a chunk
	scratch []byte

	ids     []batch.FrameID // for Fetch
	touched byte            // keeps the compiler from dropping its loads
}

// A place is where a text lies in the chunks. It is zero if there is none.
type place struct {
	start uint32
	size  uint16
	chunk uint8
}

// Use says that the frames to come are those of b.
func (c *Cache) Use(b *batch.Batch) { c.table, c.places = &b.Table, c.memo.Frames(b) }

// Get returns the text of a frame. It is valid until the next call.
func (c *Cache) Get(id batch.FrameID) []byte {
	if p := c.places[id]; p.size > 0 {
		return c.chunks[p.chunk][p.start:][:p.size]
	}
	return c.add(id)
}

// Fetch brings into the processor's cache the texts of the first frames of some rows,
// so that it waits for memory once and not for each. Frames nearer the root are in
// most stacks, and so are there already. See BenchmarkFormats in package export.
func (c *Cache) Fetch(b *batch.Batch, rows []batch.Row) {
	const depth = 3
	ids := c.ids[:0]
	for i := range rows {
		stack := b.Stack(&rows[i])
		ids = append(ids, stack[:min(len(stack), depth)]...)
	}
	c.ids = ids
	var sum byte
	for _, id := range ids {
		sum += c.places[id].chunk
	}
	for _, id := range ids {
		if p := c.places[id]; p.size > 0 {
			text := c.chunks[p.chunk][p.start:][:p.size]
			sum += text[0] + text[len(text)/2] + text[len(text)-1]
		}
	}
	c.touched = sum
}

// Write appends the text of each frame to out.
func (c *Cache) Write(out *buffer.Buffer, stack []batch.FrameID) {
	text := out.B
	for _, id := range stack {
		text = append(text, c.Get(id)...)
		if len(text) >= 4*buffer.Size { // a deep stack of long names
			out.B = text
			out.Spill()
			text = out.B
		}
	}
	out.B = text
}

func (c *Cache) add(id batch.FrameID) []byte {
	text := c.Render(c.scratch[:0], c.table, c.table.Frame(id))
	c.scratch = text
	if len(text) >= chunkSize {
		return text
	}
	if len(c.chunks[c.filling])+len(text) > chunkSize {
		c.filling++
		if c.filling == maxChunks || c.Small && c.filling == maxChunks/3 {
			c.memo.Clear()
			c.filling = 0
		}
		c.chunks[c.filling] = c.chunks[c.filling][:0]
	}
	chunk := &c.chunks[c.filling]
	if *chunk == nil {
		*chunk = make([]byte, 0, chunkSize)
	}
	c.places[id] = place{start: uint32(len(*chunk)), size: uint16(len(text)), chunk: c.filling}
	*chunk = append(*chunk, text...)
	return text
}

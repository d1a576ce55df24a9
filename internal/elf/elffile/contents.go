package elffile

import (
	"sync"
	"sync/atomic"
)

// Contents gives access to parts of a section at the least cost. A large plain
// section is read piece by piece, and a compressed one is decompressed only as
// far as it is used. Contents is safe for many goroutines.
type Contents struct {
	s    *Section
	held *atomic.Int64

	mu     sync.Mutex
	opened bool
	size   uint64
	paged  bool
	z      *inflater
	data   []byte
	err    error // why data is shorter than size
}

// pagedSize is the size from which a plain section is read in pieces.
const pagedSize = 1 << 20

// Open returns the contents of s, as [Section.Data] would give them. It reads
// nothing yet. The bytes that are kept are added to held, if that is not nil.
func (s *Section) Open(held *atomic.Int64) *Contents { return &Contents{s: s, held: held} }

func (c *Contents) open() {
	if c.opened {
		return
	}
	c.opened = true
	switch s := c.s; {
	case s.relocatable() || !s.Compressed() && s.Size < pagedSize:
		c.keep(s.Data())
		c.size = uint64(len(c.data))
	case s.Compressed():
		if c.z, c.err = s.inflater(); c.err == nil {
			c.size = c.z.limit
		}
	default:
		if _, c.err = s.ReadRange(s.Size-1, 1); c.err == nil {
			c.size, c.paged = s.Size, true
		}
	}
}

func (c *Contents) keep(b []byte, err error) {
	if c.held != nil {
		c.held.Add(int64(len(b) - len(c.data)))
	}
	c.data, c.err = b, err
}

// Size returns the size after decompression.
func (c *Contents) Size() (uint64, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open(); c.size == 0 {
		return 0, c.err
	}
	return c.size, nil
}

// Paged reports whether each call of Range allocates its result.
func (c *Contents) Paged() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open()
	return c.paged
}

// Range returns the n bytes at off, or fewer if the section ends first. With
// an error it returns those that it has. The caller must not change them.
func (c *Contents) Range(off, n uint64) ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open(); c.paged {
		return c.s.ReadRange(off, n)
	}
	return c.slice(off, n)
}

// All returns the whole section, and keeps it for later calls.
func (c *Contents) All() ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open(); c.paged {
		c.paged = false
		c.keep(c.s.Data())
	}
	return c.slice(0, c.size)
}

func (c *Contents) slice(off, n uint64) ([]byte, error) {
	if c.size == 0 && c.err != nil {
		return nil, c.err
	}
	if off > c.size {
		return nil, Errorf(c.s.Name, off, "beyond the section's end at %#x", c.size)
	}
	end := off + min(n, c.size-off)
	if end > uint64(len(c.data)) && c.z != nil {
		c.keep(c.s.inflate(c.z, end))
	}
	if have := uint64(len(c.data)); end > have {
		return c.data[min(off, have):], c.err
	}
	if c.z == nil && c.err != nil { // a failed relocation spoils all of it
		return nil, c.err
	}
	return c.data[off:end], nil
}

// Prefetch decompresses the section in a goroutine of wg, if that is worth one.
func (c *Contents) Prefetch(wg *sync.WaitGroup) {
	if c.s.Compressed() && c.s.Size >= 16<<10 {
		wg.Go(func() { _, _ = c.All() }) // the next use gets the error
	}
}

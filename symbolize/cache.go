package symbolize

import (
	"container/list"
	"sync"
	"sync/atomic"
)

// A binaryCache holds the loaded files of a Symbolizer, within its memory limit.
type binaryCache struct {
	limit int64 // 0 if there is none

	mu      sync.Mutex
	entries map[fileKey]*entry
	recent  list.List // of *entry, the one used longest ago first
	total   int64
}

// An entry is a handle on a binary that lets the cache take it away.
type entry struct {
	atomic.Pointer[binary] // nil once it has been dropped

	once sync.Once
	err  error // from loading

	// The cache's lock guards the rest.
	key   fileKey
	elem  *list.Element // nil once it has been dropped
	size  int64
	floor int64 // its size after its first lookup
}

// binaryOf returns the loaded form of src, which it takes over.
func (s *Symbolizer) binaryOf(ctx *callContext, src source, recorded string) (*entry, *binary, error) {
	for {
		e := s.loaded.entry(src.key())
		var b *binary
		e.once.Do(func() {
			if b, e.err = s.load(src, recorded); e.err == nil {
				b.caller.Store(ctx)
				s.loaded.fill(e, b)
			}
		})
		if b != nil {
			return e, b, nil
		}
		if b = e.Load(); e.err == nil && b == nil {
			continue // dropped just now
		}
		src.Release()
		if e.err != nil {
			s.loaded.drop(e) // the cause may pass
			return nil, nil, e.err
		}
		b.caller.Store(ctx)
		return e, b, nil
	}
}

func (c *binaryCache) entry(key fileKey) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[key]
	if e == nil {
		if c.entries == nil {
			c.entries = make(map[fileKey]*entry)
		}
		e = &entry{key: key}
		e.elem, c.entries[key] = c.recent.PushBack(e), e
	}
	return e
}

// fill gives e its binary, unless it was dropped while that was loading.
func (c *binaryCache) fill(e *entry, b *binary) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.elem != nil {
		e.Store(b)
		c.account(e, b)
	}
}

// used notes a lookup in e's binary, which may have made it grow.
func (c *binaryCache) used(e *entry, b *binary) {
	if c.limit <= 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.elem == nil {
		return
	}
	c.account(e, b)
	// A file that is above the limit by itself starts afresh too, but not so
	// often that every lookup would read its symbols again.
	if e.floor == 0 {
		e.floor = e.size
	}
	if e.size > c.limit && e.size > 2*e.floor {
		c.remove(e)
	}
}

// account updates the size of e, and drops other entries to make room for it.
func (c *binaryCache) account(e *entry, b *binary) {
	size := b.memory()
	c.total, e.size = c.total+size-e.size, size
	c.recent.MoveToBack(e.elem)
	for c.limit > 0 && c.total > c.limit && c.recent.Len() > 1 {
		c.remove(c.recent.Front().Value.(*entry))
	}
}

func (c *binaryCache) drop(e *entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.elem != nil {
		c.remove(e)
	}
}

func (c *binaryCache) remove(e *entry) {
	c.recent.Remove(e.elem)
	delete(c.entries, e.key)
	c.total, e.elem = c.total-e.size, nil
	if b := e.Swap(nil); b != nil {
		b.release()
	}
}

func (c *binaryCache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.entries {
		c.remove(e)
	}
}

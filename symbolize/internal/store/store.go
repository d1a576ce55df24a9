// Package store holds loaded ELF files for all the users of a Symbolizer, within
// limits on memory and on descriptors. It opens the places that it is given, and
// does not know where to look or what to trust: package locate does.
package store

import (
	"container/list"
	"context"
	"sync"
	"sync/atomic"

	"github.com/perfsym/perfsym/symbolize/internal/filepool"
)

// Config configures a [Store]. The fields are those of symbolize.Options.
type Config struct {
	NoLines, NoDemangle bool
	MemoryLimit         int64
}

// A Store holds loaded files. It is safe for many goroutines.
type Store struct {
	Config
	pool filepool.Pool
	life context.Context // for opening a file again; it ends with Close
	end  context.CancelFunc

	fetches fetches

	mu      sync.Mutex
	handles map[Key]*Handle
	recent  list.List // of *Handle, the one used longest ago first
	total   int64
}

// Bounds on a Store that has no limit on memory too.
const (
	maxOpenFiles = 128 // descriptors that can be opened again
	maxBinaries  = 4096
)

// New returns an empty Store.
func New(c Config) *Store {
	s := &Store{Config: c, pool: filepool.Pool{Max: maxOpenFiles}, handles: make(map[Key]*Handle)}
	s.life, s.end = context.WithCancel(context.Background())
	return s
}

// Close drops all files for good.
func (s *Store) Close() {
	s.end()
	s.pool.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, h := range s.handles {
		s.remove(h)
	}
}

// A Handle refers to a Binary in a way that lets the Store take it away.
type Handle struct {
	binary atomic.Pointer[Binary]
	once   sync.Once
	err    error // from loading

	// The Store's lock guards the rest.
	key   Key
	elem  *list.Element // nil once it has been dropped
	size  int64
	floor int64 // its size after its first lookup
}

// Binary returns the file, or nil if it has been dropped.
func (h *Handle) Binary() *Binary { return h.binary.Load() }

// Loaded returns the file at p if it is loaded, and p tells so without being opened.
func (s *Store) Loaded(ctx context.Context, p Place) (*Handle, *Binary) {
	if p.Contents == "" {
		return nil, nil
	}
	h := s.current(ctx, Key{contents: p.Contents})
	if h == nil {
		return nil, nil
	}
	return h, h.Binary()
}

// current returns the handle for a key, unless its file is better loaded anew.
func (s *Store) current(ctx context.Context, key Key) *Handle {
	s.mu.Lock()
	h := s.handles[key]
	if h != nil {
		s.recent.MoveToBack(h.elem)
	}
	s.mu.Unlock()
	if h == nil {
		return nil
	}
	if b := h.Binary(); b != nil && b.Lost() {
		s.Drop(h)
	}
	s.Retry(ctx, h)
	return h
}

// Load returns the loaded form of src, which it takes over. The file was asked
// for under the path recorded.
func (s *Store) Load(ctx context.Context, src Source, recorded string) (*Handle, *Binary, error) {
	s.current(ctx, src.Key())
	for {
		h := s.handle(src.Key())
		var b *Binary
		h.once.Do(func() {
			b, h.err = newBinary(src, recorded, s.Config)
			if h.err == nil {
				s.fill(h, b)
			}
		})
		if b != nil {
			return h, b, nil
		}
		b = h.Binary()
		if h.err == nil && b == nil {
			continue // dropped just now
		}
		src.Release()
		if h.err != nil {
			s.Drop(h) // the cause may pass
			return nil, nil, h.err
		}
		return h, b, nil
	}
}

func (s *Store) handle(key Key) *Handle {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.handles[key]
	if h == nil {
		h = &Handle{key: key}
		h.elem, s.handles[key] = s.recent.PushBack(h), h
	}
	return h
}

// fill gives h its binary, unless it was dropped while that was loading.
func (s *Store) fill(h *Handle, b *Binary) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if h.elem != nil {
		h.binary.Store(b)
		s.account(h, b)
	}
}

// Used notes a lookup in the binary b of h, which may have made it grow.
func (s *Store) Used(h *Handle, b *Binary) {
	if s.MemoryLimit <= 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if h.elem == nil {
		return
	}
	s.account(h, b)
	// A file that is above the limit by itself starts afresh too, but not so
	// often that every lookup would read its symbols again.
	if h.floor == 0 {
		h.floor = h.size
	}
	if h.size > s.MemoryLimit && h.size > 2*h.floor {
		s.remove(h)
	}
}

// account updates the size of h, and drops other files to make room for it.
func (s *Store) account(h *Handle, b *Binary) {
	size := b.memory()
	s.total, h.size = s.total+size-h.size, size
	s.recent.MoveToBack(h.elem)
	for s.MemoryLimit > 0 && s.total > s.MemoryLimit && s.recent.Len() > 1 || s.recent.Len() > maxBinaries {
		s.remove(s.recent.Front().Value.(*Handle))
	}
}

// Drop takes the file of h away, so that its users seek it again.
func (s *Store) Drop(h *Handle) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if h.elem != nil {
		s.remove(h)
	}
}

func (s *Store) remove(h *Handle) {
	s.recent.Remove(h.elem)
	delete(s.handles, h.key)
	s.total, h.elem = s.total-h.size, nil
	if b := h.binary.Swap(nil); b != nil {
		b.release()
	}
}

package store

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/perfsym/perfsym/internal/rootfs"
)

// Bounds on asking again for a file that did not come. The pause doubles with
// each failure.
const (
	firstPause = time.Second
	maxPause   = 5 * time.Minute
)

// Bounds on the answers that are remembered. A file that was accepted lives on
// with its binary, so few are needed.
const (
	maxFetched = 16
	maxFailed  = 1 << 12
)

// fetches are the latest answers of remote places, by [Place.Contents].
type fetches struct {
	mu      sync.Mutex
	latest  map[string]*fetch
	fetched []*fetch // the successes, the oldest first
	failed  []*fetch
}

// A fetch is one asking of a remote place.
type fetch struct {
	contents string
	done     chan struct{} // closed when the rest is set

	src     Source
	err     error
	pause   time.Duration
	retryAt time.Time
}

// stale reports whether the place may be asked again. The fetch must be done.
func (f *fetch) stale() bool {
	if f.err == nil {
		return f.src.Lost()
	}
	return !time.Now().Before(f.retryAt)
}

// fetch opens the file at a remote place, unless its answer is known or on its
// way. Each caller waits only as long as its own context allows.
func (s *Store) fetch(ctx context.Context, p Place) (Source, error) {
	for ctx.Err() == nil {
		f, mine := s.fetches.join(p.Contents)
		if mine {
			return s.lead(ctx, f, p)
		}
		select {
		case <-f.done:
			if !errors.Is(f.err, errAbandoned) {
				return f.src, f.err
			}
		case <-ctx.Done():
		}
	}
	return Source{}, ctx.Err()
}

// Fetched returns a place that opens the remote place p through s.
func (s *Store) Fetched(p Place) Place {
	return Place{Name: p.Name, Open: func(ctx context.Context) (rootfs.File, error) {
		src, err := s.fetch(ctx, p)
		if err != nil {
			return nil, err
		}
		return fetchedFile{src.Reader()}, nil
	}}
}

// A fetchedFile is one user's view of a file that stays open for the others.
type fetchedFile struct{ *io.SectionReader }

func (fetchedFile) Close() error               { return nil }
func (fetchedFile) Stat() (fs.FileInfo, error) { return nil, errors.ErrUnsupported }

// errAbandoned tells those who wait for a fetch that one of them must take over.
var errAbandoned = errors.New("the fetch was given up")

// join returns the fetch of some contents, and whether the caller must make it.
func (all *fetches) join(contents string) (f *fetch, mine bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	f = &fetch{contents: contents, done: make(chan struct{}), err: errAbandoned}
	if old := all.latest[contents]; old != nil {
		select {
		case <-old.done:
			if !old.stale() {
				return old, false
			}
			f.pause = old.pause
		default:
			return old, false
		}
	}
	if all.latest == nil {
		all.latest = make(map[string]*fetch)
	}
	all.latest[contents] = f
	return f, true
}

func (s *Store) lead(ctx context.Context, f *fetch, p Place) (Source, error) {
	defer s.fetches.finish(f) // also if the Finder panics
	src, err := s.open(ctx, p)
	switch {
	case err == nil:
		f.src, f.err = src, nil
	case ctx.Err() == nil:
		f.pause = min(max(firstPause, 2*f.pause), maxPause)
		f.err, f.retryAt = err, time.Now().Add(f.pause)
	}
	return src, err
}

// finish publishes the answer of f, and forgets the oldest of its kind.
func (all *fetches) finish(f *fetch) {
	all.mu.Lock()
	defer all.mu.Unlock()
	close(f.done)
	list, limit := &all.fetched, maxFetched
	if f.err != nil {
		list, limit = &all.failed, maxFailed
	}
	*list = append(*list, f)
	if old := (*list)[0]; len(*list) > limit {
		*list = slices.Delete(*list, 0, 1)
		if all.latest[old.contents] == old {
			delete(all.latest, old.contents)
		}
	}
}

// lastingName returns the name by which f can be opened again, if there is one.
func lastingName(f rootfs.File) (name string, ok bool) {
	file, ok := f.(*os.File)
	if !ok {
		return "", false
	}
	opened, err := file.Stat()
	named, namedErr := os.Stat(file.Name())
	return file.Name(), err == nil && namedErr == nil && os.SameFile(opened, named)
}

// Retry asks again, as far as the pauses allow, for the debug files of h that a
// remote place did not give. If one comes, h is dropped, so that its binary is
// loaded anew and takes the file.
func (s *Store) Retry(ctx context.Context, h *Handle) {
	b := h.Binary()
	if b == nil {
		return
	}
	b.mu.Lock()
	awaited := b.awaited
	b.mu.Unlock()
	for _, p := range awaited {
		if _, err := s.fetch(ctx, p); err == nil {
			s.Drop(h)
			return
		}
	}
}

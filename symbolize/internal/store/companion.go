package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/perfsym/perfsym/internal/elf/elffile"
	"github.com/perfsym/perfsym/internal/elf/object"
)

// A Companion is a file with debug information that a binary has accepted.
type Companion struct {
	object.Companion
	Source Source
}

// Companions returns those that b has accepted so far.
func (b *Binary) Companions() []Companion {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.companions[:len(b.companions):len(b.companions)]
}

// DebugFile returns the separate debug file of b, if it has accepted one.
func (b *Binary) DebugFile() (Source, bool) {
	for _, c := range b.Companions() {
		if c.Kind == object.DebugFile {
			return c.Source, true
		}
	}
	return Source{}, false
}

// Supply settles a companion that b wants: it offers b the files at the places
// in turn, until b takes one. One goroutine at a time does so for a binary, since
// that may take a download. If ctx ends first, nothing is settled, and Supply
// returns the context's error.
func (s *Store) Supply(ctx context.Context, b *Binary, need object.Need, vaddr uint64, places func(object.Companion) []Place) error {
	select {
	case b.searching <- struct{}{}:
		defer func() { <-b.searching }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for {
		c, ok := b.Wants(need, vaddr)
		if !ok {
			return nil
		}
		taken, refusal := s.offer(ctx, b, c, places(c))
		switch {
		case taken:
			continue
		case ctx.Err() != nil:
			return ctx.Err()
		case refusal != nil:
			b.note(troubleDebugFile, fmt.Errorf("a debug file was not used: %w", refusal))
		case c.Kind == object.AltFile || c.Kind == object.DWOFile:
			b.note(troubleSplit, fmt.Errorf("inlined calls are missing, because its debug information refers to %s, which was not found; try Options.DebugDirs", c.Name))
		}
		b.Decline(c)
	}
}

// offer reports whether b took one of the files at the places for c, and if not,
// the first refusal that is worth a warning.
func (s *Store) offer(ctx context.Context, b *Binary, c object.Companion, places []Place) (taken bool, refusal error) {
	var awaited []Place
	for _, p := range places {
		src, err := s.Open(ctx, p)
		if err != nil {
			if p.Remote {
				awaited = append(awaited, p)
			}
			if !Absent(err) {
				refusal = cmp.Or(refusal, err)
			}
			continue
		}
		r, err := b.contents(src)
		unreadable := err != nil
		if err == nil {
			err = b.Offer(c, r)
		}
		if err != nil || c.Kind == object.DWOFile {
			src.Release()
		}
		if err == nil {
			b.mu.Lock()
			b.companions = append(b.companions, Companion{c, src})
			b.mu.Unlock()
			return true, nil
		}
		_, damaged := errors.AsType[*elffile.Error](err)
		switch {
		case damaged || unreadable:
			refusal = cmp.Or(refusal, fmt.Errorf("%s %w: %w", src.Name, errDamaged, explain(err)))
		// A search by name also meets the binary itself, and copies of it.
		case errors.Is(err, elffile.ErrMismatch) && src.Key() != b.Source.Key():
			refusal = cmp.Or(refusal, fmt.Errorf("%s: %w", src.Name, explain(err)))
		}
	}
	if ctx.Err() == nil {
		b.mu.Lock()
		b.awaited = append(b.awaited, awaited...)
		b.mu.Unlock()
	}
	return false, refusal
}

package store

import (
	"context"
	"io"
	"strings"

	"github.com/perfsym/perfsym/internal/guard"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/symbolize/internal/filepool"
)

// A Source is the file that was found at a place.
type Source struct {
	Place
	*filepool.File
}

// Open opens the file at p. The caller passes it to [Store.Load] or releases it.
func (s *Store) Open(ctx context.Context, p Place) (Source, error) {
	if p.Remote {
		return s.fetch(ctx, p)
	}
	return s.open(ctx, p)
}

func (s *Store) open(ctx context.Context, p Place) (Source, error) {
	f, err := p.Open(ctx)
	if err != nil {
		return Source{}, err
	}
	guard.Opened(f)
	open := p.Open
	reopen := func() (rootfs.File, error) { return open(s.life) }
	// A Finder is not asked again.
	if name, ok := lastingName(f); ok && p.Root == nil {
		p.Name, reopen = name, func() (rootfs.File, error) { return OpenRegular(name) }
	} else if p.Remote {
		reopen = nil
	}
	file, err := s.pool.Add(f, reopen, strings.HasPrefix(p.Name, "/proc/"))
	return Source{p, file}, err
}

// Reader returns a new reader of the whole file.
func (src Source) Reader() *io.SectionReader { return io.NewSectionReader(src, 0, src.Stamp.Size) }

// A Key is equal for two sources only if they have the same contents.
type Key struct {
	contents string // if the place knows them; or else the rest

	device, inode           uint64
	size, modified, changed int64
	name                    string // of a member, or if there is no inode
}

// Key returns the key of src.
func (src Source) Key() Key {
	if src.Contents != "" {
		return Key{contents: src.Contents}
	}
	s := src.Stamp
	k := Key{device: s.Device, inode: s.Inode, size: s.Size, modified: s.Modified.UnixNano(), changed: s.Changed.UnixNano(), name: src.member}
	if k.inode == 0 {
		k.name = src.Name
	}
	return k
}

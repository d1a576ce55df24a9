package store

import (
	"context"
	"io"
	"os"
	"strings"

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
	f, err := p.Open(ctx)
	if err != nil {
		return Source{}, err
	}
	if file, ok := f.(*os.File); ok && p.Root == nil {
		// The Finder need not be asked again.
		p.Name = file.Name()
		p.Open = func(context.Context) (rootfs.File, error) { return OpenRegular(file.Name()) }
	}
	reopen := func() (rootfs.File, error) { return p.Open(s.life) }
	file, err := s.pool.Add(f, reopen, strings.HasPrefix(p.Name, "/proc/"))
	return Source{p, file}, err
}

// Reader returns a new reader of the whole file.
func (src Source) Reader() *io.SectionReader { return io.NewSectionReader(src, 0, src.Info.Size()) }

// A Key is equal for two sources only if they have the same contents.
type Key struct {
	device, inode  uint64
	size, modified int64
	name           string // only if there is no inode
}

// Key returns the key of src.
func (src Source) Key() Key {
	fi := src.Info
	k := Key{device: rootfs.Device(fi), inode: rootfs.Inode(fi), size: fi.Size(), modified: fi.ModTime().UnixNano()}
	if k.inode == 0 {
		k.name = src.Name
	}
	return k
}

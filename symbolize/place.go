package symbolize

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/symbolize/internal/filepool"
)

// A place is where a file may be. What is found there is not trusted until it
// has been checked.
type place struct {
	name string // for messages
	open func(context.Context) (rootfs.File, error)

	// root and path locate the file in a tree, where its debug files may be
	// too. root is nil for a file that was found by its build ID.
	root fs.FS
	path string
}

// inTree returns the place of a path of the profiled machine in root.
func inTree(root fs.FS, path string) place {
	name := "/" + rootfs.Name(path)
	if dir, ok := root.(rootfs.Dir); ok {
		name = filepath.Join(string(dir), name)
	}
	return place{name, func(context.Context) (rootfs.File, error) { return rootfs.Open(root, path) }, root, path}
}

// onDisk returns the place of a file that the user named.
func onDisk(name string) place {
	p := place{name: name, open: func(context.Context) (rootfs.File, error) { return openLocal(name) }}
	if target, err := filepath.EvalSymlinks(name); err == nil {
		if abs, err := filepath.Abs(target); err == nil {
			volume := filepath.VolumeName(abs)
			p.root, p.path = rootfs.Dir(volume+"/"), filepath.ToSlash(abs[len(volume):])
		}
	}
	return p
}

// openLocal opens a regular file of this machine.
func openLocal(name string) (rootfs.File, error) {
	if fi, err := os.Stat(name); err == nil && !fi.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "open", Path: name, Err: errors.New("not a regular file")}
	}
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	return f, nil
}

// byID returns the place where the Finder has a file.
func (s *Symbolizer) byID(id buildid.ID, kind buildid.Kind, path string) place {
	name := "build ID " + id.String()
	if kind == buildid.Debug {
		name = "the debug file of " + name
	}
	return place{name: name, open: func(ctx context.Context) (rootfs.File, error) {
		f, err := s.opts.Finder.Find(ctx, buildid.Request{ID: id, Kind: kind, Path: path})
		if err != nil {
			return nil, err
		}
		file, ok := f.(rootfs.File)
		if !ok {
			f.Close()
			return nil, fmt.Errorf("the Finder's file for %s gives no random access", name)
		}
		return file, nil
	}}
}

// absent reports whether err only says that a place holds no file.
func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG)
}

// A source is the file that was found at a place.
type source struct {
	place
	*filepool.File
}

func (s *Symbolizer) openSource(ctx context.Context, p place) (source, error) {
	f, err := p.open(ctx)
	if err != nil {
		return source{}, err
	}
	if file, ok := f.(*os.File); ok && p.root == nil {
		// The Finder need not be asked again.
		p.name = file.Name()
		p.open = func(context.Context) (rootfs.File, error) { return openLocal(file.Name()) }
	}
	reopen := func() (rootfs.File, error) { return p.open(s.life) }
	file, err := s.pool.Add(f, reopen, strings.HasPrefix(p.name, "/proc/"))
	return source{p, file}, err
}

// bytes returns a new reader of the whole file.
func (src source) bytes() *io.SectionReader { return io.NewSectionReader(src, 0, src.Info.Size()) }

// A fileKey is equal for two sources only if they have the same contents.
type fileKey struct {
	device, inode  uint64
	size, modified int64
	name           string // only if there is no inode
}

func (src source) key() fileKey {
	fi := src.Info
	k := fileKey{device: rootfs.Device(fi), inode: rootfs.Inode(fi), size: fi.Size(), modified: fi.ModTime().UnixNano()}
	if k.inode == 0 {
		k.name = src.name
	}
	return k
}

package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/rootfs"
)

// A Place is where a file may be. What is found there is not trusted until it
// has been checked.
type Place struct {
	Name string // for messages
	Open func(context.Context) (rootfs.File, error)

	// Root and Path locate the file in a tree, where its debug files may be
	// too. Root is nil for a file that was found by its build ID.
	Root fs.FS
	Path string

	// Contents, if set, is equal for two places only if they hold the same file.
	// One that is loaded is then not opened again.
	Contents string
	// Remote says that opening may take long, so that its outcome is remembered
	// under Contents.
	Remote bool

	member string // its name in a zip file
}

// InTree returns the place of a path of the profiled machine in root.
func InTree(root fs.FS, path string) Place {
	name := "/" + rootfs.Name(path)
	if dir, ok := root.(rootfs.Dir); ok {
		name = filepath.Join(string(dir), name)
	}
	return Place{Name: name, Open: func(context.Context) (rootfs.File, error) { return rootfs.Open(root, path) }, Root: root, Path: path}
}

// OnDisk returns the place of a file that the user named.
func OnDisk(name string) Place {
	p := Place{Name: name, Open: func(context.Context) (rootfs.File, error) { return OpenRegular(name) }}
	if target, err := filepath.EvalSymlinks(name); err == nil {
		if abs, err := filepath.Abs(target); err == nil {
			volume := filepath.VolumeName(abs)
			p.Root, p.Path = rootfs.Dir(volume+"/"), filepath.ToSlash(abs[len(volume):])
		}
	}
	return p
}

// OpenRegular opens a regular file of this machine.
func OpenRegular(name string) (rootfs.File, error) {
	if fi, err := os.Stat(name); err == nil && !fi.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "open", Path: name, Err: errors.New("not a regular file")}
	}
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	return f, nil
}

// ByID returns the place where a Finder has a file.
func ByID(finder buildid.Finder, req buildid.Request) Place {
	name := "build ID " + req.ID.String()
	if req.Kind == buildid.Debug {
		name = "the debug file of " + name
	}
	return Place{Name: name, Open: func(ctx context.Context) (rootfs.File, error) {
		f, err := finder.Find(ctx, req)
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

// InMemory returns the place of the bytes that contents gives, unless that is nil.
func InMemory(name string, contents func() []byte) Place {
	return Place{Name: name, Open: func(context.Context) (rootfs.File, error) {
		data := contents()
		if data == nil {
			return nil, fs.ErrNotExist
		}
		return memoryFile{bytes.NewReader(data)}, nil
	}}
}

// A memoryFile is a file with no name, and its own description.
type memoryFile struct{ *bytes.Reader }

func (f memoryFile) Stat() (fs.FileInfo, error) { return f, nil }
func (memoryFile) Close() error                 { return nil }
func (memoryFile) Name() string                 { return "" }
func (memoryFile) Mode() fs.FileMode            { return 0o444 }
func (memoryFile) ModTime() time.Time           { return time.Time{} }
func (memoryFile) IsDir() bool                  { return false }
func (memoryFile) Sys() any                     { return nil }

// Absent reports whether err only says that a place holds no file.
func Absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG)
}

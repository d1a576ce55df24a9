// Package rootfs opens the files that a recording names. Such paths are not
// trusted: they may name a FIFO or a device, or lead out of the directory that
// stands for the profiled machine.
package rootfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/perfsym/perfsym/internal/guard"
)

// maxLinks is how many symbolic links a path may pass through, as on Linux.
const maxLinks = 40

var (
	errNotRegular = errors.New("not a regular file")
	errLinks      = errors.New("too many levels of symbolic links")
	errNoReadAt   = errors.New("the file system gives no random access")
)

// A Dir is a directory that stands for the root of a file system. Symbolic
// links resolve as they would after chroot, and only regular files open.
type Dir string

// Host is the root of this machine.
const Host Dir = "/"

// Open opens a regular file.
func (d Dir) Open(name string) (fs.File, error) {
	target, err := d.Path(name)
	if err != nil {
		return nil, err
	}
	// Opening a device can have effects, so look first.
	if err := regular(os.Stat(target)); err != nil {
		return nil, pathError(name, err)
	}
	f, err := os.OpenFile(target, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, pathError(name, err)
	}
	if err := regular(f.Stat()); err != nil {
		f.Close()
		return nil, pathError(name, err)
	}
	guard.Opened(f)
	return f, nil
}

func regular(fi fs.FileInfo, err error) error {
	if err == nil && !fi.Mode().IsRegular() {
		return errNotRegular
	}
	return err
}

// Stat describes a file of any type without opening it.
func (d Dir) Stat(name string) (fs.FileInfo, error) {
	target, err := d.Path(name)
	if err != nil {
		return nil, err
	}
	return os.Stat(target)
}

// ReadDir lists a directory.
func (d Dir) ReadDir(name string) ([]fs.DirEntry, error) {
	target, err := d.Path(name)
	if err != nil {
		return nil, err
	}
	return os.ReadDir(target)
}

// Path returns the path on this machine of name, which need not exist.
func (d Dir) Path(name string) (string, error) {
	// Linux names are bytes, so UTF-8 is not asked for.
	if !fs.ValidPath(strings.ToValidUTF8(name, "?")) {
		return "", pathError(name, fs.ErrInvalid)
	}
	if d == Host {
		return "/" + name, nil // the kernel must follow the links in /proc itself
	}
	done, todo := "/", name
	for links := 0; todo != ""; {
		var elem string
		elem, todo, _ = strings.Cut(todo, "/")
		if filepath.Separator != '/' && strings.ContainsAny(elem, `\:`) {
			return "", pathError(name, fs.ErrInvalid)
		}
		next := path.Join(done, elem)
		link, err := os.Readlink(filepath.Join(string(d), next))
		if err != nil {
			done = next
			continue
		}
		links++
		if links > maxLinks {
			return "", pathError(name, errLinks)
		}
		link = filepath.ToSlash(link)
		if path.IsAbs(link) {
			done = "/"
		}
		todo = link + "/" + todo
	}
	return filepath.Join(string(d), done), nil
}

func pathError(name string, err error) error {
	if pe, ok := errors.AsType[*fs.PathError](err); ok {
		err = pe.Err
	}
	return &fs.PathError{Op: "open", Path: "/" + name, Err: err}
}

// Name turns a path of the profiled machine into a name for an [fs.FS].
func Name(recorded string) string {
	if name := path.Clean("/" + recorded)[1:]; name != "" {
		return name
	}
	return "."
}

// A File is an open file with random access.
type File interface {
	fs.File
	io.ReaderAt
}

// Open opens in root the regular file at a path of the profiled machine.
func Open(root fs.FS, recorded string) (File, error) {
	name := Name(recorded)
	if _, checks := root.(Dir); !checks {
		if err := regular(fs.Stat(root, name)); err != nil {
			return nil, pathError(name, err)
		}
	}
	f, err := root.Open(name)
	if err != nil {
		return nil, err
	}
	file, ok := f.(File)
	if !ok {
		f.Close()
		return nil, pathError(name, errNoReadAt)
	}
	return file, nil
}

// Inode returns the inode number of a file, or 0 if it is unknown. A copy can
// give that of its original through an Inode method.
func Inode(fi fs.FileInfo) uint64 {
	if copied, ok := fi.(interface{ Inode() uint64 }); ok {
		return copied.Inode()
	}
	return inode(fi)
}

// HasProc reports whether the processes of the profiled machine may be sought
// under /proc in root. That is so for [Host], and for a tree whose HasProc
// method says so.
func HasProc(root fs.FS) bool {
	t, ok := root.(interface{ HasProc() bool })
	return ok && t.HasProc() || root == Host
}

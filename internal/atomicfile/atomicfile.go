// Package atomicfile writes files that appear under their name only when they
// are whole.
package atomicfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
)

// Write calls fill with a temporary file beside name and renames that file to
// name if fill succeeds. Otherwise it removes the temporary file and leaves
// name as it was. The file gets perm, less the umask.
//
// A symbolic link at name is replaced, not followed. A device, FIFO or
// directory there is an error.
func Write(name string, perm fs.FileMode, fill func(*os.File) error) error {
	if f := openUnnamed(name, perm); f != nil {
		return writeUnnamed(f, fill, func() error {
			if err := link(f, name); !errors.Is(err, fs.ErrExist) {
				return err
			}
			return replace(name, func(tmp string) error { return link(f, tmp) })
		})
	}
	return writeNamed(name, perm, fill)
}

// Create is like [Write], but replaces nothing. If name is taken, the error matches
// [fs.ErrExist], and fill may have been called.
func Create(name string, perm fs.FileMode, fill func(*os.File) error) error {
	if f := openUnnamed(name, perm); f != nil {
		return writeUnnamed(f, fill, func() error { return link(f, name) })
	}
	if _, err := os.Lstat(name); err == nil {
		return &fs.PathError{Op: "create", Path: name, Err: fs.ErrExist}
	}
	return writeNamed(name, perm, fill)
}

// writeNamed is Write for a system on which each file needs a name.
func writeNamed(name string, perm fs.FileMode, fill func(*os.File) error) error {
	return replace(name, func(tmp string) error {
		f, err := os.OpenFile(tmp, os.O_RDWR|os.O_CREATE|os.O_EXCL, perm)
		if err != nil {
			return err
		}
		return cmp.Or(fill(f), f.Close())
	})
}

// writeUnnamed fills f, which has no name yet, and has name give it one. That changes
// the directory once and not three times, and leaves nothing behind even if the
// program is killed.
func writeUnnamed(f *os.File, fill func(*os.File) error, name func() error) error {
	defer f.Close()
	if err := fill(f); err != nil {
		return err
	}
	return name()
}

// replace has create make a file under a temporary name, and renames it to name.
func replace(name string, create func(tmp string) error) error {
	if fi, err := os.Lstat(name); err == nil && fi.Mode().Type()&^fs.ModeSymlink != 0 {
		return fmt.Errorf("%s exists and is not a regular file", name)
	}
	tmp := filepath.Join(filepath.Dir(name), fmt.Sprintf(".perfsym-%016x.tmp", rand.Uint64()))
	err := create(tmp)
	if err == nil {
		err = os.Rename(tmp, name)
	}
	if err != nil {
		os.Remove(tmp)
	}
	return retitle(err, tmp, name)
}

// Output is like [Write], for a name that the user chose. It follows symbolic
// links, and writes straight to a device or FIFO such as /dev/null. A name such
// as /dev/stdout stands for a file that is open, so the output is added to that.
func Output(name string, fill func(*os.File) error) error {
	fi, err := os.Stat(name)
	if err != nil {
		return Write(name, 0o666, fill)
	}
	mode := os.O_WRONLY
	if fd, ok := Descriptor(name); ok && fi.Mode().IsRegular() {
		// Only the same descriptor moves the offset at which others write next.
		if std := map[string]*os.File{"1": os.Stdout, "2": os.Stderr}[fd]; IsFile(std, fi) {
			return fill(std)
		}
		mode |= os.O_APPEND
	} else if target, err := filepath.EvalSymlinks(name); err == nil && fi.Mode().IsRegular() {
		return Write(target, fi.Mode().Perm(), fill)
	}
	f, err := os.OpenFile(name, mode, 0)
	if err != nil {
		return err
	}
	return errors.Join(fill(f), f.Close())
}

// IsFile reports whether w is the open file that fi describes.
func IsFile(w io.Writer, fi fs.FileInfo) bool {
	f, ok := w.(*os.File)
	if !ok {
		return false
	}
	own, err := f.Stat()
	return err == nil && os.SameFile(own, fi)
}

var descriptorDir = regexp.MustCompile(`^(/dev|/proc/\d+(/task/\d+)?)/fd$`)

// Descriptor reports whether name leads to an open file descriptor, as
// /dev/stdout and /dev/fd/3 do, and returns its number.
func Descriptor(name string) (fd string, ok bool) {
	const maxLinks = 40
	for range maxLinks {
		dir, err := filepath.EvalSymlinks(filepath.Dir(name))
		if err == nil && descriptorDir.MatchString(dir) {
			return filepath.Base(name), true
		}
		name, err = os.Readlink(name)
		if err != nil {
			break
		}
		if !filepath.IsAbs(name) {
			name = filepath.Join(dir, name)
		}
	}
	return "", false
}

// retitle makes an error that names the temporary file name the final one instead.
func retitle(err error, tmp, name string) error {
	if pe, ok := errors.AsType[*fs.PathError](err); ok && pe.Path == tmp {
		pe.Path = name
	}
	return err
}

package atomicfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// descriptors is where a user without privileges can name an open file.
const descriptors = "/proc/self/fd/"

var canLink = sync.OnceValue(func() bool { return unix.Access(descriptors, unix.X_OK) == nil })

// openUnnamed returns a file with no name in the directory of name, or nil if
// there can be none.
func openUnnamed(name string, perm fs.FileMode) *os.File {
	if !canLink() {
		return nil
	}
	fd, err := unix.Open(filepath.Dir(name), unix.O_TMPFILE|unix.O_RDWR|unix.O_CLOEXEC, uint32(perm.Perm()))
	if err != nil {
		return nil
	}
	return os.NewFile(uintptr(fd), name)
}

// link gives a name that is not taken to a file from openUnnamed.
func link(f *os.File, name string) error {
	fd := int(f.Fd())
	err := unix.Linkat(fd, "", unix.AT_FDCWD, name, unix.AT_EMPTY_PATH)
	if err == unix.ENOENT { // before Linux 6.10 that takes a capability
		err = unix.Linkat(unix.AT_FDCWD, descriptors+strconv.Itoa(fd), unix.AT_FDCWD, name, unix.AT_SYMLINK_FOLLOW)
	}
	if err != nil {
		return &fs.PathError{Op: "create", Path: name, Err: err}
	}
	return nil
}

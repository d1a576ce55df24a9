package capture

import (
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/perfsym/perfsym/perfdata"
)

// A mappedFile is a file that a recorded process may have mapped.
type mappedFile interface {
	fs.File
	io.ReaderAt
}

func isFile(path string) bool { return strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "//") }

// candidates opens the files that can be the one that m maps, for the caller to
// close. It looks in the process's own root first, for it may be in a container,
// and then in ours, for it may have exited. Last come the links that still lead
// to a deleted file.
func candidates(root fs.FS, m *perfdata.Mmap) iter.Seq[mappedFile] {
	dir := fmt.Sprintf("proc/%d/", m.PID)
	names := []string{dir + "root" + m.Path, m.Path[1:]}
	if m.Inode != 0 || m.BuildID != "" { // else nothing would show that a link leads elsewhere
		names = append(names, dir+"exe", fmt.Sprintf("%smap_files/%x-%x", dir, m.Addr, m.Addr+m.Len))
	}
	return func(yield func(mappedFile) bool) {
		for _, name := range names {
			if fi, err := fs.Stat(root, name); err != nil || !fi.Mode().IsRegular() {
				continue
			}
			opened, err := root.Open(name)
			if err != nil {
				continue
			}
			if f, ok := opened.(mappedFile); !ok || !sameInode(f, m) {
				opened.Close()
			} else if !yield(f) {
				return
			}
		}
	}
}

// sameInode reports whether f agrees with what m says of its inode.
func sameInode(f mappedFile, m *perfdata.Mmap) bool {
	if st := statOf(f); st != nil && m.Inode != 0 && st.Ino != m.Inode {
		return false
	}
	// ext4 gives the number of a deleted file to the next one.
	now := generation(f)
	return now == 0 || m.InodeGeneration == 0 || now == m.InodeGeneration
}

// statOf returns nil if f is not a file of the system.
func statOf(f fs.File) *syscall.Stat_t {
	fi, err := f.Stat()
	if err != nil {
		return nil
	}
	st, _ := fi.Sys().(*syscall.Stat_t)
	return st
}

// generation returns that of f's inode, or 0 if the file system does not tell.
func generation(f fs.File) uint64 {
	// FS_IOC_GETVERSION is _IOR('v', 1, long), and so differs from
	// FS_IOC_GETFLAGS, _IOR('f', 1, long), only in the letter.
	const getVersion = unix.FS_IOC_GETFLAGS&^0xff00 | 'v'<<8
	file, ok := f.(*os.File)
	if !ok {
		return 0
	}
	var value [2]uint32 // room for a long, though file systems store an int
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, file.Fd(), getVersion, uintptr(unsafe.Pointer(&value))); errno != 0 {
		return 0
	}
	return uint64(value[0])
}

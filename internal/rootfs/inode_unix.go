//go:build unix

package rootfs

import (
	"io/fs"
	"syscall"
)

// Inode returns the inode number of a file, or 0 if it is unknown.
func Inode(fi fs.FileInfo) uint64 {
	if st, ok := fi.Sys().(*syscall.Stat_t); ok {
		return st.Ino
	}
	return 0
}

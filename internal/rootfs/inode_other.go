//go:build !unix

package rootfs

import "io/fs"

// Inode returns 0: inode numbers are unknown on this system.
func Inode(fs.FileInfo) uint64 { return 0 }

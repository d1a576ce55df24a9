//go:build !unix

package rootfs

import "io/fs"

func inode(fs.FileInfo) uint64 { return 0 }

// Device returns 0: device numbers are unknown on this system.
func Device(fs.FileInfo) uint64 { return 0 }

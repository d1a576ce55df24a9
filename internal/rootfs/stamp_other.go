//go:build !linux

package rootfs

import (
	"io/fs"
	"time"
)

func status(fs.FileInfo) (changed time.Time, links uint64) { return time.Time{}, 0 }

func origin(fs.File) (born time.Time, generation uint32) { return time.Time{}, 0 }

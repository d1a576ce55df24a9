//go:build !linux

package rootfs

import (
	"io/fs"
	"time"
)

func status(fs.FileInfo) (changed time.Time, links uint64) { return time.Time{}, 0 }

func (*Stamp) complete(fs.File) {}

package rootfs

import (
	"io/fs"
	"time"
)

// A Stamp is what a file system says about which file this is, and when it
// changed. What the system does not tell is zero.
type Stamp struct {
	Device, Inode uint64
	// Generation tells apart the files that have had one inode number.
	Generation uint32
	Size       int64
	Links      uint64
	Overlay    bool // it is on overlayfs, whose inode numbers need not be those of maps

	// Modified is the mtime. Anyone can set it, and cp -p and package managers do.
	Modified time.Time
	// Changed is the ctime, which nobody can set. It moves with the contents,
	// but also with a chmod, a rename or a new hard link.
	Changed time.Time
	// Born is when the inode was made. It never moves.
	Born time.Time
}

// StampOf returns the stamp of an open file.
func StampOf(f fs.File) (Stamp, error) {
	fi, err := f.Stat()
	if err != nil {
		return Stamp{}, err
	}
	s := QuickStamp(fi)
	if fi.Mode().IsRegular() {
		s.complete(f)
	}
	return s, nil
}

// QuickStamp returns the stamp of a file without Born, Generation and Overlay, which
// only an open file tells.
func QuickStamp(fi fs.FileInfo) Stamp {
	s := Stamp{Device: device(fi), Inode: Inode(fi), Size: fi.Size(), Modified: fi.ModTime()}
	s.Changed, s.Links = status(fi)
	return s
}

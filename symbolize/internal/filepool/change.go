package filepool

import (
	"errors"
	"hash/crc32"
	"io"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/rootfs"
)

// ErrChanged is the error for a read of a file that no longer has the contents
// that it had when it was added.
var ErrChanged = errors.New("the file changed while it was in use")

// A digest is a cheap witness of a file's contents: its build ID, and a sum of
// both ends, where an ELF file has its headers and the last of its names.
type digest struct {
	id  buildid.ID
	sum uint32
}

func digestOf(r io.ReaderAt, size int64) (d digest) {
	const end = 4 << 10
	d.id, _ = buildid.Read(r) // not every file has one
	buf := make([]byte, end)
	for _, off := range [...]int64{0, max(0, size-end)} {
		n, _ := r.ReadAt(buf, off) // a failure gives another sum
		d.sum = crc32.Update(d.sum, crc32.IEEETable, buf[:n])
	}
	return d
}

// verify checks that opened has the contents that f had when it was added. A
// stamp also moves with a touch, a chmod or a link, so one that has moved only
// calls for a closer look.
func (f *File) verify(opened rootfs.File) error {
	fi, err := opened.Stat()
	if err != nil {
		return err
	}
	now, known := rootfs.QuickStamp(fi), f.stamp.Load()
	if now.Inode == known.Inode && now.Size == known.Size && now.Modified.Equal(known.Modified) && now.Changed.Equal(known.Changed) {
		return nil
	}
	untouched := now.Inode == known.Inode && now.Modified.Equal(known.Modified)
	if now.Size != known.Size || !untouched && f.digest.id == "" || digestOf(opened, now.Size) != f.digest {
		return ErrChanged
	}
	f.stamp.Store(new(now))
	return nil
}

// Lost reports whether a read has found the file changed or gone.
func (f *File) Lost() bool { return f.lost.Load() }

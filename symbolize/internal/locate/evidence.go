package locate

import (
	"context"
	"io/fs"
	"time"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/maps"
)

// A Want is the evidence by which a file is recognized. With none, any file passes.
type Want struct {
	ID    buildid.ID
	Inode uint64 // counts only if there is no ID
}

func (f *Files) want(ctx context.Context, dso maps.DSO) Want {
	id := f.Facts.BuildID(dso)
	if f.Origin.Kinship(ctx).Files && (id == "" || dso.BuildID == "" && f.replacedMeanwhile(dso)) {
		return Want{Inode: dso.Inode}
	}
	return Want{ID: id}
}

// replacedMeanwhile reports whether another file took the path of dso during the
// recording. perf reads the IDs for its table at the end, so it then lists the
// successor's.
func (f *Files) replacedMeanwhile(dso maps.DSO) bool {
	if f.written().IsZero() || dso.Inode == 0 {
		return false
	}
	fi, err := rootfs.Host.Stat(rootfs.Name(dso.Path))
	if err != nil || rootfs.Inode(fi) == dso.Inode || rootfs.Inode(fi) == 0 {
		return false
	}
	const finishing = 2 * time.Second // for perf to write its header
	info, age := f.Facts.Info(), f.written().Sub(fi.ModTime())
	return age >= 0 && age-finishing < time.Duration(info.LastSample-info.FirstSample)
}

// changed reports whether a file is not the one that was mapped with the given inode.
func (f *Files) changed(fi fs.FileInfo, inode uint64) bool {
	// A file that is written anew often keeps its inode number.
	newer := !f.written().IsZero() && fi.ModTime().After(f.written())
	return newer || rootfs.Inode(fi) != 0 && rootfs.Inode(fi) != inode
}

func (f *Files) written() time.Time {
	if f.Facts.Times == nil {
		return time.Time{}
	}
	return f.Facts.Times.File.Modified
}

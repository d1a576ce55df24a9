package capture

import (
	"fmt"
	"io/fs"
	"iter"
	"strings"

	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/perfdata"
)

func isFile(path string) bool { return strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "//") }

// candidates opens the files that can be the one that m maps, for the caller to
// close, and yields each with its stamp. It looks in the process's own root first,
// for it may be in a container, and then in ours, for it may have exited. Last come
// the links that still lead to a deleted file.
func candidates(root fs.FS, m *perfdata.Mmap) iter.Seq2[rootfs.File, rootfs.Stamp] {
	dir := fmt.Sprintf("proc/%d/", m.PID)
	names := []string{dir + "root" + m.Path, m.Path[1:]}
	if m.Inode != 0 || m.BuildID != "" { // else nothing would show that a link leads elsewhere
		names = append(names, dir+"exe", fmt.Sprintf("%smap_files/%x-%x", dir, m.Addr, m.Addr+m.Len))
	}
	return func(yield func(rootfs.File, rootfs.Stamp) bool) {
		for _, name := range names {
			if fi, err := fs.Stat(root, name); err != nil || !fi.Mode().IsRegular() {
				continue
			}
			opened, err := root.Open(name)
			if err != nil {
				continue
			}
			f, ok := opened.(rootfs.File)
			stamp, _ := rootfs.StampOf(opened) // zero on failure, which refutes nothing
			if !ok || !sameInode(stamp, m) {
				opened.Close()
			} else if !yield(f, stamp) {
				return
			}
		}
	}
}

// sameInode reports whether s agrees with what m says of its inode. The generation
// counts too, since ext4 gives the number of a deleted file to the next one.
func sameInode(s rootfs.Stamp, m *perfdata.Mmap) bool {
	agree := func(a, b uint64) bool { return a == b || a == 0 || b == 0 }
	return agree(s.Inode, m.Inode) && agree(uint64(s.Generation), m.InodeGeneration)
}

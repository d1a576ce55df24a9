package symbolize

import (
	"cmp"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/perfsym/perfsym/internal/archive"
	"github.com/perfsym/perfsym/internal/rootfs"
)

// A copyingTree is the tree in which JIT files are sought while an archive is
// written. It adds each file that is opened, so that the same search succeeds
// in the archive.
type copyingTree struct {
	root fs.FS
	dirs []string // searched first, by file name

	mu  sync.Mutex
	out *archive.Writer
	err error // the first from out
}

func (t *copyingTree) find(name string) (rootfs.File, error) {
	if !strings.HasPrefix(name, "proc/") {
		for _, dir := range t.dirs {
			if f, err := rootfs.Open(rootfs.Dir(dir), path.Base(name)); err == nil {
				return f, nil
			}
		}
	}
	return rootfs.Open(t.root, name)
}

func (t *copyingTree) Open(name string) (fs.File, error) {
	f, err := t.find(name)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err != nil {
		f.Close()
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	// Files in /proc state no size.
	t.err = cmp.Or(t.err, t.out.AddToRoot(name, info, io.NewSectionReader(f, 0, math.MaxInt64)))
	return f, nil
}

func (t *copyingTree) Stat(name string) (fs.FileInfo, error) {
	f, err := t.find(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Stat()
}

func (t *copyingTree) ReadDir(name string) ([]fs.DirEntry, error) {
	list, err := fs.ReadDir(t.root, name)
	for _, dir := range t.dirs {
		more, _ := os.ReadDir(dir) // a missing one holds nothing
		list, err = append(list, more...), nil
	}
	return list, err
}

// HasProc implements the test of [rootfs.HasProc].
func (t *copyingTree) HasProc() bool { return rootfs.HasProc(t.root) }

// supplied reports whether the file with a name comes from one of t.dirs.
func (t *copyingTree) supplied(name string) bool {
	return slices.ContainsFunc(t.dirs, func(dir string) bool {
		_, err := rootfs.Dir(dir).Stat(path.Base(name))
		return err == nil
	})
}

package jit

import (
	"cmp"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/perfsym/perfsym/internal/rootfs"
)

// A file is a jitdump or a perf map. It is opened on demand, because a
// recording can have more of them than a process has descriptors.
type file struct {
	tracker  *Tracker
	recorded string // its path on the profiled machine
	inode    uint64 // 0 if unknown

	root fs.FS // where it was found
	name string
	open rootfs.File // nil while closed
	pos  int64       // of Read
}

// locate finds the file for the process pid and opens it.
func (f *file) locate(pid int) error {
	t := f.tracker
	for _, dir := range t.Dirs {
		if f.try(rootfs.Dir(dir), path.Base(f.recorded)) == nil {
			return nil
		}
	}
	if rootfs.HasProc(t.Root) && f.inode != 0 {
		// The process may see other files than we do. The inode shows that
		// the PID has not been reused.
		if f.try(t.Root, procRoot(pid)+f.recorded) == nil {
			if fi, err := f.open.Stat(); err == nil && rootfs.Inode(fi) == f.inode {
				return nil
			}
			t.files.drop(f)
		}
	}
	return f.try(t.Root, f.recorded)
}

func procRoot(pid int) string { return "/proc/" + strconv.Itoa(pid) + "/root" }

func (f *file) try(root fs.FS, name string) error {
	f.root, f.name = root, name
	return f.tracker.files.open(f)
}

// ReadAt reads from the file that locate found.
func (f *file) ReadAt(b []byte, off int64) (int, error) {
	if f.open == nil {
		if err := f.tracker.files.open(f); err != nil {
			return 0, err
		}
	}
	return f.open.ReadAt(b, off)
}

// Read reads on, even after the end of the file, which may have grown.
func (f *file) Read(b []byte) (int, error) {
	n, err := f.ReadAt(b, f.pos)
	f.pos += int64(n)
	if n > 0 && err == io.EOF {
		err = nil
	}
	return n, err
}

// A window holds some bytes of one file, for reads that move forward in small
// steps, as those of a file's functions in order do.
type window struct {
	file *file
	off  int64
	data []byte
	last int64 // the end of the latest read
}

const windowSize = 64 << 10

// readNear is ReadAt for small parts that have already been indexed.
func (f *file) readNear(b []byte, off int64) (int, error) {
	w := &f.tracker.window
	end := off + int64(len(b))
	near := max(off-w.last, w.last-off) < windowSize/8 && len(b) < windowSize/8
	w.last = end
	if w.file != f || off < w.off || end > w.off+int64(len(w.data)) {
		if !near {
			return f.ReadAt(b, off)
		}
		// A function's other records come just before its code.
		w.file, w.off, w.data = f, max(0, off-windowSize/8), slices.Grow(w.data[:0], windowSize)[:windowSize]
		n, err := f.ReadAt(w.data, w.off)
		w.data = w.data[:n]
		if end > w.off+int64(n) {
			return 0, err
		}
	}
	return copy(b, w.data[off-w.off:]), nil
}

type nearReader struct{ *file }

func (r nearReader) ReadAt(b []byte, off int64) (int, error) { return r.readNear(b, off) }

// A fileCache holds the open files, oldest first.
type fileCache []*file

const maxOpen = 32

func (c *fileCache) open(f *file) error {
	opened, err := rootfs.Open(f.root, f.name)
	if err != nil {
		return err
	}
	if len(*c) == maxOpen {
		c.drop((*c)[0])
	}
	f.open, *c = opened, append(*c, f)
	return nil
}

func (c *fileCache) drop(f *file) {
	if i := slices.Index(*c, f); i >= 0 {
		f.open.Close()
		f.open, *c = nil, slices.Delete(*c, i, i+1)
	}
}

func (c *fileCache) close() {
	for len(*c) > 0 {
		c.drop((*c)[0])
	}
}

// A poller spaces out the looks at a file that may appear or grow, by the
// recording's time, so that a sample does not cost a system call.
type poller struct{ next uint64 }

// Intervals between looks, in nanoseconds.
const (
	growthInterval  = 1e6
	missingInterval = 20e6
)

func (p *poller) due(time, interval uint64) bool {
	if time < p.next {
		return false
	}
	p.next = time + interval
	return true
}

// namedPID returns the number in a name such as jit-7.dump or perf-7.map, or -1.
func namedPID(name string) int {
	_, rest, _ := strings.Cut(path.Base(name), "-")
	pid, err := strconv.Atoi(strings.TrimSuffix(rest, path.Ext(rest)))
	if err != nil {
		return -1
	}
	return pid
}

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

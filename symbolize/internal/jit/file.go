package jit

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/internal/tempfile"
	"github.com/perfsym/perfsym/internal/unpack"
	"github.com/perfsym/perfsym/symbolize/internal/evidence"
)

// A file is a jitdump or a perf map. It is opened on demand, because a
// recording can have more of them than a process has descriptors.
type file struct {
	tracker  *Tracker
	recorded string // its path on the profiled machine
	inode    uint64 // 0 if unknown
	pid      int    // of its process
	born     uint64 // when that began; 0 if unknown
	claim    *claim // nil until it is staked

	sought  bool
	root    fs.FS // where it was found
	name    string
	copied  bool         // that is not where its runtime wrote it
	stamp   rootfs.Stamp // as of when it was found
	finding evidence.Finding
	damage  error // to its compression

	open rootfs.File // nil while closed
	pos  int64       // of Read
	seen digest      // of what has been read
}

func (p *Process) newFile(recorded string) file {
	return file{tracker: p.tracker, recorded: recorded, pid: p.pid, born: p.born}
}

// locate finds the file for the process pid and opens it.
func (f *file) locate(pid int) error {
	err := f.search(pid, "")
	// A file that appears later is being written, and so is not compressed.
	for _, ext := range [...]string{".gz", ".xz", ".zst"} {
		if errors.Is(err, fs.ErrNotExist) && !f.sought {
			err = f.search(0, ext)
		}
	}
	f.sought = true
	return err
}

func (f *file) search(pid int, ext string) error {
	t := f.tracker
	for _, dir := range t.Dirs {
		if err := f.try(rootfs.Dir(dir), path.Base(f.recorded)+ext, true); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if rootfs.HasProc(t.Root) && f.inode != 0 && pid != 0 {
		// The process may see other files than we do. The inode shows that
		// the PID has not been reused.
		name := procRoot(pid) + f.recorded
		if fi, err := fs.Stat(t.Root, rootfs.Name(name)); err == nil && rootfs.Inode(fi) == f.inode {
			if err := f.try(t.Root, name, false); err == nil {
				return nil
			}
		}
	}
	return f.try(t.Root, f.recorded+ext, ext != "")
}

func procRoot(pid int) string { return "/proc/" + strconv.Itoa(pid) + "/root" }

// try opens the file at a place, unless the evidence refutes it. An archive takes
// in what is opened, so that comes last.
func (f *file) try(root fs.FS, name string, copied bool) error {
	t := f.tracker
	t.files.drop(f)
	fi, err := fs.Stat(root, rootfs.Name(name))
	if err != nil {
		return err
	}
	f.root, f.name, f.stamp, f.pos, f.seen = root, name, rootfs.QuickStamp(fi), 0, digest{}
	f.copied = copied || t.Here == nil || !t.Here(rootfs.Name(name))
	f.finding = f.judgeStamp()
	if f.finding.Verdict == evidence.Refuted {
		return errRefuted
	}
	return t.files.open(f)
}

// openContents opens the file, or a temporary one with what it decompresses to.
func (f *file) openContents() (rootfs.File, error) {
	opened, err := rootfs.Open(f.root, f.name)
	if err != nil {
		return nil, err
	}
	var head [6]byte
	n, _ := opened.ReadAt(head[:], 0) // a later read gives any error again
	format := unpack.FormatOf(head[:n])
	if format == "" {
		return opened, nil
	}
	defer opened.Close()
	tmp, err := tempfile.New()
	if err != nil {
		return nil, fmt.Errorf("undoing its %s compression: %w", format, err)
	}
	var size int64
	contents, err := unpack.NewDecoder(format, opened)
	if err == nil {
		defer contents.Close()
		size, err = io.Copy(tmp, contents)
	}
	if err != nil {
		f.damage = fmt.Errorf("undoing its %s compression, after %d bytes: %w", format, size, err)
	}
	return tmp, nil
}

var errRewritten = errors.New("the file was rewritten while it was read")

// ReadAt reads from the file that locate found.
func (f *file) ReadAt(b []byte, off int64) (int, error) {
	if f.open == nil {
		if err := f.tracker.files.open(f); err != nil {
			return 0, err
		}
		if f.rewritten() {
			f.tracker.files.drop(f)
			return 0, errRewritten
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

// A fileCache holds the open files, oldest first.
type fileCache []*file

const maxOpen = 32

func (c *fileCache) open(f *file) error {
	opened, err := f.openContents()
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

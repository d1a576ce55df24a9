// Package filepool keeps any number of files readable with a bounded number of
// descriptors. A file that has not been read for long is closed, and opened
// again at its next read.
package filepool

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/perfsym/perfsym/internal/rootfs"
)

// ErrChanged is the error for a read of a file that was replaced or changed
// while the pool had it closed.
var ErrChanged = errors.New("the file changed while it was in use")

// A Pool holds open files. It is safe for many goroutines.
type Pool struct {
	// Max is how many files stay open, besides those being read right now.
	Max int

	mu     sync.Mutex
	open   []*File
	clock  uint64
	closed bool
}

// A File is a file of a [Pool]. It is safe for many goroutines.
type File struct {
	Info fs.FileInfo // as of [Pool.Add]

	pool      *Pool
	reopen    func() (rootfs.File, error)
	transient bool

	// The pool's lock guards the rest.
	file    rootfs.File // nil while closed
	readers int
	used    uint64
}

// Add takes over f, which reopen can open again. A transient file is one whose
// name may soon be gone; it is closed only after all others.
func (p *Pool) Add(f rootfs.File, reopen func() (rootfs.File, error), transient bool) (*File, error) {
	info, err := f.Stat()
	if err != nil {
		f.Close()
		return nil, err
	}
	file := &File{Info: info, pool: p, reopen: reopen, transient: transient}
	p.mu.Lock()
	defer p.mu.Unlock()
	return file, p.admit(file, f)
}

// admit makes opened the descriptor of f, and closes others to make room.
func (p *Pool) admit(f *File, opened rootfs.File) error {
	if p.closed {
		opened.Close()
		return fs.ErrClosed
	}
	for len(p.open) >= p.Max {
		victim := slices.MinFunc(p.open, func(a, b *File) int {
			return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.used, b.used))
		})
		if victim.readers > 0 {
			break
		}
		p.shut(victim)
	}
	p.clock++
	f.file, f.used, p.open = opened, p.clock, append(p.open, f)
	return nil
}

// rank orders files by how much it would cost to close them.
func (f *File) rank() int {
	switch {
	case f.readers > 0:
		return 2
	case f.transient:
		return 1
	}
	return 0
}

func (p *Pool) shut(f *File) {
	f.file.Close()
	f.file, p.open = nil, slices.DeleteFunc(p.open, func(g *File) bool { return g == f })
}

// Close closes all the files for good.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.closed = true; len(p.open) > 0; {
		p.shut(p.open[0])
	}
}

// Release gives up f's descriptor unless a read is under way. A later read
// opens the file again.
func (f *File) Release() {
	f.pool.mu.Lock()
	defer f.pool.mu.Unlock()
	if f.file != nil && f.readers == 0 {
		f.pool.shut(f)
	}
}

// ReadAt implements [io.ReaderAt].
func (f *File) ReadAt(b []byte, off int64) (int, error) {
	file, err := f.acquire()
	if err != nil {
		return 0, err
	}
	n, err := file.ReadAt(b, off)
	f.pool.mu.Lock()
	f.readers--
	f.pool.mu.Unlock()
	return n, err
}

func (f *File) acquire() (rootfs.File, error) {
	p := f.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, fs.ErrClosed
	}
	if f.file == nil {
		p.mu.Unlock()
		opened, err := f.openSame()
		p.mu.Lock()
		if err != nil {
			return nil, fmt.Errorf("opening the file again: %w", err)
		}
		if f.file != nil { // another reader was faster
			opened.Close()
		} else if err := p.admit(f, opened); err != nil {
			return nil, err
		}
	}
	p.clock++
	f.used = p.clock
	f.readers++
	return f.file, nil
}

func (f *File) openSame() (rootfs.File, error) {
	opened, err := f.reopen()
	if err != nil {
		return nil, err
	}
	now, err := opened.Stat()
	if err == nil && (now.Size() != f.Info.Size() || !now.ModTime().Equal(f.Info.ModTime()) || rootfs.Inode(now) != rootfs.Inode(f.Info)) {
		err = ErrChanged
	}
	if err != nil {
		opened.Close()
		return nil, err
	}
	return opened, nil
}

// Package filepool keeps any number of files readable with a bounded number of
// descriptors. A file that has not been read for long is closed, and opened
// again at its next read. No read gives bytes of other contents than the file
// had at first.
package filepool

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/perfsym/perfsym/internal/rootfs"
)

// A Pool holds open files. It is safe for many goroutines.
type Pool struct {
	// Max is how many files stay open, besides those being read right now.
	Max int

	mu     sync.Mutex
	open   []*File
	kept   map[*keptFile]bool
	clock  uint64
	closed bool
}

// A File is a file of a [Pool]. It is safe for many goroutines.
type File struct {
	Stamp rootfs.Stamp // as of [Pool.Add]

	digest digest
	stamp  atomic.Pointer[rootfs.Stamp] // the latest under which it was verified
	lost   atomic.Bool

	pool      *Pool
	reopen    func() (rootfs.File, error)
	transient bool

	// The pool's lock guards the rest.
	file    rootfs.File // nil while closed
	readers int
	used    uint64
}

// Add takes over f, which reopen can open again. A transient file is one whose
// name may soon be gone; it is closed only after all others. If reopen is nil, f
// does not count toward Max, and stays open as long as the result is in use.
func (p *Pool) Add(f rootfs.File, reopen func() (rootfs.File, error), transient bool) (*File, error) {
	stamp, err := rootfs.StampOf(f)
	if err != nil {
		f.Close()
		return nil, err
	}
	file := &File{Stamp: stamp, digest: digestOf(f, stamp.Size), pool: p, reopen: reopen, transient: transient}
	file.stamp.Store(&file.Stamp)
	p.mu.Lock()
	defer p.mu.Unlock()
	if reopen == nil && !p.closed {
		p.keep(file, f)
		return file, nil
	}
	return file, p.admit(file, f)
}

// A keptFile is a descriptor that cannot be opened again.
type keptFile struct{ rootfs.File }

// keep makes opened the descriptor of f until f is garbage. Nothing else tells
// that the last reader of a dropped binary is done.
func (p *Pool) keep(f *File, opened rootfs.File) {
	if p.kept == nil {
		p.kept = make(map[*keptFile]bool)
	}
	k := &keptFile{opened}
	f.file, p.kept[k] = opened, true
	runtime.AddCleanup(f, func(k *keptFile) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.kept[k] {
			k.Close()
			delete(p.kept, k)
		}
	}, k)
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
	for k := range p.kept {
		k.Close()
	}
	clear(p.kept)
}

// Release gives up f's descriptor unless a read is under way. A later read
// opens the file again.
func (f *File) Release() {
	f.pool.mu.Lock()
	defer f.pool.mu.Unlock()
	if f.file != nil && f.readers == 0 && f.reopen != nil {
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
	// A write moves the stamp before it moves any bytes.
	if f.Stamp.Device != 0 && errors.Is(f.verify(file), ErrChanged) {
		f.lost.Store(true)
		n, err = 0, ErrChanged
	}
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
			f.lost.Store(true)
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
	if err := f.verify(opened); err != nil {
		opened.Close()
		return nil, err
	}
	return opened, nil
}

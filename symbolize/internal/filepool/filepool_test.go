package filepool_test

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/symbolize/internal/filepool"
)

// A disk has files whose one byte is their name, and counts those that are open.
type disk struct {
	files fstest.MapFS
	open  atomic.Int32
}

type counted struct {
	rootfs.File
	disk *disk
}

func (f counted) Close() error {
	f.disk.open.Add(-1)
	return nil
}

func (d *disk) add(t *testing.T, p *filepool.Pool, n int, transient bool) *filepool.File {
	t.Helper()
	name := strconv.Itoa(n)
	d.files[name] = &fstest.MapFile{Data: []byte{byte(n)}}
	open := func() (rootfs.File, error) {
		f, err := rootfs.Open(d.files, name)
		if err == nil {
			d.open.Add(1)
		}
		return counted{f, d}, err
	}
	opened, _ := open()
	f, err := p.Add(opened, open, transient)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func first(f *filepool.File) (int, error) {
	var b [1]byte
	_, err := f.ReadAt(b[:], 0)
	return int(b[0]), err
}

func TestManyFilesFewDescriptors(t *testing.T) {
	const readers = 4
	d, p := &disk{files: fstest.MapFS{}}, &filepool.Pool{Max: readers + 1}
	var files []*filepool.File
	for n := range 50 {
		files = append(files, d.add(t, p, n, false))
	}
	var wg sync.WaitGroup
	for seed := range uint64(readers) {
		wg.Go(func() {
			rng := rand.New(rand.NewPCG(seed, 0))
			for range 1000 {
				n := rng.IntN(len(files))
				if got, err := first(files[n]); got != n || err != nil {
					t.Errorf("file %d holds %d, %v", n, got, err)
				}
			}
		})
	}
	wg.Wait()
	if n := int(d.open.Load()); n != p.Max {
		t.Errorf("%d files are open, want %d", n, p.Max)
	}
	p.Close()
	if _, err := first(files[0]); !errors.Is(err, fs.ErrClosed) || d.open.Load() != 0 {
		t.Errorf("after Close: %v, with %d files open", err, d.open.Load())
	}
}

func TestReplacedFileIsNotRead(t *testing.T) {
	d := &disk{files: fstest.MapFS{}}
	f := d.add(t, &filepool.Pool{Max: 1}, 1, false)
	f.Release()
	d.files["1"] = &fstest.MapFile{Data: []byte("another")}
	if _, err := first(f); !errors.Is(err, filepool.ErrChanged) || d.open.Load() != 0 {
		t.Errorf("read: %v, with %d files open", err, d.open.Load())
	}
}

func TestTransientFileStaysOpen(t *testing.T) {
	d, p := &disk{files: fstest.MapFS{}}, &filepool.Pool{Max: 2}
	f := d.add(t, p, 9, true)
	delete(d.files, "9")
	for n := range 5 {
		d.add(t, p, n, false)
	}
	if got, err := first(f); got != 9 || err != nil {
		t.Errorf("read %d, %v", got, err)
	}
}

// Package tempfile makes files for data that are only set aside for a while.
package tempfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// A File has no name where the system allows that, so that nothing is left if
// the process is killed. Errors in writing it go through [Blame].
type File struct {
	*os.File
	named bool
}

// Blame returns nil for nil, and else err as a failure of the folder for
// temporary files. The result does not match err, since a missing folder must
// not pass for a missing input.
func Blame(err error) error {
	if err == nil {
		return nil
	}
	if pe, ok := errors.AsType[*fs.PathError](err); ok {
		err = pe.Err
	}
	return fmt.Errorf("the temporary folder %s is full or cannot be written: %s; set TMPDIR to one with room", os.TempDir(), err.Error())
}

// New creates a File in the directory for temporary files.
func New() (*File, error) {
	f, err := os.CreateTemp("", "perfsym-")
	if err != nil {
		return nil, Blame(err)
	}
	return &File{f, os.Remove(f.Name()) != nil}, nil
}

// Write implements [io.Writer].
func (f *File) Write(b []byte) (int, error) { return Writer(f.File).Write(b) }

// WriteAt implements [io.WriterAt].
func (f *File) WriteAt(b []byte, off int64) (int, error) {
	n, err := f.File.WriteAt(b, off)
	return n, Blame(err)
}

// ReadFrom implements [io.ReaderFrom].
func (f *File) ReadFrom(r io.Reader) (int64, error) { return io.Copy(Writer(f.File), r) }

// Close closes the file and removes it.
func (f *File) Close() error {
	err := f.File.Close()
	if f.named {
		os.Remove(f.Name())
	}
	return err
}

// Writer returns a writer to f, a temporary file that needs a name, whose errors
// go through [Blame].
func Writer(f *os.File) io.Writer { return writer{f} }

type writer struct{ f *os.File }

func (w writer) Write(b []byte) (int, error) {
	n, err := w.f.Write(b)
	return n, Blame(err)
}

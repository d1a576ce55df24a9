// Package tempfile makes files for data that are only set aside for a while.
package tempfile

import "os"

// A File has no name where the system allows that, so that nothing is left if
// the process is killed.
type File struct {
	*os.File
	named bool
}

// New creates a File in the directory for temporary files.
func New() (*File, error) {
	f, err := os.CreateTemp("", "perfsym-")
	if err != nil {
		return nil, err
	}
	return &File{f, os.Remove(f.Name()) != nil}, nil
}

// Close closes the file and removes it.
func (f *File) Close() error {
	err := f.File.Close()
	if f.named {
		os.Remove(f.Name())
	}
	return err
}

// Package recording opens a perf recording, wherever it is: in a file, a
// directory, a stream or an archive.
package recording

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/perfsym/perfsym/internal/archive"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/perfdata"
)

// An Input is a source of records. Close it after the readers that it gave.
type Input struct {
	Archive *archive.Reader // nil unless the input is an archive
	// Dir is the directory of a recording that was named by its directory or
	// by the file "data" in it. perf may have put kcore_dir there.
	Dir string
	// Stamp is that of the recording's file. It is zero for a stream and for an
	// archive.
	Stamp rootfs.Stamp

	// SkipDamage sets that option for every reader that Records gives, so that
	// they all see the same records.
	SkipDamage bool

	first, again opener    // either may be nil
	file         io.Closer // holds the archive, if this package opened it
}

// An opener reads a recording from its start.
type opener func(*perfdata.Options) (*perfdata.Reader, error)

// Open opens the named file, directory, named pipe or archive. It leaves a pipe
// untouched until Records is called. The context covers the Input's life.
func Open(ctx context.Context, name string) (*Input, error) {
	open := func(o *perfdata.Options) (*perfdata.Reader, error) { return perfdata.Open(name, o) }
	in, header := &Input{Dir: archive.Directory(name), again: open}, name
	switch fi, err := os.Stat(name); {
	case err != nil || fi.Mode().IsRegular():
		packed, err := openArchive(ctx, name)
		if packed != nil || err != nil {
			return packed, err
		}
	case fi.IsDir():
		header = filepath.Join(name, "data")
	default:
		in.first, in.again = open, nil
	}
	if fi, err := os.Stat(header); err == nil && fi.Mode().IsRegular() {
		if f, err := os.Open(header); err == nil {
			in.Stamp = stampOf(f)
			f.Close()
		}
	}
	return in, nil
}

// stampOf returns the stamp of r if it is a regular file, and otherwise zero.
func stampOf(r io.Reader) (s rootfs.Stamp) {
	if f, ok := r.(*os.File); ok {
		if fi, err := f.Stat(); err == nil && fi.Mode().IsRegular() {
			s, _ = rootfs.StampOf(f) // it is zero on failure
		}
	}
	return s
}

// openArchive returns nil and no error for a file that is not an archive.
func openArchive(ctx context.Context, name string) (*Input, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	if !archive.Is(f) {
		return nil, f.Close()
	}
	return adopt(ctx, f, f)
}

// adopt reads the archive in f. It calls c on failure, or else when the Input
// is closed.
func adopt(ctx context.Context, f *os.File, c io.Closer) (*Input, error) {
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	in, err := fromArchive(ctx, f, size)
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	in.file = c
	return in, nil
}

func fromArchive(ctx context.Context, r io.ReaderAt, size int64) (*Input, error) {
	a, err := archive.NewReader(ctx, r, size)
	if err != nil {
		return nil, err
	}
	return &Input{Archive: a, again: a.Recording}, nil
}

// Records reads the recording from its start. The caller closes the result.
// Only a Rereadable input allows further calls, and those may be concurrent.
func (in *Input) Records(o *perfdata.Options) (*perfdata.Reader, error) {
	if in.SkipDamage {
		skipping := *cmp.Or(o, new(perfdata.Options))
		skipping.SkipDamage, o = true, &skipping
	}
	if open := in.first; open != nil {
		in.first = nil
		return open(o)
	}
	if in.again == nil {
		return nil, errors.New("the recording is a stream, and can be read only once")
	}
	return in.again(o)
}

// Survives reports whether the records before err, which ended a reader from
// Records, are to be used, with err as a warning.
func (in *Input) Survives(err error) bool {
	_, damage := errors.AsType[*perfdata.FormatError](err)
	return errors.Is(err, io.ErrUnexpectedEOF) || damage && in.SkipDamage
}

// Rereadable reports whether Records may be called more than once.
func (in *Input) Rereadable() bool { return in.again != nil }

// Close releases an archive and its temporary files. It does not close the
// reader that was given to [FromReader].
func (in *Input) Close() error {
	if in.file != nil {
		defer in.file.Close() // it was only read, or is temporary
	}
	if in.Archive == nil {
		return nil
	}
	return in.Archive.Close()
}

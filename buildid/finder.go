package buildid

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/perfsym/perfsym/internal/nilarg"
)

// A Kind says which of a build's files is wanted.
type Kind int

// The kinds of file.
const (
	Executable Kind = iota // the program, library or module as it was loaded
	Debug                  // a file with its debug information
	Kallsyms               // a copy of the kernel's /proc/kallsyms
	VDSO                   // the image of the vDSO
)

// A Request asks a [Finder] for a file.
type Request struct {
	ID   ID
	Kind Kind
	Path string // where the file was on the profiled machine, if known
}

// A Finder finds files by build ID. It is safe for many goroutines.
type Finder interface {
	// Find opens the requested file, which the caller must close. The file
	// implements [io.ReaderAt]. If there is none, the error matches
	// [fs.ErrNotExist].
	Find(ctx context.Context, q Request) (fs.File, error)
}

// Chain returns a Finder that asks each of finders in turn, ignoring nil ones,
// until one has the file. One that fails does not stop the search. If none has
// the file, the error joins those failures; it matches [fs.ErrNotExist] only if
// there were none.
func Chain(finders ...Finder) Finder {
	return chain(slices.DeleteFunc(slices.Clone(finders), func(f Finder) bool { return f == nil }))
}

type chain []Finder

func (c chain) Find(ctx context.Context, q Request) (fs.File, error) {
	if err := nilarg.Check("buildid.Finder.Find", ctx); err != nil {
		return nil, err
	}
	var failures []error
	for _, finder := range c {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		f, err := finder.Find(ctx, q)
		if err == nil {
			return f, nil
		}
		if !errors.Is(err, fs.ErrNotExist) {
			failures = append(failures, err)
		}
	}
	if failures != nil {
		return nil, errors.Join(failures...)
	}
	return nil, fmt.Errorf("buildid: %v: %w", q.ID, fs.ErrNotExist)
}

package recording

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/perfsym/perfsym/internal/archive"
	"github.com/perfsym/perfsym/internal/tempfile"
	"github.com/perfsym/perfsym/perfdata"
)

// FromReader opens the recording or archive in the rest of r. A recording is
// Rereadable if r can seek and has a ReadAt method.
//
// The context covers the Input's life. Cancelling it interrupts a blocked read
// only if r has a SetReadDeadline method that works.
func FromReader(ctx context.Context, r io.Reader) (*Input, error) {
	rest, seeks := remainder(r)
	switch {
	case !seeks:
		return fromStream(ctx, r)
	case rest == nil:
		return &Input{first: once(r)}, nil
	case archive.Is(rest):
		return fromArchive(ctx, rest, rest.Size())
	}
	again := func(o *perfdata.Options) (*perfdata.Reader, error) {
		return perfdata.NewReader(io.NewSectionReader(rest, 0, rest.Size()), o)
	}
	return &Input{first: once(r), again: again, Stamp: stampOf(r)}, nil
}

func once(r io.Reader) opener {
	return func(o *perfdata.Options) (*perfdata.Reader, error) { return perfdata.NewReader(r, o) }
}

// remainder reports whether r can seek, and returns a second view of what is
// left of it if r allows one.
func remainder(r io.Reader) (rest *io.SectionReader, seeks bool) {
	s, ok := r.(io.Seeker)
	if !ok {
		return nil, false
	}
	start, err := s.Seek(0, io.SeekCurrent)
	at, ok := r.(io.ReaderAt)
	if err != nil || !ok {
		return nil, err == nil
	}
	end, endErr := s.Seek(0, io.SeekEnd)
	_, err = s.Seek(start, io.SeekStart)
	if endErr != nil || err != nil {
		return nil, true
	}
	return io.NewSectionReader(at, start, end-start), true
}

// fromStream copies an archive to a temporary file, since the table of contents
// of a zip file comes last. Of anything else it reads only the first bytes.
func fromStream(ctx context.Context, r io.Reader) (*Input, error) {
	if conn, ok := r.(deadlineReader); ok {
		r = interruptible{ctx, conn}
	}
	head, err := io.ReadAll(io.LimitReader(r, archive.MagicSize))
	if err != nil {
		return nil, err
	}
	r = io.MultiReader(bytes.NewReader(head), r)
	if !archive.Is(bytes.NewReader(head)) {
		return &Input{first: once(r)}, nil
	}
	f, err := tempfile.New()
	if err == nil {
		_, err = io.Copy(f, r)
		if err == nil {
			return adopt(ctx, f.File, f)
		}
		f.Close()
	}
	return nil, fmt.Errorf("archive: copying it to a temporary file: %w", err)
}

type deadlineReader interface {
	io.Reader
	SetReadDeadline(time.Time) error
}

// An interruptible is a stream whose reads end when a context does.
type interruptible struct {
	ctx context.Context
	r   deadlineReader
}

func (in interruptible) Read(b []byte) (int, error) {
	// If the stream has no deadlines, the read simply goes on.
	defer context.AfterFunc(in.ctx, func() { _ = in.r.SetReadDeadline(time.Now()) })()
	n, err := in.r.Read(b)
	return n, cmp.Or(in.ctx.Err(), err)
}

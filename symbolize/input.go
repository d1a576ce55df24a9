package symbolize

import (
	"cmp"
	"context"
	"io"
	"time"
)

// remainder returns a second view of what is left of r, or nil if r is a stream.
func remainder(r io.Reader) *io.SectionReader {
	f, ok := r.(interface {
		io.ReaderAt
		io.Seeker
	})
	if !ok {
		return nil
	}
	start, err := f.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil
	}
	end, err := f.Seek(0, io.SeekEnd)
	if _, err2 := f.Seek(start, io.SeekStart); err != nil || err2 != nil {
		return nil
	}
	return io.NewSectionReader(f, start, end-start)
}

func canSeek(r io.Reader) bool {
	s, ok := r.(io.Seeker)
	if !ok {
		return false
	}
	_, err := s.Seek(0, io.SeekCurrent)
	return err == nil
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

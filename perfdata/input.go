package perfdata

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/perfsym/perfsym/internal/tempfile"
	"github.com/perfsym/perfsym/internal/unpack"
)

const (
	magicLittle    = "PERFILE2"
	magicBig       = "2ELIFREP"
	pipeHeaderSize = 16
)

// isMagic reports whether b starts like a recording.
func isMagic(b []byte) bool {
	return bytes.HasPrefix(b, []byte(magicLittle)) || bytes.HasPrefix(b, []byte(magicBig))
}

// An input is the bytes of a recording, without any compression around them.
type input struct {
	order
	head   [pipeHeaderSize]byte
	stream io.Reader         // all that follows head
	file   *io.SectionReader // all of it; nil if it cannot seek
	live   bool              // reading may block for good

	closers []func()
}

func (in *input) close() {
	for _, c := range in.closers {
		c()
	}
	in.closers = nil
}

// open finds the start of a recording in r.
func (in *input) open(r io.Reader) error {
	in.stream, in.file = r, seekable(r)
	in.live = in.file == nil
	if !in.live {
		in.stream = io.NewSectionReader(in.file, 0, in.file.Size())
	}
	for depth := 0; ; depth++ {
		n, err := io.ReadFull(in.stream, in.head[:])
		if err != nil && err != io.EOF && err != io.ErrUnexpectedEOF {
			return err
		}
		head := in.head[:n]
		in.big = bytes.HasPrefix(head, []byte(magicBig))
		if isMagic(head) {
			if n < len(in.head) {
				return cutf(int64(n), "the header is cut")
			}
			return nil
		}
		all := io.MultiReader(bytes.NewReader(bytes.Clone(head)), in.stream)
		wrapper := unpack.FormatOf(head)
		if wrapper == "" || depth == maxWrappers {
			sample, _ := io.ReadAll(io.LimitReader(all, 1024)) // whatever comes helps
			return corruptf(0, "not a perf recording: %s", identify(sample))
		}
		in.file = nil
		if in.stream, err = in.unwrap(wrapper, all); err != nil {
			return err
		}
	}
}

// seekable returns the rest of r for random access, or nil.
func seekable(r io.Reader) *io.SectionReader {
	s, ok := r.(io.ReadSeeker)
	if !ok {
		return nil
	}
	if f, ok := r.(*os.File); ok {
		if fi, err := f.Stat(); err != nil || !fi.Mode().IsRegular() {
			return nil
		}
	}
	start, err := s.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil
	}
	end, err := s.Seek(0, io.SeekEnd)
	if err != nil {
		return nil
	}
	at, ok := r.(io.ReaderAt)
	if !ok {
		at = seekReaderAt{s}
	}
	return io.NewSectionReader(at, start, max(0, end-start))
}

// A seekReaderAt is an io.ReaderAt for one goroutine at a time.
type seekReaderAt struct{ io.ReadSeeker }

func (s seekReaderAt) ReadAt(p []byte, off int64) (int, error) {
	if _, err := s.Seek(off, io.SeekStart); err != nil {
		return 0, err
	}
	n, err := io.ReadFull(s, p)
	if err == io.ErrUnexpectedEOF {
		err = io.EOF
	}
	return n, err
}

// spool copies the input to a temporary file, since the file form keeps its
// features after its records. It returns damage to the input apart from err.
func (in *input) spool() (damage, err error) {
	f, err := tempfile.New()
	if err == nil {
		in.closers = append(in.closers, func() { f.Close() })
		var size int64
		size, err = io.CopyBuffer(struct{ io.Writer }{f}, struct{ io.Reader }{
			io.MultiReader(bytes.NewReader(in.head[:]), in.stream),
		}, make([]byte, blockSize))
		in.file, in.live = io.NewSectionReader(f, 0, size), false
	}
	if _, ok := errors.AsType[*FormatError](err); ok && !errors.Is(err, unpack.ErrExpansion) {
		return err, nil
	}
	if err != nil && !errors.Is(err, unpack.ErrExpansion) {
		err = fmt.Errorf("perfdata: copying the input to a temporary file: %w", err)
	}
	return nil, err
}

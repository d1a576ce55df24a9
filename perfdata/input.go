package perfdata

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/ulikunitz/xz"
)

// Limits on decompression, inside a recording and around it.
const (
	maxWindow     = 128 << 20 // what "zstd --ultra -22" needs
	freeExpansion = 256 << 20
	maxRatio      = 4000
	maxWrappers   = 2
)

var errExpansion = fmt.Errorf("compressed data expand to more than %d MiB plus %d times their size", freeExpansion>>20, maxRatio)

const (
	magicLittle    = "PERFILE2"
	magicBig       = "2ELIFREP"
	pipeHeaderSize = 16
)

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
	if in.live = in.file == nil; !in.live {
		in.stream = io.NewSectionReader(in.file, 0, in.file.Size())
	}
	for depth := 0; ; depth++ {
		n, err := io.ReadFull(in.stream, in.head[:])
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		head := in.head[:n]
		if in.big = bytes.HasPrefix(head, []byte(magicBig)); in.big || bytes.HasPrefix(head, []byte(magicLittle)) {
			if n < len(in.head) {
				return cutf(int64(n), "the header is cut")
			}
			return nil
		}
		all := io.MultiReader(bytes.NewReader(bytes.Clone(head)), in.stream)
		wrapper := wrapperOf(head)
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
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.EOF
	}
	return n, err
}

// A watchedReader feeds a decompressor. It tells faults of the source from
// faults of the data, and measures expansion.
type watchedReader struct {
	r       io.Reader
	err     error
	in, out int64
}

func (w *watchedReader) Read(p []byte) (n int, err error) {
	if w.err == nil {
		n, w.err = w.r.Read(p)
		w.in += int64(n)
	}
	return n, w.err
}

// expands counts n bytes of output and reports whether they pass the limit.
func (w *watchedReader) expands(n int) bool {
	w.out += int64(n)
	return w.out > freeExpansion+maxRatio*w.in
}

// unwrap returns the content of r, which has the named compression.
func (in *input) unwrap(name string, r io.Reader) (io.Reader, error) {
	source := &watchedReader{r: r}
	buffered := bufio.NewReaderSize(source, 64<<10)
	explain := func(err error) error {
		switch {
		case source.err != nil && !errors.Is(source.err, io.EOF):
			return source.err
		case errors.Is(err, io.ErrUnexpectedEOF):
			return cutf(source.out, "the %s data around the recording are cut", name)
		}
		return corruptf(source.out, "cannot undo %s compression: %v", name, err)
	}
	dec, err := in.decompressor(name, buffered)
	if err != nil {
		return nil, explain(err)
	}
	return readerFunc(func(p []byte) (int, error) {
		n, err := dec.Read(p)
		if source.expands(n) {
			return 0, &FormatError{source.out, errExpansion}
		}
		if err != nil && !errors.Is(err, io.EOF) {
			err = explain(err)
		}
		return n, err
	}), nil
}

func (in *input) decompressor(name string, r *bufio.Reader) (io.Reader, error) {
	switch name {
	case "gzip":
		return gzip.NewReader(r)
	case "xz":
		// The decoder allocates whatever dictionary a block asks for. The
		// first block's header ends in 21 01 SIZE, padding and a checksum.
		const streamHeader, maxDictCode = 12, 30 // the code for maxWindow
		if b, err := r.Peek(streamHeader + 1); err == nil && b[streamHeader] != 0 {
			b, _ = r.Peek(streamHeader + 4*int(b[streamHeader]))
			b = bytes.TrimRight(b, "\x00")
			if n := len(b); b[n-3] == 0x21 && b[n-2] == 1 && b[n-1] > maxDictCode {
				return nil, fmt.Errorf("the dictionary is larger than %d MiB", maxWindow>>20)
			}
		}
		return xz.NewReader(r)
	}
	dec, err := newZstdReader(r)
	if err == nil {
		in.closers = append(in.closers, dec.Close)
	}
	return dec, err
}

// spool copies the input to a temporary file, since the file form keeps its
// features after its records. It returns damage to the input apart from err.
func (in *input) spool() (damage, err error) {
	f, err := newTempFile()
	if err == nil {
		in.closers = append(in.closers, f.close)
		var size int64
		size, err = io.CopyBuffer(struct{ io.Writer }{f}, struct{ io.Reader }{
			io.MultiReader(bytes.NewReader(in.head[:]), in.stream),
		}, make([]byte, blockSize))
		in.file, in.live = io.NewSectionReader(f, 0, size), false
	}
	if _, ok := errors.AsType[*FormatError](err); ok && !errors.Is(err, errExpansion) {
		return err, nil
	}
	if err != nil && !errors.Is(err, errExpansion) {
		err = fmt.Errorf("perfdata: copying the input to a temporary file: %w", err)
	}
	return nil, err
}

// A tempFile has no name where the system allows that, so that nothing is
// left if the process is killed.
type tempFile struct {
	*os.File
	named bool
}

func newTempFile() (*tempFile, error) {
	f, err := os.CreateTemp("", "perfdata-")
	if err != nil {
		return nil, err
	}
	return &tempFile{f, os.Remove(f.Name()) != nil}, nil
}

func (f *tempFile) close() {
	f.Close()
	if f.named {
		os.Remove(f.Name())
	}
}

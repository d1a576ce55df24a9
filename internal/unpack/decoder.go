package unpack

import (
	"bufio"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	// maxWindow is the most history that a decoder keeps: what "zstd --ultra
	// -22" needs, and twice what "xz -9" does.
	maxWindow = 128 << 20

	freeExpansion = 256 << 20
	maxRatio      = 4000

	bufferSize = 64 << 10
)

// ErrExpansion is the cause in an [Error] for data that expand beyond reason.
var ErrExpansion = fmt.Errorf("compressed data expand to more than %d MiB plus %d times their size", freeExpansion>>20, maxRatio)

// An Error is a fault of the compressed data, and never one of their source.
type Error struct {
	Offset  int64 // in the contents
	Drained bool  // the source had ended
	Err     error // matches io.ErrUnexpectedEOF if the data are cut
}

// Error returns the cause.
func (e *Error) Error() string { return e.Err.Error() }

// Unwrap returns e.Err.
func (e *Error) Unwrap() error { return e.Err }

// A Decoder reads the contents of compressed data. It starts no goroutine.
type Decoder struct {
	src      source
	contents io.ReadCloser
	out      int64
	err      error
}

// NewDecoder starts to undo the compression f of r. It fails as Read does.
// A decoder of Zstd reads r only when it has nothing left to give.
func NewDecoder(f Format, r io.Reader) (*Decoder, error) {
	d := &Decoder{src: source{r: r}}
	var err error
	switch f {
	case Gzip:
		d.contents, err = gzip.NewReader(bufio.NewReaderSize(&d.src, bufferSize))
	case XZ:
		d.contents, err = newXZ(&d.src)
	default:
		var z *zstd.Decoder
		z, err = zstd.NewReader(&d.src, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		d.contents = z.IOReadCloser()
	}
	if err != nil {
		return nil, d.blame(err)
	}
	return d, nil
}

// Read ends with [io.EOF], an [*Error], or the failure of the source as it is.
// Errors stick.
func (d *Decoder) Read(p []byte) (n int, err error) {
	if d.err != nil {
		return 0, d.err
	}
	// This may run in a goroutine where no caller could recover.
	defer func() {
		if v := recover(); v != nil {
			d.err = d.blame(fmt.Errorf("%v", v))
			n, err = 0, d.err
		}
	}()
	n, err = d.contents.Read(p)
	d.out += int64(n)
	if d.out > freeExpansion+maxRatio*d.src.in {
		n, d.err = 0, &Error{Offset: d.out, Err: ErrExpansion}
	} else if err != nil {
		d.err = d.blame(err)
	}
	return n, d.err
}

// blame tells the faults of the source from those of the data.
func (d *Decoder) blame(err error) error {
	switch {
	case d.src.err != nil && d.src.err != io.EOF:
		return d.src.err
	case err == io.EOF:
		return err
	}
	return &Error{d.out, d.src.err != nil, err}
}

// Close releases the decoder, but does not close its source.
func (d *Decoder) Close() error { return d.contents.Close() }

// A source counts the compressed bytes, and remembers what ended them.
type source struct {
	r   io.Reader
	in  int64
	err error
}

func (s *source) Read(p []byte) (n int, err error) {
	if s.err == nil {
		n, s.err = s.r.Read(p)
		s.in += int64(n)
	}
	return n, s.err
}

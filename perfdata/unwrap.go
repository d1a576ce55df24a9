package perfdata

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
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
	return readerFunc(func(p []byte) (n int, err error) {
		// This may run in the scanner's goroutine, where no caller could recover.
		defer func() {
			if v := recover(); v != nil {
				n, err = 0, explain(fmt.Errorf("%v", v))
			}
		}()
		n, err = dec.Read(p)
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
		return xz.NewReader(bufio.NewReader(&xzGuard{r: r}))
	}
	dec, err := newZstdReader(r)
	if err == nil {
		in.closers = append(in.closers, dec.Close)
	}
	return dec, err
}

func newZstdReader(r io.Reader) (*zstd.Decoder, error) {
	// With a concurrency of 1 the decoder starts no goroutine, and reads only
	// when it has nothing left to give.
	return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
}

// An xzGuard passes xz data on until it sees a block that needs too large a
// dictionary, which the decoder would allocate unasked.
type xzGuard struct {
	r   *bufio.Reader
	off int // modulo 4, the alignment of blocks
}

func (g *xzGuard) Read(p []byte) (int, error) {
	const maxBlockHeader = 1024
	b, _ := g.r.Peek(min(len(p)+maxBlockHeader, g.r.Size())) // Read reports any error again
	p = p[:min(len(p), g.r.Size()-maxBlockHeader)]
	for i := -g.off & 3; i < min(len(p), len(b)); i += 4 {
		if isGreedyXZBlock(b[i:]) {
			return 0, fmt.Errorf("the dictionary is larger than %d MiB", maxWindow>>20)
		}
	}
	n, err := g.r.Read(p)
	g.off = (g.off + n) & 3
	return n, err
}

// isGreedyXZBlock reports whether b starts with a block header whose dictionary
// is larger than maxWindow. A header is its size in words, flags, optional
// sizes, the filter 21 01 DICT, zeros, and a checksum.
func isGreedyXZBlock(b []byte) bool {
	const maxDictCode = 30 // maxWindow
	size := 4 * int(b[0])
	if size < 8 || size+4 > len(b) {
		return false
	}
	h := bytes.TrimRight(b[:size], "\x00")
	n := len(h)
	return n >= 5 && h[n-3] == 0x21 && h[n-2] == 1 && h[n-1] > maxDictCode &&
		crc32.ChecksumIEEE(b[:size]) == binary.LittleEndian.Uint32(b[size:])
}

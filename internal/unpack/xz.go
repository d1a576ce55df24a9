package unpack

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/ulikunitz/xz"
)

func newXZ(r io.Reader) (io.ReadCloser, error) {
	dec, err := xz.NewReader(bufio.NewReader(&xzGuard{r: bufio.NewReaderSize(r, bufferSize)}))
	return io.NopCloser(dec), err
}

// An xzGuard passes xz data on until it sees a block that needs too large a
// dictionary. The decoder would allocate that, up to 4 GiB, since its DictCap
// is only a lower bound.
type xzGuard struct {
	r     *bufio.Reader
	off   int // modulo 4, the alignment of blocks
	ended bool
}

func (g *xzGuard) Read(p []byte) (int, error) {
	if g.ended {
		// The decoder takes a cut block header for the end of a stream, and
		// gives that away by looking for another stream.
		return 0, io.ErrUnexpectedEOF
	}
	const maxBlockHeader = 1024
	b, _ := g.r.Peek(min(len(p)+maxBlockHeader, g.r.Size())) // Read reports any error again
	p = p[:min(len(p), g.r.Size()-maxBlockHeader)]
	for i := -g.off & 3; i < min(len(p), len(b)); i += 4 {
		if isGreedyXZBlock(b[i:]) {
			return 0, fmt.Errorf("the dictionary is larger than %d MiB", maxWindow>>20)
		}
	}
	n, err := g.r.Read(p)
	g.off, g.ended = (g.off+n)&3, n == 0 && err == io.EOF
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

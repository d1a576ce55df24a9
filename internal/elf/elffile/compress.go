package elffile

import (
	"bufio"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/perfsym/perfsym/internal/unpack"
)

const (
	// A section may grow to minExpanded bytes or to maxRatio times its size,
	// whichever is more.
	minExpanded = 16 << 20
	maxRatio    = 200

	// trustedRatio is the growth up to which the stated size is allocated at
	// once. Beyond it the buffer grows only as bytes arrive.
	trustedRatio = 16

	maxWindow = 128 << 20 // of a zstd frame
)

// Compressed reports whether s is compressed in the file.
func (s *Section) Compressed() bool { return s.zdebug || s.Flags&elf.SHF_COMPRESSED != 0 }

func (s *Section) maxExpanded() uint64 {
	return min(max(minExpanded, min(s.Size, maxBytes)*maxRatio), maxBytes, math.MaxInt)
}

// compression reads the header of a compressed section.
func (s *Section) compression() (typ elf.CompressionType, size, headerSize uint64, err error) {
	headerSize = uint64(3 * s.f.WordSize())
	if s.zdebug {
		headerSize = 12
	}
	b, err := s.ReadRange(0, headerSize)
	if err != nil {
		return 0, 0, 0, err
	}
	if uint64(len(b)) < headerSize {
		return 0, 0, 0, Errorf(s.Name, 0, "too short for a compression header")
	}
	if s.zdebug {
		return elf.COMPRESS_ZLIB, binary.BigEndian.Uint64(b[4:]), headerSize, nil
	}
	return elf.CompressionType(s.f.ByteOrder.Uint32(b)), s.f.Word(b[s.f.WordSize():]), headerSize, nil
}

// An inflater decompresses a stream as far as it is asked to.
type inflater struct {
	r     io.Reader // nil after the end or an error
	buf   []byte
	limit uint64
	err   error
}

// inflater returns an inflater for s, whose limit is the stated size.
func (s *Section) inflater() (*inflater, error) {
	typ, size, headerSize, err := s.compression()
	if err != nil {
		return nil, err
	}
	// The limits rest on s.Size, so check that the file is that long.
	if _, err := s.ReadRange(s.Size-1, 1); err != nil {
		return nil, err
	}
	if size > s.maxExpanded() {
		return nil, Errorf(s.Name, 0, "decompressed size %d is above the limit of %d", size, s.maxExpanded())
	}
	packed := io.NewSectionReader(s.f.r, int64(s.Offset+headerSize), int64(s.Size-headerSize))
	src := bufio.NewReaderSize(packed, int(min(s.Size, 64<<10)))
	z := &inflater{buf: make([]byte, 0, min(s.Size*trustedRatio, size)), limit: size}
	switch typ {
	case elf.COMPRESS_ZLIB:
		z.r, err = zlib.NewReader(src)
	case elf.COMPRESS_ZSTD:
		err = z.startZstd(src)
	default:
		err = fmt.Errorf("unknown compression type %d", typ)
	}
	if err != nil {
		return nil, Errorf(s.Name, 0, "decompressing: %w", err)
	}
	return z, nil
}

func (z *inflater) startZstd(src io.Reader) error {
	// With a concurrency of 1 the decoder has no goroutine and needs no Close.
	d, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecodeAllCapLimit(true))
	if err != nil {
		return err
	}
	if z.limit > minExpanded {
		z.r = d
		return d.Reset(src)
	}
	// Streaming allocates the window that a frame asks for, which can be far
	// larger than a small section. Decoding it at once needs no window.
	packed, err := io.ReadAll(src)
	if err == nil {
		z.buf, z.err = d.DecodeAll(packed, make([]byte, 0, z.limit))
	}
	return err
}

// fill extends z.buf to at least n bytes, unless the stream or the limit ends
// first. Earlier slices of z.buf stay valid.
func (z *inflater) fill(n uint64) {
	for z.r != nil && uint64(len(z.buf)) < min(n, z.limit) {
		b := z.buf
		if len(b) == cap(b) {
			b = append(make([]byte, 0, min(4*uint64(len(b))+4096, z.limit)), b...)
		}
		got, err := z.r.Read(b[len(b):cap(b)])
		z.buf = b[:len(b)+got]
		if err != nil || uint64(len(z.buf)) == z.limit {
			z.r = nil
		}
		if !errors.Is(err, io.EOF) {
			z.err = err
		}
	}
}

// MiniDebugInfo returns the ELF file that is packed in the .gnu_debugdata
// section, or nil if there is no such section.
func (f *File) MiniDebugInfo() (*File, error) {
	s := f.Filled(".gnu_debugdata")
	if s == nil {
		return nil, nil
	}
	b, err := s.ReadRange(0, s.Size)
	if err != nil {
		return nil, err
	}
	var mini *File
	b, packed, err := unpack.All(bytes.NewReader(b), int64(s.maxExpanded()))
	if err == nil && !packed {
		err = errors.New("the data are not compressed")
	}
	if err == nil {
		mini, err = New(bytes.NewReader(b))
	}
	if err != nil {
		return nil, Errorf(s.Name, 0, "unpacking: %w", err)
	}
	return mini, nil
}

package elffile

import (
	"bufio"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

const (
	// A section may grow to minExpanded bytes or to maxRatio times its size,
	// whichever is more. Deflate cannot exceed that ratio; zstd and xz can.
	minExpanded = 16 << 20
	maxRatio    = 1100

	// trustedRatio is the growth up to which the stated size is allocated at
	// once. Beyond it the buffer grows only as bytes arrive.
	trustedRatio = 16

	maxWindow = 128 << 20 // of a zstd frame
)

func (s *Section) compressed() bool { return s.zdebug || s.Flags&elf.SHF_COMPRESSED != 0 }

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

// stream returns the bytes of s from off on, after checking that the file
// holds all of them.
func (s *Section) stream(off uint64) (*bufio.Reader, error) {
	if _, err := s.ReadRange(s.Size-1, 1); err != nil {
		return nil, err
	}
	r := io.NewSectionReader(s.f.r, int64(s.Offset+off), int64(s.Size-off))
	return bufio.NewReaderSize(r, int(min(s.Size, 64<<10))), nil
}

func (s *Section) decompress() ([]byte, error) {
	typ, size, headerSize, err := s.compression()
	if err != nil {
		return nil, err
	}
	if size > s.maxExpanded() {
		return nil, Errorf(s.Name, 0, "decompressed size %d is above the limit of %d", size, s.maxExpanded())
	}
	src, err := s.stream(headerSize)
	if err != nil {
		return nil, err
	}
	var r io.Reader
	switch typ {
	case elf.COMPRESS_ZLIB:
		r, err = zlib.NewReader(src)
	case elf.COMPRESS_ZSTD:
		var d *zstd.Decoder
		if d, err = zstd.NewReader(src, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow)); err == nil {
			defer d.Close()
		}
		r = d
	default:
		return nil, Errorf(s.Name, 0, "unknown compression type %d", typ)
	}
	var b []byte
	if err == nil {
		b, err = readUpTo(r, min(s.Size*trustedRatio, size), size)
	}
	if err == nil && uint64(len(b)) < size {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return b, Errorf(s.Name, uint64(len(b)), "decompressing: %w", err)
	}
	return b, nil
}

// readUpTo reads r to its end or to limit bytes, expecting guess bytes.
func readUpTo(r io.Reader, guess, limit uint64) ([]byte, error) {
	b := make([]byte, 0, guess)
	for uint64(len(b)) < limit {
		if len(b) == cap(b) {
			b = append(make([]byte, 0, min(4*uint64(len(b))+1, limit)), b...)
		}
		n, err := r.Read(b[len(b):cap(b)])
		b = b[:len(b)+n]
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return b, err
		}
	}
	return b, nil
}

// MiniDebugInfo returns the ELF file that is packed in the .gnu_debugdata
// section, or nil if there is no such section.
func (f *File) MiniDebugInfo() (*File, error) {
	s := f.Filled(".gnu_debugdata")
	if s == nil {
		return nil, nil
	}
	packed, err := s.ReadRange(0, s.Size)
	if err != nil {
		return nil, err
	}
	var b []byte
	r, err := xz.NewReader(bytes.NewReader(packed))
	if err == nil {
		b, err = readUpTo(r, s.Size, s.maxExpanded())
	}
	var mini *File
	if err == nil {
		mini, err = New(bytes.NewReader(b))
	}
	if err != nil {
		return nil, Errorf(s.Name, 0, "unpacking: %w", err)
	}
	return mini, nil
}

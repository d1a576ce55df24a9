// Package unpack undoes the gzip, xz or zstd compression of a whole file, as
// distributions apply it to kernel modules.
package unpack

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// maxWindow is the most history that a decoder keeps: what "zstd --ultra -22"
// needs, and twice what "xz -9" does.
const maxWindow = 128 << 20

// TrimExt returns name without a suffix that stands for compression.
func TrimExt(name string) string {
	switch ext := path.Ext(name); ext {
	case ".gz", ".xz", ".zst":
		return strings.TrimSuffix(name, ext)
	}
	return name
}

// Reader returns the contents of r, and whether they are compressed there.
// Closing the result does not close r.
func Reader(r io.Reader) (contents io.ReadCloser, packed bool, err error) {
	br := bufio.NewReader(r)
	head, _ := br.Peek(6) // a later read gives any error again
	switch {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		contents, err = gzip.NewReader(br)
	case bytes.HasPrefix(head, []byte("\xfd7zXZ\x00")):
		contents, err = newXZ(br)
	case bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")):
		var d *zstd.Decoder
		if d, err = zstd.NewReader(br, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow)); err == nil {
			contents = d.IOReadCloser()
		}
	default:
		return io.NopCloser(br), false, nil
	}
	if err != nil {
		return nil, true, fmt.Errorf("decompressing: %w", err)
	}
	return contents, true, nil
}

func newXZ(br *bufio.Reader) (io.ReadCloser, error) {
	// The decoder allocates the dictionary that a block asks for, unchecked.
	// The first block's header names its filter: 0x21, 1, then that size.
	const streamHeader, maxSizeCode = 12, 30
	if head, _ := br.Peek(streamHeader + 1); len(head) > streamHeader {
		head, _ = br.Peek(streamHeader + 4*int(head[streamHeader]))
		head = bytes.TrimRight(head, "\x00")
		if code := head[len(head)-1]; code > maxSizeCode && bytes.HasSuffix(head, []byte{0x21, 1, code}) {
			return nil, fmt.Errorf("the xz dictionary is larger than %d MiB", maxWindow>>20)
		}
	}
	r, err := xz.NewReader(br)
	return io.NopCloser(r), err
}

// All returns the contents of r if they are compressed there, and fails if they
// have more than limit bytes.
func All(r io.Reader, limit int64) (data []byte, packed bool, err error) {
	contents, packed, err := Reader(r)
	if err != nil || !packed {
		return nil, packed, err
	}
	defer contents.Close()
	data, err = io.ReadAll(io.LimitReader(contents, limit+1))
	if err == nil && len(data) == 0 {
		err = io.ErrUnexpectedEOF // the xz decoder takes a cut block header for the end
	}
	if err != nil {
		return nil, true, fmt.Errorf("decompressing, after %d bytes: %w", len(data), err)
	}
	if int64(len(data)) > limit {
		return nil, true, fmt.Errorf("the file decompresses to more than %d bytes", limit)
	}
	return data, true, nil
}

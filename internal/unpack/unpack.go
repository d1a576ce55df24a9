// Package unpack undoes gzip, xz and zstd compression, around a recording, a
// kernel module or any other input. It limits the memory that the data may ask
// for, and how far they may expand.
package unpack

import (
	"bufio"
	"fmt"
	"io"
	"path"
	"strings"
)

// A Format is a kind of compression, by its usual name.
type Format string

// The formats that can be undone.
const (
	Gzip Format = "gzip"
	XZ   Format = "xz"
	Zstd Format = "zstd"
)

// FormatOf returns the compression of data that start with head, or "". It
// needs six bytes.
func FormatOf(head []byte) Format {
	switch s := string(head); {
	case strings.HasPrefix(s, "\x1f\x8b"):
		return Gzip
	case strings.HasPrefix(s, "\xfd7zXZ\x00"):
		return XZ
	case strings.HasPrefix(s, "\x28\xb5\x2f\xfd"),
		len(s) >= 4 && s[0]&0xf0 == 0x50 && s[1:4] == "\x2a\x4d\x18": // a skippable frame, as from pzstd
		return Zstd
	}
	return ""
}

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
	br := bufio.NewReader(&source{r: r})
	head, _ := br.Peek(6) // a later read gives any error again
	format := FormatOf(head)
	if format == "" {
		return io.NopCloser(br), false, nil
	}
	d, err := NewDecoder(format, br)
	if err != nil {
		return nil, true, fmt.Errorf("decompressing: %w", err)
	}
	return d, true, nil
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
	if err != nil {
		return nil, true, fmt.Errorf("decompressing, after %d bytes: %w", len(data), err)
	}
	if int64(len(data)) > limit {
		return nil, true, fmt.Errorf("the file decompresses to more than %d bytes", limit)
	}
	return data, true, nil
}

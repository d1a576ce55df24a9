package perfdata

import (
	"bytes"
	"errors"
	"io"

	"github.com/perfsym/perfsym/internal/unpack"
)

// compressedData joins the data of all compressed records, which are slices of
// one zstd stream. The plain records between them are emitted on the way.
type compressedData struct {
	outer *framer
	data  []byte // the unread rest of the latest record
	size  int    // of all its data
	err   error

	// The records before it whose data have given nothing yet.
	unused   int
	unusedAt int64
	silent   bool // the latest frame has given nothing yet
}

// frameMagic starts a zstd frame.
const frameMagic = "\x28\xb5\x2f\xfd"

func startsFrame(b []byte) bool { return bytes.HasPrefix(b, []byte(frameMagic)) }

// fetch moves on to the next compressed record.
func (c *compressedData) fetch() {
	c.unused += c.size
	c.data, c.err = c.outer.next()
	c.size = len(c.data)
	if c.unused == 0 {
		c.unusedAt = c.outer.s.compressedAt
	}
}

func (c *compressedData) Read(p []byte) (n int, err error) {
	for len(c.data) == 0 && c.err == nil {
		c.fetch()
		if c.outer.judge != nil && startsFrame(c.data) {
			// A frame with a wrong length must not swallow the next ones.
			c.outer.broken, c.silent = c.outer.broken || c.silent, true
		}
	}
	switch {
	case c.err != nil:
		return 0, c.err
	case c.outer.broken:
		return 0, corruptf(c.unusedAt, "a part of the compressed data is missing")
	}
	n = copy(p, c.data)
	c.data = c.data[n:]
	return n, nil
}

// scan emits the rest of the file. The latest record must start a zstd frame.
func (c *compressedData) scan() error {
	s := c.outer.s
	c.outer.broken, c.silent, c.unused, c.unusedAt = false, true, 0, s.compressedAt
	dec, err := unpack.NewDecoder(unpack.Zstd, c)
	if err != nil {
		return err
	}
	defer dec.Close()
	_, err = s.newFramer(readerFunc(func(p []byte) (int, error) {
		n, err := dec.Read(p)
		if n > 0 {
			c.silent, c.unused, c.unusedAt = false, 0, s.compressedAt
			if len(c.data) == 0 {
				c.size = 0
			}
		}
		switch bad, ok := errors.AsType[*unpack.Error](err); {
		case !ok:
			return n, err
		case errors.Is(bad, unpack.ErrExpansion):
			return 0, &FormatError{s.compressedAt, unpack.ErrExpansion}
		case bad.Drained:
			return n, io.EOF // perf never ends the frame
		}
		return n, corruptf(s.compressedAt, "cannot decompress: %v", err)
	}), 0, true).next()
	return err
}

// skipFrame passes over compressed records up to one that starts a zstd frame,
// and reports them as a gap. What follows damage within a frame cannot be
// decoded, since it consists of copies of what came before.
func (c *compressedData) skipFrame(cause error) error {
	for c.err == nil && (len(c.data) < c.size || !startsFrame(c.data)) {
		c.fetch()
	}
	if c.unused == 0 && c.outer.broken {
		return nil // only whole frames were lost, in a gap that is known
	}
	cause = corruptf(c.unusedAt, "%w, which costs the rest of the zstd frame", cause)
	return c.outer.skipped(cause, c.unusedAt, int64(max(c.unused, 1)), false)
}

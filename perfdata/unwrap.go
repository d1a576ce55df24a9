package perfdata

import (
	"errors"
	"io"

	"github.com/perfsym/perfsym/internal/unpack"
)

// maxWrappers is how many times over a recording may be compressed.
const maxWrappers = 2

// unwrap returns the content of r, which has the given compression.
func (in *input) unwrap(format unpack.Format, r io.Reader) (io.Reader, error) {
	explain := func(err error) error {
		switch bad, ok := errors.AsType[*unpack.Error](err); {
		case !ok:
			return err
		case errors.Is(bad, unpack.ErrExpansion):
			return &FormatError{bad.Offset, unpack.ErrExpansion}
		case errors.Is(bad, io.ErrUnexpectedEOF):
			return cutf(bad.Offset, "the %s data around the recording are cut", format)
		default:
			return corruptf(bad.Offset, "cannot undo %s compression: %v", format, bad)
		}
	}
	dec, err := unpack.NewDecoder(format, r)
	if err != nil {
		return nil, explain(err)
	}
	in.closers = append(in.closers, func() { dec.Close() })
	return readerFunc(func(p []byte) (int, error) {
		n, err := dec.Read(p)
		return n, explain(err)
	}), nil
}

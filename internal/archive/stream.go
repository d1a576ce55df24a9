package archive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/perfsym/perfsym/internal/tempfile"
)

// FromStream opens the archive that r holds, through a temporary copy, since a
// zip file's table of contents comes last. If r holds anything else, FromStream
// returns a reader of all of r instead.
func FromStream(ctx context.Context, r io.Reader) (a *Reader, other io.Reader, err error) {
	head, err := io.ReadAll(io.LimitReader(r, int64(len(magic))))
	if err != nil {
		return nil, nil, err
	}
	if r = io.MultiReader(bytes.NewReader(head), r); string(head) != magic {
		return nil, r, nil
	}
	f, err := tempfile.New()
	if err != nil {
		return nil, nil, fmt.Errorf("archive: copying it to a temporary file: %w", err)
	}
	size, err := io.Copy(f, r)
	if err != nil {
		err = fmt.Errorf("archive: copying it to a temporary file: %w", err)
	} else {
		a, err = NewReader(ctx, f, size)
	}
	if err != nil {
		return nil, nil, errors.Join(err, f.Close())
	}
	a.file = f
	return a, nil, nil
}

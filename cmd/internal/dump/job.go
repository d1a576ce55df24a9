package dump

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/cmd/internal/job"
	"github.com/perfsym/perfsym/internal/archive"
	"github.com/perfsym/perfsym/perfdata"
)

// A Job is one run of "perfsym dump".
type Job struct {
	Stdin      io.Reader
	Console    *console.Console
	HeaderOnly bool
	TimeOrder  bool
	Strict     bool // a recording that ends badly is an error
}

// Run prints the named recording, or for "-" the one on Stdin, to w.
func (j *Job) Run(ctx context.Context, w io.Writer, input string) error {
	o := &perfdata.Options{FileOrder: !j.TimeOrder}
	var (
		a      *archive.Reader
		stream io.Reader
		r      *perfdata.Reader
		err    error
	)
	if s := job.OpenStream(ctx, input, j.Stdin); s != nil {
		defer s.Close()
		ctx = s.Context()
		if a, stream, err = archive.FromStream(ctx, s); err != nil {
			err = fmt.Errorf("%s: %w", job.Name(input), err)
		}
	} else {
		a, err = job.OpenArchive(ctx, input, j.Stdin)
	}
	switch {
	case err != nil:
		return err
	case a != nil:
		defer a.Close()
		r, err = a.Recording(o)
	case stream != nil:
		r, err = perfdata.NewReader(stream, o)
	case input == "-":
		r, err = perfdata.NewReader(j.Stdin, o)
	default:
		r, err = perfdata.Open(input, o)
	}
	if err == nil {
		defer r.Close()
		err = Write(ctx, w, r, j.HeaderOnly)
		if errors.Is(err, io.ErrUnexpectedEOF) && !j.Strict {
			j.Console.Warnf("%s: %v", job.Name(input), err)
			return nil
		}
	}
	if _, ok := errors.AsType[*perfdata.FormatError](err); ok {
		return fmt.Errorf("%s: %w", job.Name(input), err)
	}
	return err
}

package dump

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/perfsym/perfsym/internal/console"
	"github.com/perfsym/perfsym/internal/job"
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
	var r *perfdata.Reader
	a, err := job.OpenArchive(ctx, input, j.Stdin)
	if err != nil {
		return err
	} else if a != nil {
		defer a.Close()
		r, err = a.Recording(o)
	} else if s := job.OpenStream(ctx, input, j.Stdin); s != nil {
		defer s.Close()
		ctx = s.Context()
		r, err = perfdata.NewReader(s, o)
	} else if input == "-" {
		r, err = perfdata.NewReader(j.Stdin, o)
	} else {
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

package dump

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/cmd/internal/job"
	"github.com/perfsym/perfsym/internal/recording"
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
	var in *recording.Input
	var err error
	stream := job.AwaitStream(ctx, input, j.Stdin, j.Console)
	switch {
	case stream != nil:
		defer stream.Close()
		ctx = stream.Context()
		in, err = recording.FromReader(ctx, stream)
	case input == "-":
		in, err = recording.FromReader(ctx, j.Stdin)
	default:
		in, err = recording.Open(ctx, input)
		if pe, ok := errors.AsType[*fs.PathError](err); ok && pe.Op == "open" {
			return err
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", job.Name(input), err)
	}
	defer in.Close()

	in.SkipDamage = !j.Strict
	r, err := in.Records(&perfdata.Options{FileOrder: !j.TimeOrder})
	if err == nil {
		defer r.Close()
		err = Write(ctx, w, r, j.HeaderOnly)
		if !j.Strict && job.Skipped(err) {
			return job.Incomplete(job.Name(input), err)
		}
		if !j.Strict && errors.Is(err, io.ErrUnexpectedEOF) {
			j.Console.Warnf("%s: %v", job.Name(input), err)
			err = nil
		}
		err = cmp.Or(err, stream.Err())
	}
	if _, ok := errors.AsType[*perfdata.FormatError](err); ok {
		return fmt.Errorf("%s: %w", job.Name(input), err)
	}
	return err
}

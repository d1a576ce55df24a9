package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/perfsym/perfsym/internal/tempfile"
	"github.com/perfsym/perfsym/symbolize/inject"
)

// Inject copies the job's one input to w with its JIT code made visible to
// perf. It fills in the fields of o that say where files are.
func (j *Job) Inject(ctx context.Context, w io.Writer, o inject.Options) error {
	so, err := j.options()
	if err != nil {
		return err
	}
	input := j.Inputs[0]
	trouble := j.newTrouble(input)
	o.Root, o.JITDirs, o.Warn = so.Root, so.JITDirs, trouble.warn
	o.TrustFiles = so.TrustFiles
	o.SkipDamage = so.SkipDamage
	in, err := j.rereadable(ctx, input)
	if err != nil {
		return err
	}
	defer in.close()

	res, err := inject.JIT(in.ctx, w, in.name, &o)
	err = cmp.Or(err, trouble.refusal())
	if _, named := errors.AsType[*fs.PathError](err); named {
		return err
	} else if err != nil {
		return fmt.Errorf("%s: %w", Name(input), err)
	}
	j.Console.Notef("wrote %d functions to %d files; added %d maps and dropped %d", res.Functions, res.Files, res.Added, res.Dropped)
	return cmp.Or(in.stream.Err(), trouble.skipped)
}

// A savedInput is an input in a file.
type savedInput struct {
	ctx       context.Context // for the work on it
	name      string
	stream    *Stream // nil unless it came through a pipe
	temporary bool
}

// rereadable returns a file with the contents of an input, which is a temporary
// copy if the input can be read only once.
func (j *Job) rereadable(ctx context.Context, input string) (*savedInput, error) {
	in, src := &savedInput{ctx: ctx, name: input, stream: AwaitStream(ctx, input, j.Stdin, j.Console)}, j.Stdin
	if in.stream != nil {
		in.ctx, src = in.stream.Context(), in.stream
	} else if input != "-" {
		return in, nil
	}
	f, err := os.CreateTemp("", "perfsym-*.data")
	if err != nil {
		in.close()
		return nil, tempfile.Blame(err)
	}
	in.name, in.temporary = f.Name(), true
	_, err = io.Copy(tempfile.Writer(f), src)
	if err = errors.Join(err, f.Close()); err != nil {
		in.close()
		return nil, err
	}
	return in, nil
}

func (in *savedInput) close() {
	if in.stream != nil {
		in.stream.Close()
	}
	if in.temporary {
		os.Remove(in.name)
	}
}

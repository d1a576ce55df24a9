package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/inject"
)

// Inject copies the job's one input to w with its JIT code made visible to
// perf. It fills in the fields of o that say where files are.
func (j *Job) Inject(ctx context.Context, w io.Writer, o inject.Options) error {
	so, err := j.options()
	if err != nil {
		return err
	}
	var damaged bool
	o.Root, o.JITDirs = so.Root, so.JITDirs
	o.Warn = func(w symbolize.Warning) {
		damaged = damaged || w.Kind == symbolize.WarnDamage
		j.Console.Warnf("%s", w)
	}
	input := j.Inputs[0]
	name, remove, err := j.rereadable(ctx, input)
	if err != nil {
		return err
	}
	defer remove()

	res, err := inject.JIT(ctx, w, name, &o)
	if err == nil && damaged && j.Strict {
		err = errDamaged
	}
	if _, named := errors.AsType[*fs.PathError](err); named {
		return err
	} else if err != nil {
		return fmt.Errorf("%s: %w", Name(input), err)
	}
	j.Console.Notef("wrote %d functions to %d files; added %d maps and dropped %d", res.Functions, res.Files, res.Added, res.Dropped)
	return nil
}

// rereadable returns the name of a file with the contents of an input, which
// is a temporary copy if the input can be read only once.
func (j *Job) rereadable(ctx context.Context, input string) (name string, remove func(), err error) {
	src := j.Stdin
	if stream := OpenStream(ctx, input, j.Stdin); stream != nil {
		defer stream.Close()
		src = stream
	} else if input != "-" {
		return input, func() {}, nil
	}
	f, err := os.CreateTemp("", "perfsym-*.data")
	if err != nil {
		return "", nil, err
	}
	remove = func() { os.Remove(f.Name()) }
	_, err = io.Copy(f, src)
	if err = errors.Join(err, f.Close()); err != nil {
		remove()
		return "", nil, err
	}
	return f.Name(), remove, nil
}

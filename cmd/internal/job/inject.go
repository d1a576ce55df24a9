package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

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
	return trouble.flaw(in.stream)
}

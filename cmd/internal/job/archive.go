package job

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/perfsym/perfsym/internal/atomicfile"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

// Archive bundles the job's one input into the named file, or into stdout if
// the name is "-". Without a name, the archive goes beside the input.
func (j *Job) Archive(ctx context.Context, output string, stdout io.Writer) error {
	j.NoWaits = true
	o, err := j.options()
	if err != nil {
		return err
	}
	o.Progress = func(p symbolize.Progress) { j.report(0, p) }
	input := j.Inputs[0]
	trouble := j.newTrouble(input)
	o.Warn = trouble.warn
	in, err := j.rereadable(ctx, input)
	if err != nil {
		return err
	}
	defer in.close()
	switch {
	case output != "":
	case in.temporary:
		output = "perf.data.zip"
	default:
		output = filepath.Clean(input) + ".zip"
	}

	var summary symbolize.Summary
	err = Output(output, stdout, j.Files(), func(w io.Writer) (err error) {
		_, open := atomicfile.Descriptor(output)
		if f, ok := w.(*os.File); ok && output != "-" && !open {
			if fi, err := f.Stat(); err == nil && fi.Mode().IsRegular() {
				_ = f.Chmod(0o600) // as private as perf.data, where the file system allows
			}
		}
		summary, err = symbolize.WriteArchive(in.ctx, w, in.name, o)
		if err = cmp.Or(err, trouble.refusal()); err != nil {
			return blame(Name(input), err)
		}
		return nil
	})
	j.Console.EndProgress()
	if err != nil {
		return err
	}
	j.summarize([]result{{info: new(perfdata.Info), summary: summary, events: []*perfdata.Event{{}}, counts: []int64{summary.Samples}}})
	if output != "-" {
		j.Console.Notef("wrote %s", output)
	}
	return trouble.flaw(in.stream)
}

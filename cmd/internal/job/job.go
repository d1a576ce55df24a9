// Package job does what the commands have in common: it opens recordings with
// the user's options, filters and merges their samples, reports trouble and
// progress, and writes the result safely.
package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/cmd/internal/filter"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/symbolize"
)

// A Job is one reading of one or more recordings.
type Job struct {
	Inputs  []string // names of files or directories; "-" is Stdin
	Stdin   io.Reader
	Console *console.Console
	Symbols Symbols
	Filter  filter.Filter
	Strict  bool // a damaged recording is an error

	// OneEvent says that the result shows only the default event, so that the
	// user is told of the others.
	OneEvent bool
	// NoWaits says that the result has no use for waits, or shows switch records
	// as they are, so that the user is not told how to see them.
	NoWaits bool
	// NoProgress is for a result that may reach the terminal during the work.
	NoProgress bool

	pipes map[string]*Stream // by input; see Await

	mu       sync.Mutex
	progress []symbolize.Progress // by input
}

// Files returns all the files that the user named for the job to read. Its
// output must be none of them.
func (j *Job) Files() []string {
	return append(slices.Clip(j.Inputs), j.Symbols.Kallsyms, j.Symbols.Vmlinux)
}

// Run calls use with the filtered samples of all inputs, then writes a summary.
//
// Of several inputs, one that fails is reported by name and keeps the samples
// it gave. Run then returns an error after use has had all the others. So it does
// if damaged records were skipped, or if a pipe was given up on.
func (j *Job) Run(ctx context.Context, use func(symbolize.Source) error) error {
	if len(j.Inputs) == 1 {
		return j.RunOne(ctx, func(r *Recording) error { return use(r.samples) })
	}
	o, err := j.options()
	if err != nil {
		return err
	}
	o.Symbolizer = symbolize.NewSymbolizer(o)
	defer o.Symbolizer.Close()

	ctx, done := j.Await(ctx)
	defer done()
	m := j.merge(ctx, o)
	err = use(relay.Samples(m))
	m.close()
	j.Console.EndProgress()
	if err != nil {
		return err
	}
	j.summarize(m.results)
	if m.failed > 0 {
		return fmt.Errorf("%d of %d recordings failed; the result holds all that could be read", m.failed, len(j.Inputs))
	}
	return m.cut
}

// RunOne is like Run for a job with one input, whose Reader use needs.
func (j *Job) RunOne(ctx context.Context, use func(*Recording) error) error {
	if len(j.Inputs) != 1 {
		return errors.New("this command reads one recording")
	}
	o, err := j.options()
	if err != nil {
		return err
	}
	ctx, done := j.Await(ctx)
	defer done()
	r, err := j.open(ctx, 0, *o)
	if err != nil {
		return err
	}
	defer r.close()
	err = use(r)
	j.Console.EndProgress()
	if err == nil {
		j.summarize([]result{r.result()})
		err = r.flaw()
	}
	return err
}

func (j *Job) options() (*symbolize.Options, error) {
	j.progress = make([]symbolize.Progress, len(j.Inputs))
	o, err := j.Symbols.Options(j.Console)
	if err == nil {
		o.SkipDamage = !j.Strict
	}
	return o, err
}

// report shows how far all inputs have come, given news of one.
func (j *Job) report(input int, p symbolize.Progress) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.progress[input] = p
	var samples int64
	var done float64
	for _, p := range j.progress {
		samples += p.Samples
		if p.TotalBytes > 0 {
			done += min(1, float64(p.Bytes)/float64(p.TotalBytes)) / float64(len(j.progress))
		}
	}
	if done > 0 {
		j.Console.Progressf("%.0f%% read, %d samples", 100*done, samples)
	} else {
		j.Console.Progressf("%d samples", samples)
	}
}

package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/perfsym/perfsym/internal/events"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

// A Recording is the source of one input's filtered samples. Its errors name
// the input.
type Recording struct {
	// Reader is for all but reading samples.
	Reader *symbolize.Reader

	name     string
	filtered symbolize.Source
	stream   *Stream // nil unless the input is a pipe
	strict   bool
	damaged  bool
	events   events.Table
	counts   []int64 // of samples, by event
}

var errDamaged = errors.New("the recording or a file that goes with it is damaged, and --strict is set")

// A result is what remains of a closed Recording.
type result struct {
	info    *perfdata.Info
	summary symbolize.Summary
	events  []*perfdata.Event
	counts  []int64
}

// Name returns what to call an input in a message.
func Name(input string) string {
	if input == "-" {
		return "standard input"
	}
	return input
}

func (j *Job) open(ctx context.Context, index int, o symbolize.Options) (*Recording, error) {
	input := j.Inputs[index]
	r := &Recording{name: Name(input), strict: j.Strict}
	o.Warn = func(w symbolize.Warning) {
		r.damaged = r.damaged || w.Kind == symbolize.WarnDamage
		if w.Path == "" && len(j.Inputs) > 1 {
			w.Path = r.name
		}
		j.Console.Warnf("%s", w)
	}
	if !j.NoProgress {
		o.Progress = func(p symbolize.Progress) { j.report(index, p) }
	}

	var err error
	switch r.stream = OpenStream(ctx, input, j.Stdin); {
	case r.stream != nil:
		r.Reader, err = symbolize.NewReader(r.stream.Context(), r.stream, &o)
	case input == "-":
		r.Reader, err = symbolize.NewReader(ctx, j.Stdin, &o)
	default:
		r.Reader, err = symbolize.Open(ctx, input, &o)
	}
	if err != nil {
		r.close()
		return nil, r.blame(err)
	}
	r.filtered = j.Filter.Apply(r.Reader)
	return r, nil
}

// Info describes the recording, less the events that the filter drops.
func (r *Recording) Info() *perfdata.Info { return r.filtered.Info() }

// Summary describes all samples read so far, filtered out or not.
func (r *Recording) Summary() symbolize.Summary { return r.Reader.Summary() }

// Next returns the next sample that passes the filter.
func (r *Recording) Next() (*symbolize.Sample, error) {
	s, err := r.filtered.Next()
	switch {
	case errors.Is(err, io.EOF) && r.strict && r.damaged:
		return nil, r.blame(errDamaged)
	case errors.Is(err, io.EOF):
		return nil, err
	case err != nil:
		return nil, r.blame(err)
	}
	n := r.events.Number(s.Event)
	if n == len(r.counts) {
		r.counts = append(r.counts, 0)
	}
	r.counts[n]++
	return s, nil
}

// blame makes err name the input, once.
func (r *Recording) blame(err error) error {
	if pe, ok := errors.AsType[*fs.PathError](err); ok && pe.Path == r.name {
		return err
	}
	return fmt.Errorf("%s: %w", r.name, err)
}

func (r *Recording) result() result {
	return result{r.Info(), r.Summary(), r.events.First, r.counts}
}

func (r *Recording) close() {
	if r.stream != nil {
		r.stream.Close()
	}
	if r.Reader != nil {
		r.Reader.Close()
	}
}

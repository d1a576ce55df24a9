package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/events"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

// A Recording is the [batch.Source] of one input's filtered samples. Its
// errors name the input.
type Recording struct {
	// Reader is for all but reading samples.
	Reader *symbolize.Reader

	name     string
	filtered batch.Source
	samples  symbolize.Source // the rows of Read, one by one
	stream   *Stream          // nil unless the input is a pipe
	trouble  *trouble
	events   events.Table
	counts   []int64 // of samples, by event
}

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

// open opens an input. The context is the one from [Job.Await].
func (j *Job) open(ctx context.Context, index int, o symbolize.Options) (*Recording, error) {
	input := j.Inputs[index]
	r := &Recording{name: Name(input), trouble: j.newTrouble(input)}
	o.Warn = r.trouble.warn
	if !j.NoProgress {
		o.Progress = func(p symbolize.Progress) { j.report(index, p) }
	}

	var err error
	r.stream = j.pipes[input]
	switch {
	case r.stream != nil:
		r.Reader, err = symbolize.NewReader(ctx, r.stream, &o)
	case input == "-":
		r.Reader, err = symbolize.NewReader(ctx, j.Stdin, &o)
	default:
		r.Reader, err = symbolize.Open(ctx, input, &o)
	}
	if err != nil {
		r.close()
		return nil, blame(r.name, err)
	}
	r.filtered = j.Filter.Apply(relay.Batches(r.Reader))
	r.samples = relay.Samples(r)
	return r, nil
}

// Info describes the recording, less the events that the filter drops.
func (r *Recording) Info() *perfdata.Info { return r.filtered.Info() }

// Lost returns how many samples the kernel is known to have dropped so far.
func (r *Recording) Lost() int64 { return r.filtered.Lost() }

// Next returns the next sample that passes the filter. It does not read ahead.
func (r *Recording) Next() (*symbolize.Sample, error) { return r.samples.Next() }

// Read gives the next samples that pass the filter, and counts them.
func (r *Recording) Read(b *batch.Batch, n int) error {
	err := r.filtered.Read(b, n)
	for i := range b.Rows {
		if b.Rows[i].Side() {
			continue
		}
		event := r.events.Number(b.Events[b.Rows[i].Event])
		if event == len(r.counts) {
			r.counts = append(r.counts, 0)
		}
		r.counts[event]++
	}
	if err == io.EOF {
		err = cmp.Or(r.trouble.refusal(), err)
	}
	if err == nil || err == io.EOF {
		return err
	}
	return blame(r.name, err)
}

// blame makes err name an input, once.
func blame(name string, err error) error {
	if pe, ok := errors.AsType[*fs.PathError](err); ok && pe.Path == name {
		return err
	}
	return fmt.Errorf("%s: %w", name, err)
}

// flaw returns what is lacking from a result that has all the samples of r.
func (r *Recording) flaw() error { return r.trouble.flaw(r.stream) }

func (r *Recording) result() result {
	return result{r.Info(), r.Reader.Summary(), r.events.First, r.counts}
}

func (r *Recording) close() {
	if r.stream != nil {
		r.stream.Close()
	}
	if r.Reader != nil {
		r.Reader.Close()
	}
}

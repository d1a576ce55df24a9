// Package upload sends a recording to an OpenTelemetry receiver, and tells the
// user how that goes.
package upload

import (
	"cmp"
	"context"
	"io"
	"os"
	"time"

	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/cmd/internal/job"
	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/records"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/otlp"
)

// An Upload is the sending of one recording.
type Upload struct {
	Client  *otlp.Client
	Options *otlp.Options
	Console *console.Console
	Every   time.Duration // the length of a window; 0 for none
	Written time.Time     // of the input; zero if it is a stream

	told otlp.Stats // what the user last heard of
}

// Written returns when an input, a file name or "-" for stdin, was last
// written, or zero if it is a stream.
func Written(input string, stdin io.Reader) time.Time {
	fi, err := os.Stat(input)
	if input == "-" {
		f, _ := stdin.(*os.File)
		fi, err = f.Stat()
	}
	if err != nil || !fi.Mode().IsRegular() && !fi.IsDir() {
		return time.Time{}
	}
	return fi.ModTime()
}

// Samples returns the samples of r. A file that does not tie its clock to the
// time of day is taken to end when it was written.
func (u *Upload) Samples(r *job.Recording) symbolize.Source {
	return relay.Samples(dated{r, u.Written})
}

type dated struct {
	batch.Source
	written time.Time
}

func (d dated) Info() *perfdata.Info {
	info := d.Source.Info()
	if info.Clock.Wall == 0 && records.LastSample(info) != 0 && !d.written.IsZero() {
		info = new(*info)
		info.Clock = perfdata.Clock{Wall: uint64(d.written.UnixNano()), Time: info.LastSample}
	}
	return info
}

// Run sends all of r.
func (u *Upload) Run(ctx context.Context, r *job.Recording) error {
	if u.Every == 0 {
		return u.send(ctx, r)
	}
	for _, err := range r.Reader.Windows(u.Every) {
		if err == nil {
			err = u.send(ctx, r) // which ends where the window does
		}
		if err != nil {
			return err
		}
		u.warn()
	}
	return nil
}

// send waits for the receiver only if the input can.
func (u *Upload) send(ctx context.Context, r *job.Recording) error {
	if u.Written.IsZero() {
		return u.Client.Enqueue(u.Samples(r), u.Options)
	}
	return u.Client.Send(ctx, u.Samples(r), u.Options)
}

// warn tells of new drops, and of each new kind of trouble.
func (u *Upload) warn() {
	s := u.Client.Stats()
	switch {
	case s.Dropped > u.told.Dropped:
		u.Console.Warnf("%s dropped so far: %v", console.Count(s.Dropped, "sample"), s.Err)
	case s.Err != nil && (u.told.Err == nil || s.Err.Error() != u.told.Err.Error()):
		u.Console.Warnf("%v", s.Err)
	}
	u.told = s
}

// Finish sends what is queued until ctx ends, and returns the error of the whole
// upload, given that of Run.
func (u *Upload) Finish(ctx context.Context, runErr error) error {
	err := u.Client.Close(ctx)
	if s := u.Client.Stats(); s.Sent > 0 || runErr == nil {
		u.Console.Notef("sent %s", console.Count(s.Sent, "sample"))
	}
	return cmp.Or(runErr, err)
}

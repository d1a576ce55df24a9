// Package record saves a live recording to a file or a pipe, and looks after
// the command that it is made of.
package record

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/perfdata/capture"
)

// A Job is one recording.
type Job struct {
	Capture     capture.Options // Run sets Cmd
	Command     []string        // may be empty
	Output      string          // "-" is Stdout
	Compression int             // a zstd level, or 0
	Duration    time.Duration   // after the delay; 0 is no limit

	// The command gets these. If the recording goes to Stdout, the command's
	// output goes to Stderr.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Console        *console.Console
}

// Run records until the target exits, the duration has passed or ctx is
// cancelled. Each of these completes the output. Run then ends the command, if
// it still runs, and returns its exit status.
func (j *Job) Run(ctx context.Context) (status int, err error) {
	// A reader that goes away must give an error, not kill this process and
	// leave the command running.
	broken := make(chan os.Signal, 1)
	signal.Notify(broken, syscall.SIGPIPE)
	defer signal.Stop(broken)

	out, err := openOutput(j.Output, j.Stdout)
	if err != nil {
		return 0, err
	}
	o := j.Capture
	if len(j.Command) > 0 {
		o.Cmd = exec.Command(j.Command[0], j.Command[1:]...)
		o.Cmd.Stdin, o.Cmd.Stdout, o.Cmd.Stderr = j.Stdin, j.Stdout, j.Stderr
		if out.isStdout {
			o.Cmd.Stdout = j.Stderr
		}
	}
	stream, err := capture.Start(context.WithoutCancel(ctx), &o)
	if err != nil {
		out.discard()
		return 0, err
	}
	dropped := stream.Dropped()
	j.warn(dropped)

	if j.Duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, o.Delay+j.Duration)
		defer cancel()
	}
	unhook := context.AfterFunc(ctx, func() { _ = stream.Stop() }) // save gets the same error
	if err = out.publish(); err == nil {
		err = j.save(out, stream)
	}
	stopped := !unhook()
	stream.Close()
	j.warn(stream.Dropped()[len(dropped):])
	err = errors.Join(err, out.close())

	if o.Cmd != nil {
		var waitErr error
		status, waitErr = reap(o.Cmd, stopped || err != nil, errors.Is(ctx.Err(), context.Canceled))
		err = errors.Join(err, waitErr)
	}
	if err == nil {
		j.summarize(out, stream)
	}
	return status, err
}

func (j *Job) warn(dropped []capture.Feature) {
	for _, f := range dropped {
		j.Console.Warnf("%v", f)
	}
}

// save copies the stream. It flushes each round, for a reader of a pipe and so
// that a killed recorder leaves nearly all of its samples.
func (j *Job) save(out *output, stream *capture.Stream) error {
	r, err := perfdata.NewReader(stream, &perfdata.Options{FileOrder: true})
	if err != nil {
		return err
	}
	defer r.Close()
	w, err := perfdata.NewWriter(out.w, r.Info(), &perfdata.WriterOptions{Pipe: out.temp == "", Compression: j.Compression})
	if err != nil {
		return err
	}
	err = w.Copy(r, func(rec perfdata.Record) (keep bool, err error) {
		if _, ok := rec.(*perfdata.FinishedRound); !ok {
			return true, nil
		}
		if err := w.Write(rec); err != nil {
			return false, err
		}
		return false, w.Flush()
	})
	if cerr := w.Close(); err == nil {
		err = cerr
	}
	return err
}

func (j *Job) summarize(out *output, stream *capture.Stream) {
	stats := stream.Stats()
	if stats.Lost > 0 {
		j.Console.Warnf("the kernel dropped %d samples or other records; record with a larger ring (-m) or a lower frequency (-F)", stats.Lost)
	}
	name := j.Output
	if out.isStdout {
		name = "standard output"
	}
	j.Console.Notef("wrote %d samples to %s; %d lost", stats.Samples, name, stats.Lost)
}

// grace is how long a command may take to end by itself after an interrupt,
// which a terminal sends to it as well.
const grace = time.Second

// reap waits for cmd and returns its exit status as a shell would. If the
// recording ended early, reap ends the command with SIGTERM, and that death
// counts as success.
func reap(cmd *exec.Cmd, early, interrupted bool) (status int, err error) {
	terminated := func() bool { return false }
	if early {
		var delay time.Duration
		if interrupted {
			delay = grace
		}
		timer := time.AfterFunc(delay, func() {
			_ = cmd.Process.Signal(syscall.SIGTERM) // it may have exited
		})
		terminated = func() bool { return !timer.Stop() }
	}
	err = cmd.Wait()
	byUs := terminated()
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return 0, err
	}
	switch ws, _ := exit.Sys().(syscall.WaitStatus); {
	case !ws.Signaled():
		return exit.ExitCode(), nil
	case ws.Signal() == syscall.SIGTERM && byUs:
		return 0, nil
	default:
		return 128 + int(ws.Signal()), nil
	}
}

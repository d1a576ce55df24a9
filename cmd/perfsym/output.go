package main

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/cmd/internal/job"
	"github.com/perfsym/perfsym/symbolize"
)

// An output is where a command's result goes.
type output struct {
	name   string // empty or "-" for standard output
	stdout io.Writer
	cmd    *cobra.Command
}

// outputFlag gives cmd the flag -o.
func (a *app) outputFlag(cmd *cobra.Command) *output {
	o := &output{stdout: a.stdout, cmd: cmd}
	cmd.Flags().StringVarP(&o.name, "output", "o", "", "write to `FILE` instead of standard output")
	return o
}

// write calls fill with the output. A file appears only if fill succeeds, and
// may not be one of the inputs.
func (o *output) write(inputs []string, fill func(io.Writer) error) error {
	if o.mayReachTerminal() {
		return untilPipeCloses(func() error { return fill(job.PipeWriter(o.cmd.Context(), o.stdout)) })
	}
	return job.Output(o.name, o.stdout, inputs, fill)
}

// writeSamples runs j, and calls fill with the output and the samples.
func (o *output) writeSamples(j *job.Job, fill func(io.Writer, symbolize.Source) error) error {
	return j.Run(o.cmd.Context(), func(src symbolize.Source) error {
		return o.write(j.Files(), func(w io.Writer) error { return fill(w, src) })
	})
}

// untilPipeCloses calls write. If the reader of its output goes away, the
// program ends as quietly as by SIGPIPE, but can remove its temporary files.
func untilPipeCloses(write func() error) error {
	broken := make(chan os.Signal, 1)
	signal.Notify(broken, syscall.SIGPIPE)
	defer signal.Stop(broken)
	err := write()
	if errors.Is(err, syscall.EPIPE) {
		return exitStatus(exitClosedPipe)
	}
	return err
}

func (o *output) isStdout() bool { return o.name == "" || o.name == "-" }

// screen describes the output, if it is a terminal.
func (o *output) screen() console.Screen {
	if !o.isStdout() {
		return console.Screen{}
	}
	return console.ScreenOf(o.stdout)
}

func (o *output) isTerminal() bool { return o.screen().Width > 0 }

// notText is the error for a result, such as "a profile", that would go to a terminal.
func notText(result string) error {
	return usagef("%s is not text; name a file with -o, or redirect the output", result)
}

// mayReachTerminal reports whether the output is a terminal, or a pipe to a
// program such as a pager that may write to one.
func (o *output) mayReachTerminal() bool {
	f, ok := o.stdout.(*os.File)
	if !o.isStdout() || !ok {
		return false
	}
	fi, err := f.Stat()
	return err != nil || fi.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0 || o.isTerminal()
}

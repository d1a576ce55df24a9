// Perf_to_profile converts a perf recording to a symbolized pprof profile. It
// takes the flags of Google's converter of the same name, which pprof runs when
// it is given a perf.data file. With this program on PATH,
//
//	go tool pprof perf.data
//
// just works.
//
// Usage:
//
//	perf_to_profile -i perf.data -o profile.pb.gz [-f] [-j]
package main

import (
	"context"
	"errors"
	"flag"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/cmd/internal/job"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export"
)

func main() {
	job.TuneMemory()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the program at once
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stderr))
}

// run runs a command line and returns the exit status.
func run(ctx context.Context, args []string, stdin io.Reader, stderr io.Writer) int {
	flags := flag.NewFlagSet("perf_to_profile", flag.ContinueOnError)
	flags.SetOutput(stderr)
	in := flags.String("i", "", "read the recording `FILE`")
	out := flags.String("o", "", "write the profile to `FILE`")
	force := flags.Bool("f", false, "overwrite the output if it exists")
	flags.Bool("j", false, "allow unaligned JIT mappings; they are always allowed")
	if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return 2
	}
	c := console.New(flags.Name(), stderr)
	if *in == "" || *out == "" || flags.NArg() > 0 {
		c.Error(errors.New("want -i FILE -o FILE [-f] [-j]"))
		return 2
	}

	j := &job.Job{Inputs: []string{*in}, Stdin: stdin, Console: c}
	err := j.Run(ctx, func(src symbolize.Source) error {
		// pprof holds the output open, and would not see a file renamed over it.
		return job.OutputInPlace(*out, *force, j.Inputs, func(w io.Writer) error {
			return export.WritePprof(w, src, &export.PprofOptions{Flavor: export.PerfToProfile})
		})
	})
	if errors.Is(err, os.ErrExist) {
		err = errors.New(*out + " exists; use -f to overwrite it")
	}
	if err != nil {
		c.Error(err)
		return 1
	}
	return 0
}

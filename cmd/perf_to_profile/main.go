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
//
// Flags may be bundled, as in -fj, and a value may follow its letter at once.
package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/cmd/internal/job"
	"github.com/perfsym/perfsym/internal/guard"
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
	flags := pflag.NewFlagSet("perf_to_profile", pflag.ContinueOnError)
	flags.SetOutput(stderr)
	in := flags.StringP("i", "i", "", "read the recording `FILE`")
	out := flags.StringP("o", "o", "", "write the profile to `FILE`")
	force := flags.BoolP("f", "f", false, "overwrite the output if it exists")
	flags.BoolP("j", "j", false, "allow unaligned JIT mappings; they are always allowed")
	err := flags.Parse(args)
	if errors.Is(err, pflag.ErrHelp) {
		return 0
	}
	c := console.New(flags.Name(), stderr)
	if err != nil || *in == "" || *out == "" || flags.NArg() > 0 {
		c.Error(errors.Join(err, errors.New("want -i FILE -o FILE [-f] [-j]")))
		return 2
	}
	defer guard.Watch(*out)()

	j := &job.Job{Inputs: []string{*in}, Stdin: stdin, Console: c}
	err = j.Run(ctx, func(src symbolize.Source) error {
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

package main

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/google/pprof/profile"
	"github.com/spf13/cobra"

	"github.com/perfsym/perfsym/cmd/internal/job"
	"github.com/perfsym/perfsym/cmd/internal/web"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export"
)

func webCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "web [FILE...]",
		Short: "Show a flame graph, top functions and source in the browser",
		Long: `Web serves pprof's interface on a loopback address until it is interrupted. On a
terminal it also opens the browser. With -o it writes the flame graph as one file
that works offline. Several recordings are merged.`,
		Example: `  perfsym web
  perfsym web --http :8080 --no-browser --comm server
  perfsym web --threads -o flame.html
  perfsym web --base before.data after.data`,
	}
	var o web.Options
	f := cmd.Flags()
	address := f.String("http", "localhost:0", "listen on the loopback `ADDRESS`; port 0 is any free port")
	noBrowser := f.Bool("no-browser", false, "only print the address")
	f.StringVar(&o.SourcePath, "source-path", "", "look for source files in these `DIRS`, separated as in $PATH")
	f.BoolVar(&o.Threads, "threads", false, "split the flame graph by thread, not only by the threads' names")
	base := f.StringArray("base", nil, "show what changed since the recording `FILE`; may be repeated")
	out := a.outputFlag(cmd)
	f.Lookup("output").Usage = "write the flame graph to `FILE`, as HTML, and serve nothing"
	j := a.sampleFlags(cmd, manyInputs)
	cmd.MarkFlagsMutuallyExclusive("output", "http")
	cmd.MarkFlagsMutuallyExclusive("base", "threads")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if slices.Contains(*base, "-") {
			return usagef("--base needs a file, not standard input")
		}
		var l net.Listener
		if out.name == "" {
			l, err = web.Listen(*address)
			if err != nil {
				return usagef("--http: %w", err)
			}
			defer l.Close()
		}
		// A comparison has no use for threads, and pprof is quicker without them.
		options := &export.PprofOptions{NoInline: j.Symbols.NoInline, NoLabels: len(*base) > 0, Warn: a.warn}
		reading, done := j.Await(cmd.Context(), *base...)
		defer done()
		inputs := j.Inputs
		var baseEvents []*perfdata.Event
		var baseErr error
		if len(*base) > 0 {
			j.Inputs = *base
			o.Base, baseEvents, baseErr = readProfile(reading, j, options)
			if o.Base == nil {
				return baseErr
			}
			j.Inputs = inputs
		}
		p, events, err := readProfile(reading, j, options)
		err = errors.Join(baseErr, err)
		if p == nil {
			return err
		}
		if o.Base != nil {
			web.MatchEvents(o.Base, baseEvents, events)
		}
		if l == nil {
			write := func(w io.Writer) error { return web.WriteHTML(w, p, a.console, o) }
			return errors.Join(err, out.write(append(j.Files(), *base...), write))
		}
		o.Browser = !*noBrowser && a.console.Interactive()
		ctx, stop := untilInterrupted(cmd.Context())
		defer stop()
		return errors.Join(err, web.Serve(ctx, l, p, a.console, o))
	}
	return cmd
}

// readProfile runs j, and returns its profile and its events. If only some of its
// inputs fail, it returns these and an error.
func readProfile(ctx context.Context, j *job.Job, o *export.PprofOptions) (p *profile.Profile, events []*perfdata.Event, err error) {
	err = j.Run(ctx, func(src symbolize.Source) (err error) {
		p, err = export.Pprof(src, o)
		events = src.Info().Events
		return err
	})
	return p, events, err
}

// untilInterrupted returns ctx, or if an interrupt has already ended it and with
// it a piped recording, a context that lasts until the next.
func untilInterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	if ctx.Err() == nil {
		return ctx, func() {}
	}
	return signal.NotifyContext(context.WithoutCancel(ctx), os.Interrupt, syscall.SIGTERM)
}

package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/google/pprof/profile"
	"github.com/spf13/cobra"

	"github.com/perfsym/perfsym/cmd/internal/web"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export"
)

func init() { commands = append(commands, webCommand) }

func webCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "web [FILE...]",
		Short: "Show a flame graph, top functions and source in the browser",
		Long: `Web serves pprof's interface on a loopback address until it is interrupted. On a
terminal it also opens the browser. Several recordings are merged.`,
		Example: `  perfsym web
  perfsym web --http :8080 --no-browser --comm server`,
	}
	var o web.Options
	f := cmd.Flags()
	address := f.String("http", "localhost:0", "listen on the loopback `ADDRESS`; port 0 is any free port")
	noBrowser := f.Bool("no-browser", false, "only print the address")
	f.StringVar(&o.SourcePath, "source-path", "", "look for source files in these `DIRS`, separated as in $PATH")
	j := a.sampleFlags(cmd, manyInputs)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		l, err := web.Listen(*address)
		if err != nil {
			return usagef("--http: %w", err)
		}
		defer l.Close()
		var p *profile.Profile
		err = j.Run(cmd.Context(), func(src symbolize.Source) (err error) {
			// pprof copies the profile for each page, which labels would make slow.
			p, err = export.Pprof(src, &export.PprofOptions{NoInline: j.Symbols.NoInline, NoLabels: true})
			return err
		})
		if p == nil {
			return err
		}
		o.Browser = !*noBrowser && a.console.Interactive()
		ctx, stop := untilInterrupted(cmd.Context())
		defer stop()
		return errors.Join(err, web.Serve(ctx, l, p, a.console, o))
	}
	return cmd
}

// untilInterrupted returns ctx, or if an interrupt has already ended it and with
// it a piped recording, a context that lasts until the next.
func untilInterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	if ctx.Err() == nil {
		return ctx, func() {}
	}
	return signal.NotifyContext(context.WithoutCancel(ctx), os.Interrupt, syscall.SIGTERM)
}

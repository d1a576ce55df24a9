package main

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/perfsym/perfsym/cmd/internal/job"
	"github.com/perfsym/perfsym/cmd/internal/upload"
	"github.com/perfsym/perfsym/symbolize/otlp"
)

func otlpCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "otlp [FILE]",
		Short: "Write OpenTelemetry profiles, or send them to a collector",
		Long: `Otlp writes symbolized profiles in version 1.11 of the OpenTelemetry protocol,
one for each event: to a file as one plain ProfilesData message, or to a
receiver over HTTP.

A pipe never waits for the receiver. What cannot be sent is dropped and counted,
and the exit status is then 1. Headers also come from $OTEL_EXPORTER_OTLP_HEADERS,
which keeps a token off the command line.`,
		Example: `  perfsym otlp -i perf.data -o cpu.otlp
  perfsym otlp --endpoint http://localhost:4318 --service shop
  perfsym record -p 812 -o - | perfsym otlp - --every 10s --endpoint http://localhost:4318`,
	}
	var (
		o       otlp.Options
		u       = upload.Upload{Console: a.console, Options: &o}
		headers []string
	)
	f := cmd.Flags()
	out := a.outputFlag(cmd)
	endpoint := f.String("endpoint", "", "send to the OTLP/HTTP receiver at `URL`")
	f.StringVar(&o.Service, "service", "", "set the attribute service.name to `NAME`")
	f.StringArrayVar(&headers, "header", nil, "add the header `KEY=VALUE` to each request; may be repeated")
	f.DurationVar(&u.Every, "every", 0, "send a profile for each window of this length, as in 10s")
	timeout := f.Duration("timeout", time.Minute, "try a request for this long before it is dropped")
	j := a.sampleFlags(cmd, oneInput)
	cmd.MarkFlagsMutuallyExclusive("output", "endpoint")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		o.NoInline, u.Written = j.Symbols.NoInline, upload.Written(j.Inputs[0], a.stdin)
		switch sends := f.Changed("endpoint"); {
		case f.Changed("every") && u.Every <= 0 || *timeout <= 0:
			return usagef("--every and --timeout must be positive")
		case !sends && (f.Changed("every") || f.Changed("header") || f.Changed("timeout")):
			return usagef("--every, --header and --timeout need --endpoint")
		case !sends && out.isTerminal():
			return usagef("a profile is not text; name a file with -o, or a receiver with --endpoint")
		case !sends:
			return j.RunOne(cmd.Context(), func(r *job.Recording) error {
				return out.write(j.Files(), func(w io.Writer) error { return otlp.Write(w, u.Samples(r), &o) })
			})
		}
		header, err := parseHeaders(os.Getenv("OTEL_EXPORTER_OTLP_HEADERS"), headers)
		if err != nil {
			return err
		}
		u.Client, err = otlp.NewClient(*endpoint, &otlp.ClientOptions{Header: header, Timeout: *timeout})
		if err != nil {
			return usageError{err}
		}
		err = j.RunOne(cmd.Context(), func(r *job.Recording) error { return u.Run(cmd.Context(), r) })

		// Ctrl-C is the usual end of a pipe, and its last window is still wanted.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(cmd.Context()), *timeout)
		defer cancel()
		return u.Finish(ctx, err)
	}
	return cmd
}

// parseHeaders joins the headers of the environment, which are separated by
// commas and escaped as in a URL, and those of the flags, which win. Its errors
// quote neither, since they hold secrets.
func parseHeaders(env string, flags []string) (http.Header, error) {
	header := make(http.Header)
	for pair := range strings.FieldsFuncSeq(env, func(r rune) bool { return r == ',' }) {
		key, escaped, ok := strings.Cut(pair, "=")
		value, err := url.PathUnescape(escaped)
		if !ok || err != nil {
			return nil, usagef("OTEL_EXPORTER_OTLP_HEADERS must have the form KEY=VALUE,KEY=VALUE")
		}
		header.Set(strings.TrimSpace(key), strings.TrimSpace(value))
	}
	for _, pair := range flags {
		i := strings.IndexAny(pair, "=:") // the latter as for curl
		if i < 0 {
			return nil, usagef("--header must have the form KEY=VALUE")
		}
		header.Set(strings.TrimSpace(pair[:i]), strings.TrimSpace(pair[i+1:]))
	}
	return header, nil
}

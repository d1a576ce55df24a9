package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/perfsym/perfsym/cmd/internal/job"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export"
)

func pprofCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pprof [FILE...]",
		Short: "Write a symbolized profile for pprof, or for Go's PGO",
		Long: `Pprof writes a gzipped profile with functions, lines and inlined calls, so pprof
needs no binaries to show it. Several recordings are merged.`,
		Example: `  perfsym pprof -i perf.data -o cpu.pb.gz && go tool pprof -top cpu.pb.gz
  perfsym pprof -o fleet.pb.gz host-*.data
  perfsym pprof --pgo --comm server -o default.pgo && go build -pgo=auto`,
	}
	o := export.PprofOptions{Warn: a.warn}
	pgo := cmd.Flags().Bool("pgo", false, `write the profile that "go build -pgo" takes`)
	cmd.Flags().BoolVar(&o.NoLabels, "no-labels", false, "leave out pid, tid, comm and the other usual labels, for a smaller profile")
	cmd.Flags().StringSliceVar(&o.Fields, "field", nil, "label a tracepoint's samples with the fields of these `NAMES`")
	out := a.outputFlag(cmd)
	j := a.sampleFlags(cmd, manyInputs)
	for _, name := range []string{"no-inline", "no-lines", "field"} {
		cmd.MarkFlagsMutuallyExclusive("pgo", name)
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if out.isTerminal() {
			return notText("a profile")
		}
		o.NoInline = j.Symbols.NoInline
		if *pgo {
			o.Flavor, j.OneEvent = export.PGO, true
		}
		job.LimitGarbage(job.Gathering)
		return out.writeSamples(j, func(w io.Writer, src symbolize.Source) error { return export.WritePprof(w, src, &o) })
	}
	return cmd
}

package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/perfsym/perfsym/cmd/internal/job"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export"
)

func foldedCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "folded [FILE...]",
		Short: "Print folded stacks, for flame graph tools",
		Long: `Folded prints a line "comm;root;...;leaf COUNT" for each distinct stack. It counts
one event: the first that has samples, unless --event chooses another. Several
recordings are merged.`,
		Example: `  perfsym folded | flamegraph.pl > flame.svg
  perfsym folded --event cache-misses --period -o misses.folded run-*.data`,
	}
	o := export.FoldedOptions{Warn: a.warn}
	cmd.Flags().BoolVar(&o.Period, "period", false, "weigh each sample by its period")
	out := a.outputFlag(cmd)
	j := a.sampleFlags(cmd, manyInputs)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		o.NoInline = j.Symbols.NoInline
		j.Symbols.NoLines = j.Symbols.NoLines || o.NoInline
		j.OneEvent = true
		o.Period = o.Period || j.Filter.SPE.Latency
		job.LimitGarbage(job.Gathering)
		return out.writeSamples(j, func(w io.Writer, src symbolize.Source) error { return export.Folded(w, src, &o) })
	}
	return cmd
}

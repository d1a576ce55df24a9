package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export"
)

func timelineCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "timeline [FILE]",
		Short: "Write what each thread did over time, for the Firefox Profiler",
		Long: `Timeline writes gzipped JSON to open at profiler.firefox.com, in any browser. It
has a track for each thread, and markers for tracepoints. All names are inside,
and the file stays on your machine.`,
		Example: `  perfsym timeline -o timeline.json.gz
  perfsym timeline --wall --time +2,+5 -o slow-start.json.gz`,
	}
	out := a.outputFlag(cmd)
	j := a.sampleFlags(cmd, oneInput)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if out.isTerminal() {
			return notText("a timeline")
		}
		o := &export.TimelineOptions{NoInline: j.Symbols.NoInline, Warn: a.warn}
		return out.writeSamples(j, func(w io.Writer, src symbolize.Source) error { return export.Timeline(w, src, o) })
	}
	return cmd
}

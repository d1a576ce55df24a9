package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/perfsym/perfsym/cmd/internal/job"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export"
)

func init() { commands = append(commands, scriptCommand) }

func scriptCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "script [FILE]",
		Short: "Print each sample, as perf script's text or as JSON",
		Long: `Script prints each sample in time order. The text is that of "perf script", which
the Firefox Profiler, speedscope and flame graph tools read.`,
		Example: `  perfsym script -o profile.txt
  perfsym script --json --comm node | jq -r .symbol | sort | uniq -c
  perf record -g -o - ./server | perfsym script -`,
	}
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object a line")
	out := a.outputFlag(cmd)
	j := a.sampleFlags(cmd, oneInput)
	perfFlags(cmd, scriptPerfFlags...)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		noInline := j.Symbols.NoInline
		j.Symbols.NoLines = j.Symbols.NoLines || noInline && !*asJSON
		j.NoProgress = out.mayReachTerminal()
		job.LimitGarbage()
		return j.Run(cmd.Context(), func(src symbolize.Source) error {
			return out.write(j.Files(), func(w io.Writer) error {
				if *asJSON {
					return export.JSON(w, src, &export.JSONOptions{NoInline: noInline})
				}
				return export.Script(w, src, &export.ScriptOptions{NoInline: noInline})
			})
		})
	}
	return cmd
}

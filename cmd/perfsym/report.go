package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/perfsym/perfsym/cmd/internal/report"
	"github.com/perfsym/perfsym/symbolize"
)

func init() { commands = append(commands, reportCommand) }

func reportCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report [FILE...]",
		Short: "Print a table of the hottest functions, files, lines or threads",
		Long: `Report prints a table for each event. Self is the share of the samples that fell
in a row's own code; Total adds those in what it called. Several recordings are
merged.`,
		Example: `  perfsym report
  perfsym report --no-children --top 20
  perfsym report --sort command,file
  perfsym report --sort line --pid 812 --time +5,+10`,
	}
	var o report.Options
	f := cmd.Flags()
	f.VarP(&o.By, "sort", "s", "make rows by these of symbol, file, line, command and thread (default symbol,file)")
	f.BoolVar(&o.NoChildren, "no-children", false, "show self shares alone, and order by them")
	f.IntVarP(&o.Top, "top", "n", 0, "show `N` rows, or all for 0 (default what fits the terminal, or all)")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("sort",
		cobra.FixedCompletions(report.KeyNames(), cobra.ShellCompDirectiveNoFileComp)))
	out := a.outputFlag(cmd)
	j := a.sampleFlags(cmd, manyInputs)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if o.Top < 0 {
			return usagef("--top must not be negative")
		}
		if o.Top == 0 && f.Changed("top") {
			o.Top = -1
		}
		o.NoInline, o.Screen = j.Symbols.NoInline, out.screen()
		j.Symbols.NoLines = j.Symbols.NoLines || !o.NeedsLines()
		j.Symbols.NoCallers = !o.NeedsCallers()
		return j.Run(cmd.Context(), func(src symbolize.Source) error {
			return out.write(j.Files(), func(w io.Writer) error { return report.Write(w, src, o) })
		})
	}
	return cmd
}

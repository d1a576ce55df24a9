package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/perfsym/perfsym/cmd/internal/job"
	field "github.com/perfsym/perfsym/internal/scriptfields"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export"
)

func scriptCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "script [FILE]",
		Short: "Print each sample, as perf script's text or as JSON",
		Long: `Script prints each sample in time order. The text is that of "perf script", which
the Firefox Profiler, speedscope and flame graph tools read.`,
		Example: `  perfsym script -F +pid -o profile.txt
  perfsym script -F time,ip,sym --hide-call-graph --ns
  perfsym script --json --comm node | jq -r .symbol | sort | uniq -c
  perf record -g -o - ./server | perfsym script -`,
	}
	f := cmd.Flags()
	asJSON := f.Bool("json", false, "print one JSON object a line")
	var o export.ScriptOptions
	text := scriptTextFlags(&o)
	f.AddFlagSet(text)
	out := a.outputFlag(cmd)
	j := a.sampleFlags(cmd, oneInput)
	perfFlags(cmd, scriptPerfFlags...)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		choice, err := field.Parse(o.Fields)
		switch name := firstChanged(text); {
		case err != nil:
			return usageError{err}
		case *asJSON && name != "":
			return usagef("--%s changes the text, and does not go with --json", name)
		case o.MaxStack < 0:
			return usagef("--max-stack must not be negative")
		case o.MaxStack == 0 && text.Changed("max-stack"):
			o.MaxStack = -1
		}
		o.NoInline = j.Symbols.NoInline
		if !*asJSON {
			// Spare the work on what is not printed.
			fields := choice.Possible()
			j.Symbols.NoCallers = o.NoStacks || !fields.Has(field.IP)
			showsInlined := !o.NoInline && !j.Symbols.NoCallers && fields.Has(field.Sym)
			j.Symbols.NoLines = j.Symbols.NoLines || !showsInlined && !fields.Has(field.SrcLine)
		}
		j.NoWaits = o.ShowSwitches && !j.Symbols.OffCPU && !j.Symbols.Wall
		j.NoProgress = out.mayReachTerminal()
		job.LimitGarbage(job.Streaming)
		return out.writeSamples(j, func(w io.Writer, src symbolize.Source) error {
			if *asJSON {
				return export.JSON(w, src, &export.JSONOptions{NoInline: o.NoInline})
			}
			return export.Script(w, src, &o)
		})
	}
	return cmd
}

package main

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/perfsym/perfsym/cmd/internal/report"
	"github.com/perfsym/perfsym/symbolize"
)

func diffCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff [BEFORE AFTER]",
		Short: "Rank functions by how they changed between two recordings",
		Long: `Diff matches the functions of two recordings by name, so they may be of different
builds, and shows how each one's share and weight changed. A ~ marks a change that
sampling noise explains. The default is perf.data.old and perf.data.`,
		Example: `  perfsym diff before.data after.data
  perfsym diff --absolute --children --comm server before.data after.data`,
	}
	o := report.Options{Warn: a.warn}
	tableFlags(cmd, &o, "symbol")
	children := cmd.Flags().Bool("children", false, "compare totals, which include what a function called, and not self shares")
	absolute := cmd.Flags().Bool("absolute", false, "rank by the change in weight, such as seconds, and not in share")
	out := a.outputFlag(cmd)
	j := a.sampleFlags(cmd, manyInputs)
	perfFlags(cmd, spelled("--no-children", "children=false"), spelled("-d", "dsos"))
	named := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch n := len(args) + len(j.Inputs); n {
		case 0:
			return named(cmd, []string{"perf.data.old", "perf.data"})
		case 2:
			return named(cmd, args)
		default:
			return usagef("diff compares two recordings, not %d", n)
		}
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		o.NoChildren = !*children
		o = o.ForDiff()
		if err := prepareTable(cmd, &o, j, out); err != nil {
			return err
		}
		var sides [2]*report.Counts
		var damage error // a side that is damaged still has a result
		ctx, done := j.Await(cmd.Context())
		defer done()
		inputs := j.Inputs
		for i := range sides {
			j.Inputs = inputs[i : i+1]
			err := j.Run(ctx, func(src symbolize.Source) error {
				counts, err := report.Count(src, o)
				if err == nil {
					sides[i] = counts
				}
				return err
			})
			if sides[i] == nil {
				return err
			}
			damage = errors.Join(damage, err)
		}
		j.Inputs = inputs
		return errors.Join(damage, out.write(j.Files(), func(w io.Writer) error { return report.WriteDiff(w, sides[0], sides[1], *absolute) }))
	}
	return cmd
}

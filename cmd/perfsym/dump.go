package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/perfsym/perfsym/cmd/internal/dump"
)

func dumpCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dump [FILE]",
		Short: "Print a recording's header and raw records",
		Long: `Dump prints the header of a recording, each record with its offset and fields,
and a count of each record type. It leaves out fields that are zero or were not
recorded, shows the packets of an Arm SPE trace, and names no addresses.`,
		Example: `  perfsym dump --header-only
  perfsym dump | grep MMAP`,
	}
	j := &dump.Job{Stdin: a.stdin, Console: a.console}
	var inputs []string
	a.inputFlags(cmd, &inputs, oneInput)
	out := a.outputFlag(cmd)
	cmd.Flags().BoolVar(&j.HeaderOnly, "header-only", false, "print no records")
	cmd.Flags().BoolVar(&j.TimeOrder, "sort", false, "print records by time, not as they are stored")
	cmd.Flags().BoolVar(&j.Strict, "strict", false, "fail if the recording is cut")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return out.write(inputs, func(w io.Writer) error { return j.Run(cmd.Context(), w, inputs[0]) })
	}
	return cmd
}

package main

import (
	"github.com/spf13/cobra"

	"github.com/perfsym/perfsym/cmd/internal/job"
)

func archiveCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "archive [FILE]",
		Short: "Bundle a recording with the files that name its addresses",
		Long: `Archive writes a zip file with the recording and the binaries, debug files,
jitdumps, perf maps and kernel symbols that its samples need. Every command takes
the archive as its input, on any machine, and gives the same result.`,
		Example: `  perfsym archive                  # writes perf.data.zip
  perfsym web -i perf.data.zip     # on another machine`,
	}
	j := &job.Job{Stdin: a.stdin, Console: a.console}
	a.inputFlags(cmd, &j.Inputs, oneInput)
	out := &output{stdout: a.stdout}
	cmd.Flags().StringVarP(&out.name, "output", "o", "", "write to `FILE`, or - for standard output (default: the input's name plus .zip)")
	strictFlag(cmd, j)
	fileFlags(cmd, &j.Symbols)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if out.name == "-" && out.isTerminal() {
			return usagef("an archive is not for a terminal; give -o FILE")
		}
		return untilPipeCloses(func() error { return j.Archive(cmd.Context(), out.name, a.stdout) })
	}
	return cmd
}

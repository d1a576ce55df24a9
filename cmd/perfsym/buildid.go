package main

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/perfsym/perfsym/cmd/internal/job"
)

func buildidCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "buildid [FILE...]",
		Short: "List the build IDs of a recording or an ELF file, and where each was found",
		Long: `Buildid prints a line for each file of a recording, with six fields that tabs
separate: its build ID, its recorded path, where it was found, where its debug file
was, the verdict on it (proved, unchecked or refuted), and the evidence for that.
A field with nothing to show is "-", and a file that was not found has the reason
in parentheses. For an ELF file, it prints the ID and the path.`,
		Example: `  perfsym buildid -i perf.data
  perfsym buildid /usr/bin/python3`,
	}
	j := &job.Job{Stdin: a.stdin, Console: a.console}
	a.inputFlags(cmd, &j.Inputs, manyInputs)
	out := a.outputFlag(cmd)
	fileFlags(cmd, &j.Symbols)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var failed error
		err := out.write(j.Files(), func(w io.Writer) (err error) {
			failed, err = j.BuildIDs(cmd.Context(), w)
			return err
		})
		return errors.Join(err, failed)
	}
	return cmd
}

package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/perfsym/perfsym/cmd/internal/job"
	"github.com/perfsym/perfsym/symbolize/inject"
)

func injectCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inject --jit [FILE]",
		Short: "Rewrite a recording so that perf can name its JIT code",
		Long: `Inject does the job of "perf inject --jit": it writes the functions of the
recording's jitdumps to ELF files, and copies the recording with maps of them.
perf, hotspot and gdb need this; the other perfsym commands do not.`,
		Example: `  perfsym inject --jit -i perf.data -o perf.jit.data
  perfsym inject --jit --single-elf --out-dir code -o perf.jit.data`,
	}
	var o inject.Options
	j := &job.Job{Stdin: a.stdin, Console: a.console}
	f := cmd.Flags()
	jit := f.BoolP("jit", "j", false, "inject JIT code; required, as for perf")
	a.inputFlags(cmd, &j.Inputs, oneInput)
	out := a.outputFlag(cmd)
	f.StringVar(&o.OutDir, "out-dir", "", "write the ELF files into `DIR` instead of beside each jitdump")
	f.BoolVar(&o.All, "all", false, "write every function, not only those that samples touch")
	f.BoolVar(&o.SingleELF, "single-elf", false, "pack each process's functions into as few files as possible")
	strictFlag(cmd, j)
	jitFlags(cmd, &j.Symbols)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !*jit {
			return usagef("say what to inject: --jit")
		}
		if out.isTerminal() {
			return usagef("a recording is not for a terminal; give -o FILE")
		}
		return out.write(j.Files(), func(w io.Writer) error { return j.Inject(cmd.Context(), w, o) })
	}
	return cmd
}

package main

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"github.com/google/pprof/profile"
	"github.com/spf13/cobra"

	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/cmd/internal/job"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export"
)

func symbolizeCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "symbolize PROFILE",
		Short: "Add functions and lines to a pprof profile that lacks them",
		Long: `Symbolize names the addresses of a pprof profile from any profiler: those in
programs, libraries, the kernel and its modules. Names that it has are kept.
PROFILE may be - for standard input.`,
		Example: `  perfsym symbolize raw.pb.gz -o cpu.pb.gz --debuginfod
  perfsym symbolize raw.pb.gz -o cpu.pb.gz --symfs rootfs --kallsyms kallsyms.txt`,
		Args: cobra.ExactArgs(1),
	}
	var s job.Symbols
	out := a.outputFlag(cmd)
	symfsFlag(cmd, &s)
	debugFileFlags(cmd, &s)
	kernelFlags(cmd, &s)
	detailFlags(cmd, &s)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if out.isTerminal() {
			return notText("a profile")
		}
		o, err := s.Options(a.console)
		if err != nil {
			return err
		}
		p, err := parseProfile(args[0], a.stdin)
		if err != nil {
			return err
		}
		sym := symbolize.NewSymbolizer(o)
		defer sym.Close()
		var sum symbolize.Summary
		err = out.write([]string{args[0], s.Kallsyms, s.Vmlinux}, func(w io.Writer) error {
			if sum, err = export.SymbolizePprof(cmd.Context(), sym, p); err != nil {
				return err
			}
			// Write would not report a failure in the last of the compressed bytes.
			var whole bytes.Buffer
			if err := p.Write(&whole); err != nil {
				return err
			}
			_, err := whole.WriteTo(w)
			return err
		})
		if err != nil {
			return err
		}
		a.console.Notef("named %d of %s that had no name", sum.Named, console.Count(sum.Frames, "location"))
		for _, g := range sum.Gaps {
			a.console.Detailf("%6d  %s", g.Frames, job.Explain(g))
		}
		return nil
	}
	return cmd
}

func parseProfile(name string, stdin io.Reader) (*profile.Profile, error) {
	var data []byte
	var err error
	if name == "-" {
		data, err = io.ReadAll(stdin)
	} else {
		data, err = os.ReadFile(name)
	}
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(data, []byte("PERFILE2")) {
		return nil, fmt.Errorf("%s is a perf recording, not a profile; use perfsym pprof", job.Name(name))
	}
	p, err := profile.ParseData(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", job.Name(name), err)
	}
	return p, nil
}

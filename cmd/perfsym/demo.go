package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/cmd/internal/demo"
	"github.com/perfsym/perfsym/cmd/internal/report"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export"
)

func demoCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Symbolize a built-in recording, to see what perfsym does",
		Long: `Demo symbolizes a small real recording of a calculator with a JIT compiler. It
prints the top functions, native, kernel and JIT alike, and writes a profile.`,
		Example: `  perfsym demo
  go tool pprof -http localhost:8080 demo.pb.gz`,
		Args: cobra.NoArgs,
	}
	out := output{stdout: a.stdout}
	cmd.Flags().StringVarP(&out.name, "output", "o", "demo.pb.gz", "write the profile to `FILE`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if out.isStdout() {
			return usagef("the table goes to standard output, so -o must name a file")
		}
		if err := demo.Read(cmd.Context(), func(src symbolize.Source) error {
			return report.Write(a.stdout, src, report.Options{NoChildren: true, Top: 10, Screen: console.ScreenOf(a.stdout)})
		}); err != nil {
			return err
		}
		if err := demo.Read(cmd.Context(), func(src symbolize.Source) error {
			return out.write(nil, func(w io.Writer) error { return export.WritePprof(w, src, nil) })
		}); err != nil {
			return err
		}
		a.console.Notef("wrote %s; for a flame graph, run: go tool pprof -http localhost:8080 %[1]s", out.name)
		return nil
	}
	return cmd
}

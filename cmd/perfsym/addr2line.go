package main

import (
	"github.com/spf13/cobra"

	"github.com/perfsym/perfsym/cmd/internal/addr2line"
	"github.com/perfsym/perfsym/cmd/internal/job"
)

func addr2lineCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "addr2line [ADDRESS...]",
		Short: "Turn addresses of a file into source lines, as GNU addr2line does",
		Long: `Addr2line takes the flags of GNU addr2line and prints its format. Addresses are
hexadecimal link-time addresses. Without any, it reads them from standard input
and answers each line at once.`,
		Example: `  perfsym addr2line -e ./server -f -i -C 0x401136
  perfsym addr2line -afi -e ./server < addresses.txt`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var o addr2line.Options
	var symbols job.Symbols
	f := cmd.Flags()
	f.StringVarP(&o.Exe, "exe", "e", "a.out", "look up addresses in `FILE`")
	f.BoolVarP(&o.Addresses, "addresses", "a", false, "print each address before its answer")
	f.BoolVarP(&o.Functions, "functions", "f", false, "print function names")
	f.BoolVarP(&o.Inlines, "inlines", "i", false, "also print the calls that the code was inlined into")
	f.VarPF(&o.Demangle, "demangle", "C", "demangle C++ and Rust names; =gnu-v3 or =rust takes one kind").NoOptDefVal = "true"
	f.StringVarP(&o.Section, "section", "j", "", "take addresses as offsets in the section `NAME`")
	f.BoolVarP(&o.Basenames, "basenames", "s", false, "leave directories out of file names")
	f.BoolVarP(&o.Pretty, "pretty-print", "p", false, "print each position on one line")
	debugFileFlags(cmd, &symbols)
	cmd.RunE = func(cmd *cobra.Command, addrs []string) error {
		so, err := symbols.Options(a.console)
		if err != nil {
			return err
		}
		stdin := a.stdin
		if stream := job.OpenStream(cmd.Context(), "-", stdin); stream != nil {
			defer stream.Close()
			stdin = stream
		}
		job.LimitGarbage(job.Counting)
		return addr2line.Run(cmd.Context(), a.stdout, stdin, addrs, o, *so)
	}
	return cmd
}

package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/perfsym/perfsym/cmd/internal/job"
	"github.com/perfsym/perfsym/cmd/internal/listing"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/symbolize/annotate"
)

func annotateCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "annotate [SYMBOL]",
		Short: "Show the samples of hot functions, instruction by instruction",
		Long: `Annotate disassembles the hottest functions, or those named SYMBOL, and shows each
instruction's share of the function's samples with its source line. If no
function is named SYMBOL, it takes those whose names contain it. It counts one
event: the first that has samples, unless --event chooses another.

It decodes x86-64 and arm64. JIT code needs a jitdump, and the kernel a vmlinux.`,
		Example: `  perfsym annotate
  perfsym annotate -i server.data parse_request
  perfsym annotate --vmlinux vmlinux --json tcp_sendmsg`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var o annotate.Options
	f := cmd.Flags()
	f.IntVarP(&o.Top, "top", "n", 3, "show the `N` hottest functions, or all for 0")
	asJSON := f.Bool("json", false, "print each function as a JSON object on a line")
	noSource := f.Bool("no-source", false, "show source positions without reading their text")
	out := a.outputFlag(cmd)
	j := a.sampleFlags(cmd, oneInput)
	inputs := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) > 1:
			return usagef("annotate takes one symbol, not %d; name the recording with -i", len(args))
		case o.Top < 0:
			return usagef("--top must not be negative")
		case len(args) == 1 && args[0] == "-": // no function has that name
			return inputs(cmd, args)
		case len(args) == 1:
			o.Symbol = args[0]
		}
		return inputs(cmd, nil)
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		style := listing.Options{Screen: out.screen(), NoInline: j.Symbols.NoInline}
		switch {
		case *noSource || *asJSON:
		case j.Symbols.Symfs != "":
			o.Sources = rootfs.Dir(j.Symbols.Symfs)
		default:
			o.Sources = rootfs.Host
		}
		write := listing.Text
		if *asJSON {
			write = listing.JSON
		}
		j.OneEvent = true
		return j.RunOne(cmd.Context(), func(rec *job.Recording) error {
			o.Source = relay.Samples(rec)
			funcs, err := annotate.Funcs(rec.Reader, &o)
			if err != nil {
				return err
			}
			a.console.EndProgress()
			return out.write(j.Files(), func(w io.Writer) error { return write(w, funcs, style) })
		})
	}
	return cmd
}

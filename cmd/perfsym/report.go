package main

import (
	"io"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/perfsym/perfsym/cmd/internal/filter"
	"github.com/perfsym/perfsym/cmd/internal/job"
	"github.com/perfsym/perfsym/cmd/internal/report"
	"github.com/perfsym/perfsym/symbolize"
)

func reportCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report [FILE...]",
		Short: "Print a table of the hottest functions, files, lines or threads",
		Long: `Report prints a table for each event. Self is the share of the samples that fell
in a row's own code; Total adds those in what it called. Several recordings are
merged.`,
		Example: `  perfsym report
  perfsym report --no-children --top 20
  perfsym report --sort command,file
  perfsym report --sort line --pid 812 --time +5,+10
  perfsym report --callers malloc
  perfsym report --off-cpu --sort thread,wait`,
	}
	o := report.Options{Warn: a.warn}
	f := cmd.Flags()
	tableFlags(cmd, &o, "symbol,file")
	f.BoolVar(&o.NoChildren, "no-children", false, "show self shares alone, and order by them")
	f.BoolVarP(&o.Branches, "branches", "b", false, "rank the branches that were taken; needs a recording with -b")
	f.StringVar(&o.Callers, "callers", "", "print the tree of what calls the function `SYMBOL`")
	f.StringVar(&o.Callees, "callees", "", "print the tree of what the function `SYMBOL` calls")
	f.VarP(&o.Stacks, "call-graph", "g", "list the stacks of each row: none or folded, as for perf report")
	out := a.outputFlag(cmd)
	j := a.sampleFlags(cmd, manyInputs)
	perfFlags(cmd, reportPerfFlags...)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		views := []bool{o.Branches, o.Callers != "", o.Callees != "", o.Stacks.On}
		if len(slices.DeleteFunc(views, func(on bool) bool { return !on })) > 1 {
			return usagef("give only one of --branches, --callers, --callees and -g folded")
		}
		if o.Callers+o.Callees != "" && (f.Changed("sort") || f.Changed("top")) {
			return usagef("--sort and --top shape a table; to prune a tree, give --percent-limit or a filter")
		}
		if o.Callers+o.Callees != "" && !f.Changed("percent-limit") {
			o.Limit = 0.5
		}
		if err := prepareTable(cmd, &o, j, out); err != nil {
			return err
		}
		job.LimitGarbage(job.Counting)
		return out.writeSamples(j, func(w io.Writer, src symbolize.Source) error { return report.Write(w, src, o) })
	}
	return cmd
}

// tableFlags gives cmd the flags that shape a table, whose default keys are given.
func tableFlags(cmd *cobra.Command, o *report.Options, keys string) {
	f := cmd.Flags()
	f.VarP(&o.By, "sort", "s", "make rows by these of symbol, file, line, command, thread, cpu, wait, data, cgroup and field:NAME (default "+keys+")")
	f.IntVarP(&o.Top, "top", "n", 0, "show `N` rows, or all for 0 (default what fits the terminal, or all)")
	f.Float64Var(&o.Limit, "percent-limit", 0, "hide rows below `PERCENT` (default 0, or 0.5 in a tree)")
	f.BoolVar(&o.JSON, "json", false, "write each row as a JSON object on a line")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("sort", cobra.FixedCompletions(report.KeyNames(), cobra.ShellCompDirectiveNoFileComp)))
}

// prepareTable completes o from the other flags, and tells j what o needs.
func prepareTable(cmd *cobra.Command, o *report.Options, j *job.Job, out *output) error {
	if o.Top < 0 || !(o.Limit >= 0) {
		return usagef("--top and --percent-limit must not be negative")
	}
	if o.Top == 0 && cmd.Flags().Changed("top") {
		o.Top = -1
	}
	if o.Callers+o.Callees == "" {
		// As in perf, these choose rows, whose shares stay those of all samples.
		o.Files, o.Symbols, j.Filter.Code = j.Filter.Code.Files, j.Filter.Code.Symbols, filter.Code{}
	}
	o.NoInline, o.Screen = j.Symbols.NoInline, out.screen()
	j.Symbols.NoLines = j.Symbols.NoLines || !o.NeedsLines()
	j.Symbols.NoCallers = !o.NeedsCallers()
	return nil
}

var reportPerfFlags = []perfFlag{
	accepted("--stdio, --show-nr-samples, --full-source-path, --skip-empty, --no-group, --modules -m"),
	spelled("--children", "no-children=false"),
	spelled("--branch-stack", "branches"),
	spelled("-d", "dsos"),
	refused("--tui, --gtk, --stdio2", "perfsym web opens a flame graph in the browser"),
	refused("--fields -F, --field-separator -t, --column-widths -w, --show-total-period, --pretty, --stdio-color", "--json gives every number of a row"),
	refused("--hierarchy -H, --inverted -G, --parent -p, --exclude-other -x, --ignore-callees, --max-stack", "--callers SYMBOL and --callees SYMBOL print trees"),
	refused("--header, --header-only, --show-info -I", "perfsym script --header prints the header"),
	refused("--stats, --tasks, --mmaps, --threads -T", "perfsym dump prints the records, and --sort thread ranks threads"),
	refused("--mem-mode", "use --sort data,symbol"),
	refused("--branch-history, --total-cycles", "use --branches"),
	refused("--group, --group-sort-idx", "each event has a table of its own; --event chooses one"),
	refused("--hide-unresolved -U, --symbol-filter", "--symbols and --dsos choose rows"),
	refused("--percentage, --percent-type", "shares are of all the samples that pass the filters"),
	refused("--time-quantum, --switch-on, --switch-off", "--time chooses a time, and perfsym timeline shows all of it"),
	refused("--latency, --parallelism", "--wall shows where each thread's time went"),
	refused("--show-cpu-utilization, --socket-filter", "use --sort file, or --cpu"),
	refused("--ignore-vmlinux", "--kallsyms FILE chooses the kernel's symbols"),
	refused("--ns, --samples, --show-on-off-events, --show-ref-call-graph, --disable-order", "perfsym script prints single samples"),
	refused("--raw-trace", "--sort field:NAME makes rows by a tracepoint's field"),
	refused("--source, --asm-raw, --objdump, --disassembler-style -M, --prefix, --prefix-strip", "perfsym annotate shows instructions"),
}

// withoutBareN removes from the arguments of report a -n that no number follows.
// That is perf's flag for the column of samples, which we always show; ours takes
// a number of rows.
func withoutBareN(args []string) []string {
	i := slices.Index(args, "-n")
	if i < 1 || args[0] != "report" {
		return args
	}
	if i+1 < len(args) {
		if _, err := strconv.ParseInt(args[i+1], 0, 0); err == nil {
			return args
		}
	}
	return slices.Concat(args[:i], args[i+1:])
}

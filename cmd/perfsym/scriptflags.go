package main

import (
	"github.com/spf13/pflag"

	"github.com/perfsym/perfsym/symbolize/export"
)

// scriptTextFlags returns the flags that shape the text of script.
func scriptTextFlags(o *export.ScriptOptions) *pflag.FlagSet {
	f := pflag.NewFlagSet("text", pflag.ContinueOnError)
	f.SortFlags = false
	f.StringArrayVarP(&o.Fields, "fields", "F", nil, "print these `FIELDS`, as in comm,ip,sym or +pid,-period or trace:time,trace")
	f.BoolVar(&o.Header, "header", false, "start with comments on the recording")
	f.BoolVar(&o.Nanoseconds, "ns", false, "print times to the nanosecond")
	f.IntVar(&o.MaxStack, "max-stack", 0, "print only the innermost `N` frames of a stack")
	f.BoolVarP(&o.NoStacks, "hide-call-graph", "G", false, "print no stacks")
	f.BoolVar(&o.ShowMmaps, "show-mmap-events", false, "also print new maps")
	f.BoolVar(&o.ShowTasks, "show-task-events", false, "also print forks, new names and exits")
	f.BoolVar(&o.ShowSwitches, "show-switch-events", false, "also print context switches")
	f.BoolVar(&o.ShowLost, "show-lost-events", false, "also print where records were lost")
	return f
}

// firstChanged returns the name of a flag of set that was given, or nothing.
func firstChanged(set *pflag.FlagSet) (name string) {
	set.VisitAll(func(f *pflag.Flag) {
		if f.Changed && name == "" {
			name = f.Name
		}
	})
	return name
}

// scriptPerfFlags is the table for perf script.
var scriptPerfFlags = []perfFlag{
	accepted("--merge-callchains"),
	refused("--script -s, --gen-script -g, --list -l, --dlfilter, --dlarg, --list-dlfilters", "give the output of --json to a program of your own"),
	refused("--all-cpus -a", "pipe perfsym record -a -o - into perfsym script -"),
	refused("--debug-mode -d", "lost and late records always give a warning; --strict fails on damage"),
	refused("--header-only, --show-info -I", "perfsym dump --header-only prints the whole header"),
	refused("--show-bpf-events, --show-cgroup-events, --show-namespace-events, --show-round-events, --show-text-poke-events",
		"perfsym dump --sort prints every record"),
	refused("--show-kernel-path", "perfsym buildid says where files were found"),
	refused("--Latency -L", "report --sort field:common_flags counts by a tracepoint's flags"),
	refused("--reltime, --deltatime", "--ns and --json give exact times to subtract"),
	refused("--switch-on, --switch-off, --show-on-off-events", "--time chooses ranges of time"),
	refused("--per-event-dump", "use --event NAME -o FILE for each event"),
	refused("--addr-range", "--symbols chooses samples by function"),
	refused("--stop-bt", "--max-stack shortens stacks"),
	refused("--full-source-path", "--json gives the full path of each source file"),
	refused("--call-trace, --call-ret-trace, --insn-trace, --xed, --max-blocks, --graph-function",
		"instruction traces are not decoded; -F brstacksym prints sampled branches, and perfsym annotate disassembles"),
	refused("--guest-code, --guestkallsyms, --guestmodules, --guestmount, --guestvmlinux", "code in a guest is not named; record inside the guest"),
}

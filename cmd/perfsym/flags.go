package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/perfsym/perfsym/cmd/internal/filter"
	"github.com/perfsym/perfsym/cmd/internal/job"
)

// How many recordings a command reads.
const (
	oneInput   = false
	manyInputs = true
)

// sampleFlags gives cmd all flags of a command that reads samples. The job is
// complete when cmd.RunE is called. Most commands then call [output.writeSamples].
func (a *app) sampleFlags(cmd *cobra.Command, many bool) *job.Job {
	j := &job.Job{Stdin: a.stdin, Console: a.console}
	a.inputFlags(cmd, &j.Inputs, many)
	strictFlag(cmd, j)
	filterFlags(cmd, &j.Filter)
	symbolFlags(cmd, &j.Symbols)
	cmd.Flags().BoolVar(&j.Symbols.OffCPU, "off-cpu", false, "show where threads wait: each time off the CPU is a sample of the event off-cpu")
	cmd.Flags().BoolVar(&j.Symbols.Wall, "wall", false, "join the waits and the clock's samples in one event, wall")
	perfFlags(cmd, samplePerfFlags...)
	return j
}

// inputFlags gives cmd the flag -i and sets cmd.Args, so that by the time
// cmd.RunE is called, inputs names at least one recording. "-" is standard input.
func (a *app) inputFlags(cmd *cobra.Command, inputs *[]string, many bool) {
	help := "read the recording `FILE`, or - for standard input (default perf.data)"
	if many {
		help += "; may be repeated"
	}
	cmd.Flags().StringArrayVarP(inputs, "input", "i", nil, help)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		*inputs = append(*inputs, args...)
		stdin := slices.Index(*inputs, "-")
		switch {
		case len(*inputs) == 0:
			*inputs = []string{"perf.data"}
		case len(*inputs) > 1 && !many:
			return usagef("%s reads one recording, not %d", cmd.Name(), len(*inputs))
		case stdin >= 0 && slices.Contains((*inputs)[stdin+1:], "-"):
			return usagef("standard input can be read only once")
		}
		return nil
	}
}

// symbolFlags gives cmd the flags that say where names come from.
func symbolFlags(cmd *cobra.Command, s *job.Symbols) {
	f := cmd.Flags()
	fileFlags(cmd, s)
	f.BoolVar(&s.NoInline, "no-inline", false, "leave inlined calls out of stacks")
	detailFlags(cmd, s)
	f.BoolVar(&s.MergeTiers, "merge-tiers", false, "give all compilation tiers of a JIT function one name")
}

// detailFlags gives cmd those of the symbol flags that ask for less of each address.
func detailFlags(cmd *cobra.Command, s *job.Symbols) {
	f := cmd.Flags()
	f.BoolVar(&s.NoLines, "no-lines", false, "read no line tables: no source positions and no inlined calls")
	f.BoolVar(&s.NoDemangle, "no-demangle", false, "keep C++ and Rust names as the linker has them")
}

// fileFlags gives cmd those of the symbol flags that say where files are.
func fileFlags(cmd *cobra.Command, s *job.Symbols) {
	jitFlags(cmd, s)
	debugFileFlags(cmd, s)
	kernelFlags(cmd, s)
}

// kernelFlags gives cmd those of the symbol flags that name the kernel's files.
func kernelFlags(cmd *cobra.Command, s *job.Symbols) {
	f := cmd.Flags()
	f.StringVar(&s.Kallsyms, "kallsyms", "", "take kernel symbols from `FILE`, a copy of /proc/kallsyms")
	f.StringVar(&s.Vmlinux, "vmlinux", "", "take kernel symbols and lines from `FILE`")
}

// debugFileFlags gives cmd those of the symbol flags that say where debug files are.
func debugFileFlags(cmd *cobra.Command, s *job.Symbols) {
	f := cmd.Flags()
	f.StringArrayVar(&s.DebugDirs, "debug-dir", nil, "also look for debug files in `DIR`; may be repeated")
	f.BoolVar(&s.Debuginfod, "debuginfod", false, "fetch missing files from the servers in $DEBUGINFOD_URLS")
	cobra.CheckErr(cmd.MarkFlagDirname("debug-dir"))
}

// jitFlags gives cmd those of the symbol flags that say where jitdumps are.
func jitFlags(cmd *cobra.Command, s *job.Symbols) {
	symfsFlag(cmd, s)
	f := cmd.Flags()
	f.StringArrayVar(&s.JITDirs, "jit-dir", nil, "first look for jitdumps and perf maps in `DIR`; may be repeated")
	f.BoolVar(&s.TrustFiles, "trust-files", false, "use files whose inodes or times say that they changed since they were recorded")
	cobra.CheckErr(cmd.MarkFlagDirname("jit-dir"))
}

func symfsFlag(cmd *cobra.Command, s *job.Symbols) {
	cmd.Flags().StringVar(&s.Symfs, "symfs", "", "find the profiled machine's files below `DIR`")
	cobra.CheckErr(cmd.MarkFlagDirname("symfs"))
}

func strictFlag(cmd *cobra.Command, j *job.Job) {
	cmd.Flags().BoolVar(&j.Strict, "strict", false, "fail if a recording, jitdump or symbol list is cut or damaged")
}

func filterFlags(cmd *cobra.Command, s *filter.Filter) {
	f := cmd.Flags()
	f.Var(&s.PIDs, "pid", "only these processes, as in 812,900-910")
	f.Var(&s.TIDs, "tid", "only these threads")
	f.Var(&s.Comms, "comm", "only threads with one of these `NAMES`")
	f.Var(&s.CPUs, "cpu", "only these CPUs; needs perf record -a or --sample-cpu")
	f.StringSliceVar(&s.Cgroups, "cgroup", nil, "only threads in or below the control groups with these `PATHS`; needs perf record --all-cgroups")
	f.Var(&s.Code.Files, "dsos", "only samples that fell in these files, by path or by name")
	f.VarP(&s.Code.Symbols, "symbols", "S", "only samples that fell in these functions")
	f.Var(&s.Events, "event", "only these events, as in cycles,instructions")
	f.Var(&s.Times, "time", "only this time, in seconds as script prints them; +1,+2.5 counts from the first sample")
	f.Func("spe-event", "only Arm SPE samples with one of these `EVENTS`, as in cache-miss,tlb-miss,mispredict", s.SPE.AddEvents)
	f.BoolVar(&s.SPE.Latency, "spe-latency", false, "only Arm SPE samples, each weighed by its latency in cycles")
	for _, name := range []string{"pid", "tid", "comm", "cpu", "cgroup", "symbols", "event", "time", "spe-event"} {
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.NoFileCompletions))
	}
}

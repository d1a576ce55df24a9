package main

import (
	"github.com/spf13/cobra"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/cmd/internal/record"
	"github.com/perfsym/perfsym/internal/cpulist"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/perfdata/capture"
)

func recordCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "record [flags] [--] [COMMAND [ARG...]]",
		Short: "Record a profile, without perf",
		Long: `Record samples a command and its children, running processes or whole CPUs, and
writes a perf.data file that perf can read too. With -p, -t, -a or -C, a command
only sets how long to record. Ctrl-C completes the file. The exit status is the
command's.`,
		Example: `  perfsym record -g -- ./server --port 8080
  perfsym record -F 99 -p 812 --duration 30s
  perfsym record --off-cpu --call-graph dwarf -- ./server
  perfsym record -e syscalls:sys_enter_write --filter 'fd == 2' -g -- ./server
  perfsym record -g -o - -- node --perf-prof app.js | perfsym pprof -i - -o cpu.pb.gz`,
	}
	j := &record.Job{Stdin: a.stdin, Stdout: a.stdout, Stderr: a.stderr, Console: a.console}
	o := &j.Capture
	f := cmd.Flags()
	f.SetInterspersed(false) // flags after the command's name are its own
	f.StringArrayVarP(&o.Events, "event", "e", nil, "sample these `EVENTS`, as in cycles:u,sched:sched_* or {cycles,instructions}:S (default cycles)")
	f.Func("filter", "sample the tracepoints of the last -e only if `CONDITION` holds, as in 'fd == 1'", j.AddFilter)
	f.BoolVar(&o.OffCPU, "off-cpu", false, "record where threads wait, for the --off-cpu and --wall of other commands")
	f.BoolVar(&o.SwitchEvents, "switch-events", false, "record when threads leave and enter a CPU")
	data := f.BoolP("data", "d", false, "record the address and the source of each sample's data")
	weight := f.BoolP("weight", "W", false, "record each sample's weight, such as its latency")
	anyBranch := f.BoolP("branch-any", "b", false, "record the latest branches with each sample")
	f.FuncP("branch-filter", "j", "record the latest branches of these `KINDS`, as in any_call,u", j.SetBranches)
	allUser := f.Bool("all-user", false, "sample only user code")
	allKernel := f.Bool("all-kernel", false, "sample only the kernel")
	f.FuncP("freq", "F", "take `N` samples a second, as in 99, 1k or max (default 4000)", j.SetFrequency)
	f.Uint64VarP(&o.Period, "count", "c", 0, "take a sample every `N` events")
	stacks := f.BoolP("stacks", "g", false, "record call stacks, by frame pointers unless --call-graph says otherwise")
	f.Func("call-graph", "record call stacks by `METHOD`: fp, dwarf, or dwarf,BYTES of stack", j.SetCallGraph)
	userStacks := f.Bool("user-callchains", false, "leave the kernel's frames out of call stacks")
	kernelStacks := f.Bool("kernel-callchains", false, "leave the frames of user code out of call stacks")
	f.IntSliceVarP(&o.PIDs, "pid", "p", nil, "record these running processes")
	f.IntSliceVarP(&o.TIDs, "tid", "t", nil, "record these running threads")
	f.BoolVarP(&o.NoInherit, "no-inherit", "i", false, "leave out new threads and children")
	f.BoolVarP(&o.AllCPUs, "all-cpus", "a", false, "record everything that runs")
	f.FuncP("cpu", "C", "record everything that runs on these `CPUS`, as in 0-3,8", func(list string) (err error) {
		o.CPUs, err = cpulist.Parse(list)
		return err
	})
	f.FuncP("delay", "D", "begin to sample after this `TIME`, in milliseconds or as in 2s", j.SetDelay)
	f.FuncP("clockid", "k", "take times from `CLOCK`: mono, raw, boot, real or tai (default mono)", j.SetClock)
	noCache := f.BoolP("no-buildid-cache", "N", false, "do not keep the sampled binaries in the build-ID cache, ~/.debug")
	f.Func("duration", "stop after this `TIME`, as in 30s, and end the command", j.SetDuration)
	f.StringVarP(&j.Output, "output", "o", "perf.data", "write to `FILE`, or - for standard output; an existing file becomes FILE.old")
	f.IntVarP(&j.Compression, "compression-level", "z", 0, "compress with zstd, at a `LEVEL` from 1 to 22")
	f.Lookup("compression-level").NoOptDefVal = "1"
	f.FuncP("mmap-pages", "m", "give each CPU a ring of this `SIZE`, in pages or as in 8M", j.SetRingSize)
	perfFlags(cmd, recordPerfFlags...)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		j.Command = args
		switch cpuWide := o.AllCPUs || o.CPUs != nil; {
		case len(args) == 0 && o.PIDs == nil && o.TIDs == nil && !cpuWide:
			return usagef("nothing to record: give a command, -p, -t, -a or -C")
		case o.PIDs != nil && cpuWide:
			return usagef("-p does not go with -a or -C")
		case o.TIDs != nil && (cpuWide || o.PIDs != nil):
			return usagef("-t does not go with -p, -a or -C")
		case *allUser && *allKernel:
			return usagef("--all-user does not go with --all-kernel")
		case *userStacks && *kernelStacks:
			return usagef("--user-callchains does not go with --kernel-callchains")
		case *anyBranch && o.Branches != 0:
			return usagef("-b does not go with -j")
		case o.Frequency != 0 && o.Period != 0:
			return usagef("-F does not go with -c")
		case j.Compression < 0 || j.Compression > 22:
			return usagef("the level of -z is %d, not from 1 to 22", j.Compression)
		}
		if *stacks && o.CallGraph == capture.NoCallGraph {
			o.CallGraph = capture.FramePointers
		}
		if *data {
			o.Fields |= perfdata.SampleAddr | perfdata.SampleDataSrc
		}
		if *weight {
			o.Fields |= perfdata.SampleWeight
		}
		if *anyBranch {
			o.Branches = perfdata.BranchAny
		}
		if !*noCache {
			o.Cache = buildid.NewCache("")
		}
		o.Mode, o.StackMode = onlyMode(*allUser, *allKernel), onlyMode(*userStacks, *kernelStacks)
		status, err := j.Run(cmd.Context())
		if err == nil && status != 0 {
			return exitStatus(status)
		}
		return err
	}
	return cmd
}

// onlyMode returns the code that a pair of flags restricts something to.
func onlyMode(user, kernel bool) perfdata.Mode {
	switch {
	case user:
		return perfdata.ModeUser
	case kernel:
		return perfdata.ModeKernel
	}
	return perfdata.ModeUnknown
}

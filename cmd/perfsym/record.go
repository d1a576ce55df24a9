package main

import (
	"github.com/spf13/cobra"

	"github.com/perfsym/perfsym/cmd/internal/record"
	"github.com/perfsym/perfsym/internal/cpulist"
	"github.com/perfsym/perfsym/perfdata/capture"
)

func init() { commands = append(commands, recordCommand) }

func recordCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "record [flags] [--] [COMMAND [ARG...]]",
		Short: "Record a profile, without perf",
		Long: `Record samples a command and its children, running processes or whole CPUs, and
writes a perf.data file that perf can read too. With -p, -a or -C, a command only
sets how long to record. Ctrl-C completes the file. The exit status is the
command's.`,
		Example: `  perfsym record -g -- ./server --port 8080
  perfsym record -F 99 -p 812 --duration 30s
  perfsym record -g -o - -- node --perf-prof app.js | perfsym pprof -i - -o cpu.pb.gz`,
	}
	j := &record.Job{Stdin: a.stdin, Stdout: a.stdout, Stderr: a.stderr, Console: a.console}
	o := &j.Capture
	f := cmd.Flags()
	f.SetInterspersed(false) // flags after the command's name are its own
	f.StringArrayVarP(&o.Events, "event", "e", nil, "sample these `EVENTS`, as in cycles:u,page-faults (default cycles)")
	f.FuncP("freq", "F", "take `N` samples a second, or max (default 4000)", j.SetFrequency)
	f.Uint64VarP(&o.Period, "count", "c", 0, "take a sample every `N` events")
	stacks := f.BoolP("stacks", "g", false, "record call stacks, by frame pointers unless --call-graph says otherwise")
	f.Func("call-graph", "record call stacks by `METHOD`: fp, dwarf, or dwarf,BYTES of stack", j.SetCallGraph)
	f.IntSliceVarP(&o.PIDs, "pid", "p", nil, "record these running processes")
	f.BoolVarP(&o.AllCPUs, "all-cpus", "a", false, "record everything that runs")
	f.FuncP("cpu", "C", "record everything that runs on these `CPUS`, as in 0-3,8", func(list string) (err error) {
		o.CPUs, err = cpulist.Parse(list)
		return err
	})
	f.Func("duration", "stop after this `TIME`, as in 30s, and end the command", j.SetDuration)
	f.StringVarP(&j.Output, "output", "o", "perf.data", "write to `FILE`, or - for standard output; an existing file becomes FILE.old")
	f.IntVarP(&j.Compression, "compression-level", "z", 0, "compress with zstd, at a `LEVEL` from 1 to 22")
	f.Lookup("compression-level").NoOptDefVal = "1"
	f.FuncP("mmap-pages", "m", "give each CPU a ring of this `SIZE`, in pages or as in 8M", j.SetRingSize)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		j.Command = args
		switch cpuWide := o.AllCPUs || o.CPUs != nil; {
		case len(args) == 0 && o.PIDs == nil && !cpuWide:
			return usagef("nothing to record: give a command, -p, -a or -C")
		case o.PIDs != nil && cpuWide:
			return usagef("-p does not go with -a or -C")
		case o.Frequency != 0 && o.Period != 0:
			return usagef("-F does not go with -c")
		case j.Compression < 0 || j.Compression > 22:
			return usagef("the level of -z is %d, not from 1 to 22", j.Compression)
		}
		if *stacks && o.CallGraph == capture.NoCallGraph {
			o.CallGraph = capture.FramePointers
		}
		status, err := j.Run(cmd.Context())
		if err == nil && status != 0 {
			return exitStatus(status)
		}
		return err
	}
	return cmd
}

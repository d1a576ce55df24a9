package capture

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/perfsym/perfsym/perfdata"
)

const kernelAdvice = "set the sysctl kernel.perf_event_paranoid to 1 or get CAP_PERFMON"

// refusal explains why the kernel will not open an event, naming the setting
// to change.
func (r *recorder) refusal(e *event, err error) error {
	errno, _ := errors.AsType[syscall.Errno](err)
	const noBranches = "this machine cannot record these branches; that takes a PMU with LBR, BRS or BRBE, which most virtual machines lack"
	var advice string
	switch errno {
	case syscall.EACCES, syscall.EPERM:
		advice = r.permissionAdvice(e)
	case syscall.EMFILE, syscall.ENFILE:
		advice = "each event needs a descriptor per thread and CPU; raise the limit with ulimit -n"
	case syscall.ENOSYS:
		advice = "the kernel needs CONFIG_PERF_EVENTS, and a sandbox must allow perf_event_open"
	case syscall.ESRCH:
		advice = "the process has exited"
	case syscall.EBUSY:
		advice = "another program has the PMU to itself"
	case syscall.ENOENT, syscall.ENXIO, syscall.ENODEV:
		advice = "this machine does not have the event; cpu-clock needs no hardware"
		if e.branches {
			advice = noBranches
		}
	case syscall.EINVAL, syscall.EOPNOTSUPP, syscall.E2BIG:
		advice = "its PMU may be able to count but not to sample; cpu-clock can"
		switch {
		case e.branches:
			advice = noBranches
		case e.reads && !r.opts.cpuWide() && (r.opts.launches() || r.opts.inherits()):
			advice = "before Linux 6.12, the modifier S works only for whole CPUs, or for running threads without their children"
		case e.pmu == perfdata.EventTracepoint:
			advice = "the kernel cannot sample this tracepoint in this way"
		case e.pmu != perfdata.EventSoftware && (!e.anyLevel() || e.noIdle):
			advice = "its PMU may not tell user code from the kernel's; " +
				"drop the modifiers, and set the sysctl kernel.perf_event_paranoid to 1 or less"
		case e.pmu == perfdata.EventSoftware && r.opts.CallGraph == DWARF:
			advice = "the kernel may be unable to copy stacks; use frame pointers"
		}
	default:
		return fmt.Errorf("capture: opening event %s: %w", e.name, err)
	}
	return fmt.Errorf("capture: opening event %s: %w: %s", e.name, err, advice)
}

func (r *recorder) permissionAdvice(e *event) string {
	what, need := "profiling", 2
	switch {
	case e.pmu == perfdata.EventTracepoint && (r.opts.cpuWide() || !strings.HasPrefix(e.name, "syscalls:")):
		what, need = "reading this tracepoint's fields", -1
	case r.opts.cpuWide():
		what, need = "recording whole CPUs", 0
	case e.kernel || e.hypervisor:
		what, need = "sampling the kernel", 1
	}
	switch have, ok := sysctl(r.kernel, "perf_event_paranoid"); {
	case ok && have > need:
		return fmt.Sprintf("the sysctl kernel.perf_event_paranoid is %d; %s needs %d or less, or CAP_PERFMON", have, what, need)
	case r.opts.attaches():
		return "attaching needs the process's own user, or CAP_PERFMON or CAP_SYS_PTRACE"
	}
	return "kernel.perf_event_paranoid allows it, so check the seccomp or SELinux policy; a container needs CAP_PERFMON"
}

package capture

import (
	"errors"
	"fmt"
	"os/exec"
	"time"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/perfdata"
)

// Options say what to record. They must name a target: Cmd, PIDs, TIDs, CPUs or
// AllCPUs. For the other fields, zero means the default.
type Options struct {
	_ [0]func()

	// Cmd is a command for Start to start. It is recorded from its exec on,
	// with all its descendants, and its exit ends the recording. With another
	// target it only sets how long that is recorded. The caller must wait for
	// the command; the Stream never signals it.
	Cmd *exec.Cmd
	// PIDs are running processes. They are recorded with all their threads and
	// the children that they start from now on, until all of them have exited.
	PIDs []int
	// TIDs are running threads. They alone are recorded, until all of them
	// have exited. They do not go with PIDs.
	TIDs []int
	// CPUs and AllCPUs record whatever runs on some CPUs, or on all. They do
	// not go with PIDs or TIDs.
	CPUs    []int
	AllCPUs bool
	// NoInherit leaves out the threads and children that Cmd or PIDs start.
	NoInherit bool
	// Delay is how long after Start the sampling begins.
	Delay time.Duration

	// Events are lists in perf's syntax, such as "cycles:u,page-faults",
	// "cpu/event=0x3c,period=100000/", "sched:sched_*" or
	// "{cycles,instructions}:S". The default is "cycles", or with OffCPU
	// "cpu-clock". Tracepoints need a mounted tracefs.
	Events []string
	// Filters[i], if there is one and it is not empty, is a condition on the
	// fields of the tracepoints in Events[i], such as "fd == 1 && count > 9".
	Filters []string
	// Frequency is in samples per second, 4000 by default. Period instead asks
	// for a sample every so many events. With neither, a tracepoint gives a
	// sample each time.
	Frequency int
	Period    uint64
	// Mode, if it is [perfdata.ModeUser] or [perfdata.ModeKernel], restricts
	// all Events to that code, whatever their modifiers say.
	Mode perfdata.Mode
	// Clock names the clock of the times: "monotonic", which is the default and
	// that of jitdumps, "monotonic_raw", "boottime", "realtime" or "tai".
	Clock string

	// SwitchEvents records when each thread leaves and enters a CPU.
	SwitchEvents bool
	// OffCPU records what a reader needs to tell where threads wait: the
	// records of SwitchEvents, and a stack at each switch. It makes
	// [FramePointers] the default CallGraph. Without the right to sample the
	// kernel those stacks are dropped; see [Stream.Dropped].
	OffCPU bool
	// Fields adds to each sample any of [perfdata.SampleAddr],
	// [perfdata.SampleDataSrc] and [perfdata.SampleWeight]. With SampleAddr,
	// mappings of data are recorded too.
	Fields perfdata.SampleType
	// Branches adds the latest branches of some kinds, such as
	// [perfdata.BranchAny], to the samples of hardware events.
	Branches perfdata.BranchSampleType

	CallGraph CallGraph
	// StackMode, if it is [perfdata.ModeUser] or [perfdata.ModeKernel],
	// restricts call stacks to the frames of that code.
	StackMode perfdata.Mode
	// StackSize is how many bytes of the stack a sample copies with [DWARF]:
	// 8192 by default and at most 65528.
	StackSize int
	// RingSize is the size in bytes of each CPU's buffer, rounded up to a power
	// of two. The default is 512 KiB, or with [DWARF] 4 MiB.
	RingSize int

	// Cache, if not nil, gets a copy of each program and library of the sampled
	// processes when the recording ends, so that the samples keep their names
	// after a rebuild. [Stream.Stop] waits for the copies, and then
	// [Stream.Dropped] lists those that failed.
	Cache *buildid.Cache
}

// A CallGraph is a way to record call stacks.
type CallGraph int

// The ways to record call stacks.
const (
	NoCallGraph   CallGraph = iota
	FramePointers           // the kernel follows frame pointers
	DWARF                   // samples hold registers and stack, to be unwound later
)

const (
	maxStackSize = 65528 // the most that leaves the size of a record in 16 bits
	maxRingSize  = 1 << 30

	optionalFields = perfdata.SampleAddr | perfdata.SampleDataSrc | perfdata.SampleWeight
)

// clockIDs has Linux's numbers for the values of Options.Clock.
var clockIDs = map[string]int32{"": 1, "monotonic": 1, "realtime": 0, "monotonic_raw": 4, "boottime": 7, "tai": 11}

func (o *Options) check() error {
	if o == nil || o.Cmd == nil && o.launches() {
		return errors.New("capture: nothing to record: give a command, a process or CPUs")
	}
	_, knownClock := clockIDs[o.Clock]
	isLevel := func(m perfdata.Mode) bool {
		return m == perfdata.ModeUnknown || m == perfdata.ModeUser || m == perfdata.ModeKernel
	}
	var fault string
	switch {
	case o.attaches() && o.cpuWide():
		fault = "give processes or CPUs, not both"
	case len(o.PIDs) > 0 && len(o.TIDs) > 0:
		fault = "give processes or threads, not both"
	case o.Delay < 0:
		fault = fmt.Sprintf("the delay %v is negative", o.Delay)
	case len(o.Filters) > len(o.Events):
		fault = fmt.Sprintf("there are %d filters for %d lists of events", len(o.Filters), len(o.Events))
	case o.Frequency != 0 && o.Period != 0:
		fault = "give a frequency or a period, not both"
	case o.Frequency < 0:
		fault = fmt.Sprintf("the frequency %d is negative", o.Frequency)
	case o.Period>>63 != 0:
		fault = fmt.Sprintf("the period %d does not fit in 63 bits", o.Period)
	case !isLevel(o.Mode) || !isLevel(o.StackMode):
		fault = "samples and stacks can be restricted only to user code or to the kernel"
	case !knownClock:
		fault = fmt.Sprintf("unknown clock %q; there are monotonic, monotonic_raw, boottime, realtime and tai", o.Clock)
	case o.Fields&^optionalFields != 0:
		fault = fmt.Sprintf("the fields %v cannot be added to samples, only %v", o.Fields&^optionalFields, optionalFields)
	case o.CallGraph < NoCallGraph || o.CallGraph > DWARF:
		fault = fmt.Sprintf("unknown kind of call graph %d", o.CallGraph)
	case o.StackSize < 0 || o.StackSize > maxStackSize:
		fault = fmt.Sprintf("the stack size %d is not between 0 and %d", o.StackSize, maxStackSize)
	case o.RingSize < 0 || o.RingSize > maxRingSize:
		fault = fmt.Sprintf("the ring size %d is not between 0 and %d", o.RingSize, maxRingSize)
	default:
		return nil
	}
	return errors.New("capture: " + fault)
}

func (o *Options) cpuWide() bool { return o.AllCPUs || len(o.CPUs) > 0 }

func (o *Options) attaches() bool { return len(o.PIDs) > 0 || len(o.TIDs) > 0 }

// launches reports whether the command is the target, and not just a timer.
func (o *Options) launches() bool { return !o.attaches() && !o.cpuWide() }

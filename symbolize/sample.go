package symbolize

import (
	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/perfdata/armspe"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// A Source is a stream of samples in time order. [Reader] is one; wrap it to
// filter samples. A wrapper should embed a Source
// and not a *Reader, whose All method would bypass the wrapper's Next.
type Source interface {
	// Info describes the recording. A pipe may tell more as it is read.
	Info() *perfdata.Info
	// Next returns the next sample, or [io.EOF] after the last.
	Next() (*Sample, error)
}

// A Sample is one symbolized sample. It is valid until the next one is read.
// What it points to, Branches, Printed, Raw and SPE aside, never changes and may be kept and shared.
type Sample struct {
	_ [0]func()

	Event  *perfdata.Event
	Thread *maps.Thread // never nil
	CPU    int          // -1 if unknown
	Time   uint64       // in nanoseconds of the recording's clock; 0 if unknown
	Period uint64       // how many events the sample stands for
	Leaf   *Frame       // the sampled address; the same as Stack.Frames[0]
	Stack  *Stack       // never nil

	// Wait is set if the sample is a time off the CPU, which ended at Time and
	// lasted for Period; see [Options.OffCPU].
	Wait Wait
	// Branches are the last branches that the processor took, newest first.
	Branches []Branch
	// Data is the address of the data that the sampled code used, or nil. Its
	// Symbol is the variable that holds it.
	Data *Frame
	// Cgroup is the path of the thread's control group; empty if not recorded.
	Cgroup string
	// Printed names those addresses in a tracepoint's fields that lie in the kernel
	// and that its format prints as functions, with %ps or %pS.
	Printed []*Frame

	// Raw is the record behind the sample, or nil if the sample was decoded
	// from a trace or made from switch records.
	Raw *perfdata.Sample
	// SPE is nil unless the sample was decoded from an Arm SPE trace.
	SPE *SPE
}

// A Branch is a jump, a call or a return that the processor took.
type Branch struct {
	_ [0]func()

	From, To     *Frame
	Mispredicted bool
	Cycles       int // since the branch before; 0 if unknown
}

// A Stack is a call stack. Equal stacks often share a pointer, but not always.
type Stack struct {
	Frames    []*Frame // leaf first; never empty
	Truncated bool     // the stack is known to have had more frames
}

// A Frame is one address of a stack and what is known about it. Equal frames
// nearly always share a pointer.
type Frame struct {
	Addr uint64    // as recorded
	Map  *maps.Map // nil if Addr is unmapped; for JIT code, just the function
	// BuildID is that of Map's file. Where the map record has none, a [Reader]
	// takes it from the recording's header or from a file that is proved to be
	// the one. It is empty if unknown or refuted.
	BuildID buildid.ID

	Symbol *objfile.Symbol // the enclosing function; nil if and only if Reason is set
	Offset uint64          // of Addr from the start of Symbol, or from Start

	// Start is set only without a Symbol, as in a stripped program. It is the
	// link-time address of the enclosing function, if the file's unwind table
	// gives its bounds, and otherwise 0.
	Start uint64

	// Lines are the source positions of Addr: the innermost inlined call
	// first, the enclosing function last. They are empty if unknown.
	Lines []objfile.Line

	Mode perfdata.Mode // the address space of Addr
	// Caller reports that Addr is a return address. Map, Symbol and Lines
	// then describe Addr-1, which is inside the call.
	Caller bool
	Reason Reason // why the frame has no Symbol
}

// Name returns the name of the enclosing function, or "[unknown]".
func (f *Frame) Name() string {
	if f.Symbol == nil {
		return "[unknown]"
	}
	return f.Symbol.Name
}

// pc returns the address that f describes.
func (f *Frame) pc() uint64 {
	if f.Caller {
		return f.Addr - 1
	}
	return f.Addr
}

// SPE describes an operation that Arm's Statistical Profiling Extension sampled.
type SPE struct {
	armspe.Record
	// SourceName is the name of Source on the CPU that ran the operation, as
	// from [armspe.Source.Name]. It is empty if the record has no source.
	SourceName string
}

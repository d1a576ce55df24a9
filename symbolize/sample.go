package symbolize

import (
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/perfdata/armspe"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// A Source is a stream of samples in time order. [Reader] is one; wrap it to
// filter samples or to cut them into windows. A wrapper should embed a Source
// and not a *Reader, whose All method would bypass the wrapper's Next.
type Source interface {
	// Info describes the recording. A pipe may tell more as it is read.
	Info() *perfdata.Info
	// Next returns the next sample, or [io.EOF] after the last.
	Next() (*Sample, error)
}

// A Sample is one symbolized sample. It is valid until the next one is read.
// What it points to, Raw and SPE aside, never changes and may be kept and shared.
type Sample struct {
	_ [0]func()

	Event  *perfdata.Event
	Thread *maps.Thread // never nil
	CPU    int          // -1 if unknown
	Time   uint64       // in nanoseconds of the recording's clock; 0 if unknown
	Period uint64       // how many events the sample stands for
	Leaf   *Frame       // the sampled address; the same as Stack.Frames[0]
	Stack  *Stack       // never nil

	// Raw is the record behind the sample, or nil if the sample was decoded
	// from a trace.
	Raw *perfdata.Sample
	// SPE is nil unless the sample was decoded from an Arm SPE trace.
	SPE *SPE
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

	Symbol *objfile.Symbol // the enclosing function; nil if and only if Reason is set
	Offset uint64          // of Addr from the start of Symbol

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

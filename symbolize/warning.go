package symbolize

import "github.com/perfsym/perfsym/symbolize/internal/miss"

// A Warning is trouble that costs part of the result.
type Warning struct {
	Kind WarningKind
	Path string // the file concerned, if any
	Err  error  // what happened, and what to do about it
}

// String returns the warning as one sentence. It may hold names from the
// recording, which can have any bytes.
func (w Warning) String() string {
	switch {
	case w.Err == nil:
		return w.Path
	case w.Path == "":
		return w.Err.Error()
	}
	return w.Path + ": " + w.Err.Error()
}

// A WarningKind is the sort of a [Warning]. More kinds may be added.
type WarningKind int

// The kinds of warning.
const (
	WarnDamage = WarningKind(miss.WarnDamage) // the recording, a jitdump or a symbol list is cut or damaged
	WarnLost   = WarningKind(miss.WarnLost)   // the kernel dropped samples or other records
	WarnOrder  = WarningKind(miss.WarnOrder)  // records came too late to be put in time order
	WarnFile   = WarningKind(miss.WarnFile)   // a file that has samples is missing or unusable
	WarnJIT    = WarningKind(miss.WarnJIT)    // JIT code has no names, or names that rest on a guess
	WarnStack  = WarningKind(miss.WarnStack)  // stacks end early
	WarnTrace  = WarningKind(miss.WarnTrace)  // a hardware trace or a tracepoint is not decoded, or lacks something
	WarnWait   = WarningKind(miss.WarnWait)   // switch records are unused, or time off the CPU cannot be shown
)

// warnOnce returns a function that tells warn, which may be nil, of each
// distinct warning once.
func warnOnce(warn func(Warning)) miss.Warn {
	if warn == nil {
		return miss.Ignore
	}
	return miss.Once(func(kind miss.Kind, path string, err error) { warn(Warning{WarningKind(kind), path, err}) })
}

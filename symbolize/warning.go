package symbolize

// A Warning is trouble that costs part of the result.
type Warning struct {
	Kind WarningKind
	Path string // the file concerned, if any
	Err  error  // what happened, and what to do about it
}

// String returns the warning as one sentence. It may hold names from the
// recording, which can have any bytes.
func (w Warning) String() string {
	if w.Path == "" {
		return w.Err.Error()
	}
	return w.Path + ": " + w.Err.Error()
}

// A WarningKind is the sort of a [Warning]. More kinds may be added.
type WarningKind int

// The kinds of warning.
const (
	WarnDamage WarningKind = iota + 1 // the recording, a jitdump or a symbol list is cut or damaged
	WarnLost                          // the kernel dropped samples or other records
	WarnOrder                         // records came too late to be put in time order
	WarnFile                          // a file that has samples is missing or unusable
	WarnJIT                           // JIT code has no names, or names that rest on a guess
	WarnStack                         // stacks end early
	WarnTrace                         // a hardware trace is not decoded, or lacks something
)

// A warner passes on each distinct warning once.
type warner struct {
	warn func(Warning)
	seen map[string]bool
}

func (w *warner) add(kind WarningKind, path string, err error) {
	if w.warn == nil {
		return
	}
	warning := Warning{Kind: kind, Path: path, Err: err}
	if text := warning.String(); !w.seen[text] {
		if w.seen == nil {
			w.seen = make(map[string]bool)
		}
		w.seen[text] = true
		w.warn(warning)
	}
}

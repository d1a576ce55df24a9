package export

import (
	"io"

	"github.com/perfsym/perfsym/internal/nilarg"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export/internal/folded"
)

// FoldedOptions configure [Folded]. Nil and zero mean the defaults.
type FoldedOptions struct {
	_ [0]func()

	NoInline bool // leave inlined calls out
	Period   bool // sum the samples' periods instead of counting the samples
	// Warn, if not nil, is told when periods are so uneven that the counts put
	// some share of the flame graph off by 5 percentage points or more.
	Warn func(error)
}

// Folded writes a line for each distinct stack of src, as flame graph tools
// read them, sorted by their names from the left:
//
//	comm;root;...;leaf COUNT
//
// A frame without a name shows its file and, if that is known, the link-time
// address of its function, as in "[git+0x2ab160]" or "[libc.so.6]". A semicolon
// inside a name becomes a colon. Waits are always weighed by their nanoseconds.
//
// The counts are of one event: the first in the recording that has samples and
// is not a dummy. For another, wrap src in a filter.
func Folded(w io.Writer, src symbolize.Source, o *FoldedOptions) error {
	if err := nilarg.Check("export.Folded", w, src); err != nil {
		return err
	}
	if o == nil {
		o = new(FoldedOptions)
	}
	return folded.Write(w, relay.Batches(src), folded.Options{NoInline: o.NoInline, Period: o.Period, Warn: orIgnore(o.Warn)})
}

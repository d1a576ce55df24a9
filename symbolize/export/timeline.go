package export

import (
	"cmp"
	"io"

	"github.com/perfsym/perfsym/internal/nilarg"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export/internal/pgzip"
	"github.com/perfsym/perfsym/symbolize/export/internal/timeline"
)

// TimelineOptions configure [Timeline]. Nil and zero mean the defaults.
type TimelineOptions struct {
	_ [0]func()

	NoInline bool // leave inlined calls out
	// Warn, if not nil, is told of events that are left out, and of a result
	// that may be too large for the viewer: over 512 MiB before compression.
	Warn func(error)
}

// Timeline writes the samples of src for the Firefox Profiler, as gzipped JSON in
// version 66 of its processed format. All names are inside, so the viewer asks no
// server for them.
//
// Each thread is a track. Kernel, native and JIT code each have a category, and a
// frame without a name is called as in [Folded]. A tracepoint's samples are
// markers with their fields. The call tree counts the samples of one event: the
// first that has any, and a tracepoint only if there is nothing else.
//
// A wait is both a marker and idle time in its stack. The call tree then sums
// milliseconds, if its event is a clock.
//
// It is an error if there are no samples, or if they have no times.
func Timeline(w io.Writer, src symbolize.Source, o *TimelineOptions) error {
	if err := nilarg.Check("export.Timeline", w, src); err != nil {
		return err
	}
	if o == nil {
		o = new(TimelineOptions)
	}
	t, err := timeline.Gather(relay.Batches(src), timeline.Options{NoInline: o.NoInline, Warn: orIgnore(o.Warn)})
	if err != nil {
		return err
	}
	z := pgzip.NewWriter(w)
	err = t.Encode(z, timeline.MaxSize)
	return cmp.Or(err, z.Close())
}

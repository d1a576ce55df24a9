package export

import (
	"bytes"
	"cmp"
	"errors"
	"io"

	"github.com/google/pprof/profile"

	"github.com/perfsym/perfsym/internal/nilarg"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export/internal/pgzip"
	"github.com/perfsym/perfsym/symbolize/export/internal/pprof"
)

// PprofOptions configure [Pprof] and [WritePprof]. Nil and zero mean the
// defaults.
type PprofOptions struct {
	_ [0]func()

	Flavor Flavor
	// NoInline leaves inlined calls out. The enclosing function keeps its
	// file and line, which are then those of the outermost call.
	NoInline bool
	// NoLabels leaves the labels out, so that all threads share their samples.
	NoLabels bool

	// Labels, if set, returns the caller's own labels for a sample, which
	// NoLabels does not leave out. It may reuse its result. It runs inside the
	// call of the exporter.
	Labels func(*symbolize.Sample) []symbolize.Label
	// Values become sample types of their own, after those of the events.
	Values []symbolize.Value

	// Fields names fields of tracepoints, which become labels in the Standard
	// flavor, even with NoLabels. Integers are numbers, and all else is text. A
	// field with the name of another label gets a prefix, as in "field:pid".
	Fields []string
	// Warn, if not nil, is told why the profile is not quite what was asked for.
	Warn func(error)
}

// A Flavor says whom a profile is for. More flavors may be added.
type Flavor int

// The flavors of profile.
const (
	// Standard has two sample types for each event: NAME_sample, a count, and
	// NAME_event, the sum of the periods. The default is the latter of the first
	// event that has samples. Samples have the labels pid, tid and comm, and
	// those of an Arm SPE trace one more for each detail. A wait has the label
	// wait, which is "slept" or "preempted", and a sample whose control group was
	// recorded has cgroup. A frame without a name has a function with no system
	// name, which is called as in [Folded].
	//
	// A profile's size is its samples times its sample types. If that would pass
	// 2²⁵ and there are over 64 events, those with no samples are left out, and
	// the last ones share the types other_sample and other_event, where the
	// label event tells them apart.
	Standard Flavor = iota

	// PGO is for "go build -pgo". It has one event, chosen as by [Folded], in
	// the sample type samples/count; a clock also gets cpu/nanoseconds. Time
	// in the kernel goes to the user code that entered it. There are no
	// labels. It is an error if no function has a start line.
	PGO

	// PerfToProfile follows Google's converter of that name. It differs from
	// Standard in that each core type's event and each dummy has sample types
	// of its own, all in the unit count; the last event with samples is the
	// default; and there are no labels. If the source has a Summary method like
	// that of [symbolize.Reader], lost samples are counted in a mapping "[lost]".
	PerfToProfile
)

// Pprof returns the samples of src as a profile.
//
// Each mapping has its build ID and is marked as symbolized. Processes that map
// the same part of a file share one mapping, at the address that was seen
// first, and all functions of a jitdump or perf map share one too. A caller's
// address is its return address minus one. The profile has a start time only if
// the recording ties its clock to the wall clock, as perf record -k does.
//
// The profile of a [symbolize.Window] has the window's start and length, and the
// comments "lost-samples:N" and "unnamed-frames:N".
func Pprof(src symbolize.Source, o *PprofOptions) (*profile.Profile, error) {
	if err := nilarg.Check("export.Pprof", src); err != nil {
		return nil, err
	}
	p, err := gather(src, o)
	if err != nil {
		return nil, err
	}
	var encoded bytes.Buffer
	if err := p.Encode(&encoded); err != nil {
		return nil, err
	}
	return profile.ParseUncompressed(encoded.Bytes())
}

// WritePprof writes the profile that [Pprof] would return, gzipped. It takes a
// fraction of the time and memory of Pprof and [profile.Profile.Write].
func WritePprof(w io.Writer, src symbolize.Source, o *PprofOptions) error {
	if err := nilarg.Check("export.WritePprof", w, src); err != nil {
		return err
	}
	p, err := gather(src, o)
	if err != nil {
		return err
	}
	z := pgzip.NewWriter(w)
	err = p.Encode(z)
	return cmp.Or(err, z.Close())
}

func gather(src symbolize.Source, o *PprofOptions) (*pprof.Profile, error) {
	if o == nil {
		o = new(PprofOptions)
	}
	if o.Flavor < Standard || o.Flavor > PerfToProfile {
		return nil, errors.New("export: unknown flavor of profile")
	}
	fields := o.Fields
	if o.Flavor != Standard {
		fields = nil
	}
	return pprof.Gather(relay.Batches(src), pprof.Options{
		NoInline: o.NoInline, NoLabels: o.NoLabels || o.Flavor != Standard,
		Fields: fields, Warn: orIgnore(o.Warn),
		PGO: o.Flavor == PGO, PerfToProfile: o.Flavor == PerfToProfile,
		Hooks: relay.Hooks{Labels: o.Labels, Values: o.Values},
	})
}

// Package otlp writes symbolized samples as OpenTelemetry profiles, and sends
// them to a receiver such as the OpenTelemetry Collector.
//
// It writes version 1.11 of the protocol. Profiles are an alpha part of it, whose
// layout has changed between versions, and this package will follow it. Its own
// API does not expose the protocol's types, and stays as it is.
//
// Each event is one profile:
//
//	a clock           samples/count, with a period in cpu/nanoseconds
//	off-CPU time      off_cpu/nanoseconds
//	wall time         wall/nanoseconds
//	any other event   NAME/count, the sum of the periods
//
// Samples with the same stack and attributes are merged. A profile of a
// [symbolize.Window] has the window's start and length. Any other spans its
// samples, and if the recording does not tie its clock to the time of day, as
// perf record -k does, the recording is taken to have just ended.
//
// The source and the caller's hooks are called only from the caller's goroutine.
package otlp

import (
	"fmt"
	"io"
	"math"

	"google.golang.org/protobuf/proto"

	"github.com/perfsym/perfsym/internal/nilarg"
	"github.com/perfsym/perfsym/symbolize"
)

// Options say what goes into profiles. Nil and zero mean the defaults.
type Options struct {
	_ [0]func()

	// Service is the attribute service.name. The default is "unknown_service".
	Service string
	// NoInline leaves inlined calls out.
	NoInline bool

	// Labels, if set, returns the caller's own attributes for a sample. It may
	// reuse its result.
	Labels func(*symbolize.Sample) []symbolize.Label
	// Values each become a profile, after those of the events.
	Values []symbolize.Value
}

// Write reads src to its end, and writes one ProfilesData message as a plain
// protocol buffer. It writes nothing if src fails.
func Write(w io.Writer, src symbolize.Source, o *Options) error {
	if err := nilarg.Check("otlp.Write", w, src); err != nil {
		return err
	}
	return gather(src, o, limits{math.MaxInt, math.MaxInt}, func(m *message) error {
		encoded, err := proto.Marshal(m.data)
		if err != nil {
			return fmt.Errorf("otlp: %w", err)
		}
		_, err = w.Write(encoded)
		return err
	})
}

package export_test

import (
	"io"
	"testing"

	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/export"
)

// The layout is perf 6.1's for a recording made with --per-thread or --no-timestamp.
func TestScriptOfSamplesWithoutTimes(t *testing.T) {
	cycles := hardware("cycles")
	cycles.Attr.SampleType = perfdata.SampleIP | perfdata.SampleTID
	src := list([]*perfdata.Event{cycles}, sample(cycles, worker, 7, inHash))
	const want = "          worker    41          7 cycles:             55210 lookup+0x10 (/bin/app)\n"
	if got := text(t, func(w io.Writer) error { return export.Script(w, src, nil) }); got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

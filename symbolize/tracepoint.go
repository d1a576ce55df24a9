package symbolize

import (
	"fmt"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/printfmt"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/perfdata/tracepoint"
	"github.com/perfsym/perfsym/symbolize/internal/callers"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// tracepoints is the memory for naming the addresses in tracepoints' fields.
type tracepoints struct {
	programs printfmt.Cache
	addrs    []uint64
	chain    []callers.PC
	printed  stack
	warned   bool
}

// printed returns the frames of the kernel addresses that the format of a sample
// prints as names, if they are wanted. They are valid until the next call, and the
// summary does not count them.
func (p *pipeline) printed(s *perfdata.Sample, wanted bool) []batch.FrameID {
	t := &p.details.tracepoints
	if s.Event.Format == nil && s.Event.Attr.Type == perfdata.EventTracepoint && !t.warned {
		t.warned = true
		p.warnNoFormat(s.Event)
	}
	if s.Event.Format == nil || !wanted {
		return nil
	}
	t.addrs, t.chain = t.programs.Program(s.Event.Format).Addresses(t.addrs[:0], s.Raw), t.chain[:0]
	for _, addr := range t.addrs {
		if p.table.native.kernel.Find(p.ctx, addr).Map != nil {
			t.chain = append(t.chain, callers.PC{Addr: addr, Mode: perfdata.ModeKernel})
		}
	}
	if len(t.chain) == 0 {
		return nil
	}
	p.table.lookup(p.ctx, &t.printed, p.moment(), t.chain)
	return t.printed.frames
}

func (p *pipeline) warnNoFormat(e *perfdata.Event) {
	why := "the recording has no format for it, as when perf is killed or cannot read tracefs"
	if data := p.data.Info().Features[perfdata.FeatureTracingData]; data != nil {
		if _, err := tracepoint.Parse(data); err != nil {
			why = err.Error()
		}
	}
	p.warn(miss.WarnTrace, "", fmt.Errorf("the fields of %s cannot be read: %s", e.Name, why))
}

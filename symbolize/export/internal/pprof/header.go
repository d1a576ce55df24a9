package pprof

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/perfsym/perfsym/internal/events"
	"github.com/perfsym/perfsym/symbolize/export/internal/buffer"
)

// encodeHeader writes all that describes the profile as a whole.
func (p *Profile) encodeHeader(out *buffer.Buffer, l *layout) {
	str, main := p.code.str, l.main
	var shown column
	for _, c := range l.columns {
		out.B = appendMessage(out.B, profileSampleType, field{valueType, str(c.name)}, field{valueUnit, str(c.unit)})
		if c.event == main {
			shown = c
		}
	}
	p.encodeOwnTypes(out)
	if shown.period {
		out.B = appendMessage(out.B, profilePeriodType, field{valueType, str(shown.name)}, field{valueUnit, str(shown.unit)})
		out.B = appendFields(out.B, field{profilePeriod, events.FixedPeriod(p.events.First[main])})
	}
	start, duration := p.times()
	if in := p.info.Interval; in != nil {
		start, duration = uint64(in.Start.UnixNano()), uint64(in.Length)
		p.encodeCounts(out)
	}
	out.B = appendFields(out.B,
		field{profileDefaultSampleType, str(shown.name)}, field{profileTime, start}, field{profileDuration, duration})
	if v := p.info.Version; v != "" {
		out.B = appendFields(out.B, field{profileComment, str("perf-version:" + v)})
	}
	if args := p.info.Cmdline; len(args) > 0 {
		out.B = appendFields(out.B, field{profileComment, str("perf-command:" + strings.Join(args, " "))})
	}
}

// times returns the wall-clock time of the first sample, or 0, and for how long
// some event was being sampled. Recordings that were merged have events of their
// own, so the gaps between them do not count.
func (p *Profile) times() (start, duration uint64) {
	var spans []timeSpan
	for _, s := range p.spans {
		if s.first != 0 {
			spans = append(spans, *s)
		}
	}
	if len(spans) == 0 {
		return 0, 0
	}
	slices.SortFunc(spans, func(a, b timeSpan) int { return cmp.Compare(a.first, b.first) })
	var end uint64
	for _, s := range spans {
		if s.last > end {
			duration += s.last - max(s.first, end)
			end = s.last
		}
	}
	if c := p.info.Clock; c.Wall != 0 {
		start = c.Wall + spans[0].first - c.Time
	}
	return start, min(duration, math.MaxInt64)
}

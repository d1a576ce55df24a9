package web

import (
	"slices"

	"github.com/google/pprof/profile"

	"github.com/perfsym/perfsym/cmd/internal/funcname"
	"github.com/perfsym/perfsym/internal/events"
	"github.com/perfsym/perfsym/perfdata"
)

// MatchEvents renames the sample types of base, a profile of the events from, after
// the events to that count the same. pprof compares sample types by name.
func MatchEvents(base *profile.Profile, from, to []*perfdata.Event) {
	for _, old := range from {
		name := events.Name(old)
		if slices.ContainsFunc(to, func(e *perfdata.Event) bool { return events.Name(e) == name }) {
			continue
		}
		for _, e := range to {
			if events.Alike(old, e) {
				renameType(base, name+"_sample", events.Name(e)+"_sample")
				renameType(base, name+"_event", events.Name(e)+"_event")
			}
		}
	}
}

// matchFunctions gives the functions of p names that another build shares.
func matchFunctions(p *profile.Profile) {
	for _, fn := range p.Function {
		fn.Name = funcname.Lasting(fn.Name)
	}
}

// renameType renames a sample type of p, unless the new name is taken.
func renameType(p *profile.Profile, from, to string) {
	if slices.ContainsFunc(p.SampleType, func(t *profile.ValueType) bool { return t.Type == to }) {
		return
	}
	for _, t := range append(slices.Clip(p.SampleType), p.PeriodType) {
		if t != nil && t.Type == from {
			t.Type = to
		}
	}
	if p.DefaultSampleType == from {
		p.DefaultSampleType = to
	}
}

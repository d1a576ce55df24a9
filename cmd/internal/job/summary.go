package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/internal/events"
	"github.com/perfsym/perfsym/internal/frames"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

// maxGaps is how many causes of unnamed frames a summary lists. After the
// first, it lists none that is under a thousandth of the frames.
const maxGaps = 5

// summarize tells the user how much got names, and what to do about the rest.
func (j *Job) summarize(results []result) {
	var (
		total  symbolize.Summary
		info   perfdata.Info
		table  events.Table
		counts []int64
		passed int64
	)
	for _, r := range results {
		if r.info == nil {
			continue
		}
		total = addSummary(total, r.summary)
		info.Events = append(info.Events, r.info.Events...)
		for i, e := range r.events {
			n := table.Number(e)
			if n == len(counts) {
				counts = append(counts, 0)
			}
			counts[n] += r.counts[i]
			passed += r.counts[i]
		}
	}

	c := j.Console
	c.EndWarnings()
	order := table.Order(&info)
	if len(order) > 0 && events.IsWait(table.First[order[0]]) {
		// The samples at switches are in the result: they gave the waits their stacks.
		order = slices.DeleteFunc(order, func(n int) bool { return events.IsSwitch(table.First[n]) })
	}
	if j.OneEvent && len(order) > 1 {
		var others []string
		for _, n := range order[1:] {
			others = append(others, fmt.Sprintf("%s (%s)", events.Name(table.First[n]), console.Count(counts[n], "sample")))
		}
		c.Warnf("the result is of %s and leaves out %s; choose with --event",
			events.Name(table.First[order[0]]), strings.Join(others, ", "))
	}
	if total.Samples == 0 {
		c.Warnf("the recording has no samples")
		return
	}
	if passed == 0 {
		c.Warnf("none of the %s passed the filters%s", console.Count(total.Samples, "sample"), j.unrecorded(info.Events))
		return
	}

	text := console.Count(total.Samples, "sample")
	if passed < total.Samples {
		text += fmt.Sprintf(" (%d selected)", passed)
	}
	if total.Lost > 0 {
		text += fmt.Sprintf(", %d lost", total.Lost)
	}
	c.Notef("%s; %s of frames named", text, share(total.Named, total.Frames))
	shown := min(len(total.Gaps), maxGaps)
	for shown > 1 && total.Gaps[shown-1].Frames < total.Frames/1000 {
		shown--
	}
	for _, g := range total.Gaps[:shown] {
		c.Detailf("%6s  %s", share(g.Frames, total.Frames), Explain(g))
	}
	if len(total.Gaps) > shown {
		var frames int64
		for _, g := range total.Gaps[shown:] {
			frames += g.Frames
		}
		c.Detailf("%6s  %s; \"perfsym script --json\" gives each frame's reason",
			share(frames, total.Frames), console.Count(len(total.Gaps)-shown, "smaller gap"))
	}
}

// Explain returns the advice for a gap, after its file if it has one.
func Explain(g symbolize.Gap) string {
	if g.Path == "" {
		return g.Advice
	}
	return frames.FileName(g.Path) + ": " + g.Advice
}

// unrecorded names a field that a filter needs and none of the events has.
func (j *Job) unrecorded(all []*perfdata.Event) string {
	lacks := func(field perfdata.SampleType) bool {
		return !slices.ContainsFunc(all, func(e *perfdata.Event) bool { return e.Attr.SampleType&field != 0 })
	}
	switch {
	case len(j.Filter.CPUs) > 0 && lacks(perfdata.SampleCPU):
		return "; they have no CPU, so record with --sample-cpu"
	case len(j.Filter.Cgroups) > 0 && lacks(perfdata.SampleCgroup):
		return "; they have no control group, so record with perf record --all-cgroups"
	}
	return ""
}

func addSummary(a, b symbolize.Summary) symbolize.Summary {
	a.Samples += b.Samples
	a.Lost += b.Lost
	a.Frames += b.Frames
	a.Named += b.Named
	type cause struct {
		path   string
		reason symbolize.Reason
	}
	index := make(map[cause]int)
	for i, g := range a.Gaps {
		index[cause{g.Path, g.Reason}] = i
	}
	for _, g := range b.Gaps {
		if i, ok := index[cause{g.Path, g.Reason}]; ok {
			a.Gaps[i].Frames += g.Frames
		} else {
			a.Gaps = append(a.Gaps, g)
		}
	}
	slices.SortStableFunc(a.Gaps, func(x, y symbolize.Gap) int { return cmp.Compare(y.Frames, x.Frames) })
	return a
}

// share returns a percentage that is rounded neither to none nor to all.
func share(part, whole int64) string {
	percent := 100 * float64(part) / float64(max(whole, 1))
	switch {
	case part == whole:
		return "100%"
	case part > 0 && percent < 0.1:
		return "<0.1%"
	}
	return fmt.Sprintf("%.1f%%", min(percent, 99.9))
}

package symbolize

import (
	"fmt"
	"slices"
	"strings"

	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// mapEvidence is what a recording shows about maps that it may lack.
type mapEvidence struct {
	timedOut bool // perf gave up reading the maps of a process
	attached bool // some processes ran before the recording began
	damaged  bool // it is cut, or lacks a part

	// Inside exec, a thread's user address is still that of the old program,
	// whose maps are gone. That ends soon after the vDSO is mapped.
	execPID    int      // of the latest exec, until then
	beforeExec unmapped // as of that exec
	inExec     unmapped // inside any
}

// unmapped counts the frames that no map held: sampled addresses, and callers.
type unmapped struct{ ran, callers int64 }

// miscTimeout is PERF_RECORD_MISC_PROC_MAP_PARSE_TIMEOUT.
const miscTimeout = 1 << 12

func (e *mapEvidence) note(rec perfdata.Record, g *gaps) {
	switch rec := rec.(type) {
	case *perfdata.Comm:
		if rec.Exec {
			e.execPID, e.beforeExec = rec.PID, g.unmapped()
		}
	case *perfdata.Mmap:
		if e.execPID != 0 && rec.PID == e.execPID && rec.Path == "[vdso]" {
			now := g.unmapped()
			e.inExec.ran += now.ran - e.beforeExec.ran
			e.inExec.callers += now.callers - e.beforeExec.callers
			e.execPID = 0
		}
		e.timedOut = e.timedOut || rec.Misc&miscTimeout != 0
		// The recorder makes up the maps that it finds, and gives them no time.
		timed := rec.Event != nil && rec.Event.Attr.Flags&perfdata.AttrSampleIDAll != 0 && rec.Event.Attr.SampleType&perfdata.SampleTime != 0
		e.attached = e.attached || timed && rec.Time == 0 && rec.Mode == perfdata.ModeUser
	case *perfdata.Fork:
		e.attached = e.attached || rec.Synthesized
	}
}

// unmapped returns the counts so far.
func (g *gaps) unmapped() unmapped {
	count := func(ran bool) int64 {
		if i, ok := g.index[gapKey{reason: miss.Unmapped, ran: ran}]; ok {
			return g.list[i].Frames
		}
		return 0
	}
	return unmapped{count(true), count(false)}
}

// usualDepth is how many callers a lost map can be expected to cost for each
// sampled address that it costs.
const usualDepth = 32

// explainedGaps returns the gaps with the unmapped addresses in one, whose advice
// depends on all of the recording so far.
func (p *pipeline) explainedGaps() []Gap {
	g := &p.table.gaps
	i, ok := g.index[gapKey{reason: miss.Unmapped, ran: true}]
	if !ok || g.list[i].Frames == 0 { // as when only a branch had such an address
		return g.list
	}
	list := slices.Clone(g.list)
	ran := &list[i]
	ran.Advice = p.unmappedAdvice()
	if j, ok := g.index[gapKey{reason: miss.Unmapped}]; ok {
		callers, inExec := &list[j], p.mapping.inExec
		if stray := callers.Frames - inExec.callers; stray > usualDepth*(ran.Frames-inExec.ran) {
			ran.Advice = fmt.Sprintf("for %d of these frames, %s. For %d more, %s", stray, callers.Advice, ran.Frames+inExec.callers, ran.Advice)
		}
		ran.Frames, callers.Frames = ran.Frames+callers.Frames, 0
	}
	return list
}

// unmappedAdvice explains sampled addresses that no map holds. The processor ran
// them, so no walk of a stack is to blame: the recording lacks a map.
func (p *pipeline) unmappedAdvice() string {
	var causes []string
	add := func(shown bool, cause string) {
		if shown {
			causes = append(causes, cause)
		}
	}
	asksForMaps := func(e *perfdata.Event) bool { return e.Attr.Flags&(perfdata.AttrMmap|perfdata.AttrMmap2) != 0 }
	hasTimes := func(e *perfdata.Event) bool { return e.Attr.SampleType&perfdata.SampleTime != 0 }
	add(2*p.mapping.inExec.ran > p.table.gaps.unmapped().ran, "the thread was inside exec, where the old program's maps are gone")
	add(p.mapping.timedOut, "perf cut the map list of a process short; record with a larger --proc-map-timeout")
	add(p.Lost() > 0, "the kernel lost records, which may have held the map; record with a larger ring (-m)")
	add(p.data.Stats().Skipped > 0, "damaged records were skipped, which may have held the map")
	add(causes == nil && !slices.ContainsFunc(p.Info().Events, asksForMaps), "no event was asked to record maps")
	add(causes == nil && !slices.ContainsFunc(p.Info().Events, hasTimes), "the records have no times, so a sample can come before a map that was made on another CPU; record with -T")
	add(causes == nil && p.mapping.damaged, "the recording is damaged, as a warning says, and what it lacks may have held the map")
	add(causes == nil && p.mapping.attached, "the recorder attached to running processes, and misses the maps of one that it may not read or that "+
		"starts or ends just then; record as root, or have the recorder start the program")
	add(causes == nil, "the recording does not show why; no map is reported for a command before its exec, for some code that the kernel generates, or for code that mremap moves")
	return "no recorded map holds the sampled address: " + strings.Join(causes, "; also, ")
}

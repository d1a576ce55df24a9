package symbolize

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// earlyEnds estimates how many call chains end before the start of their thread.
// The kernel does not say so when it loses its way in code without frame
// pointers, and what is left of such a stack can have all its names.
type earlyEnds struct {
	seen, judged int64
	astray, cut  int64 // the two ways to end early
	limit        int   // at which the latest of the cut ones was
}

const (
	// After the first chains, only every so many'th is judged.
	judgeAllUpTo, judgeEvery = 256, 64
	// With fewer chains, those of a program's start could be the most.
	minJudged = 50
	// maxChain is where the kernel cuts a chain by default.
	maxChain = 127
)

// note takes in the frames of a sample.
func (e *earlyEnds) note(t *batch.Table, s *perfdata.Sample, frames []batch.FrameID) {
	e.seen++
	if e.seen > judgeAllUpTo && e.seen%judgeEvery != 0 {
		return
	}
	attr := &s.Event.Attr
	walked := len(s.Callchain) > 0 && attr.Flags&perfdata.AttrExcludeCallchainUser == 0 && attr.SampleType&perfdata.SampleStackUser == 0
	if !walked {
		return
	}
	last := t.Frame(frames[len(frames)-1])
	if last.Mode != perfdata.ModeUser {
		return
	}
	var weight int64 = 1
	if e.seen > judgeAllUpTo {
		weight = judgeEvery
	}
	e.judged += weight
	switch limit := cmp.Or(int(attr.SampleMaxStack), maxChain); {
	case !endsEarly(t, frames):
	case addressesIn(s.Callchain) >= limit && last.Map != nil: // a walk that went astray can loop
		e.cut, e.limit = e.cut+weight, limit
	default:
		e.astray += weight
	}
}

// addressesIn returns the length of a call chain without its markers.
func addressesIn(chain []uint64) (n int) {
	for _, addr := range chain {
		if addr < perfdata.ContextMax {
			n++
		}
	}
	return n
}

// endsEarly reports whether a stack is sure not to reach the start of its thread.
func endsEarly(t *batch.Table, frames []batch.FrameID) bool {
	// A walk that has passed the first function can pick up a stray word or two.
	for _, id := range slices.Backward(frames[max(0, len(frames)-3):]) {
		if f := t.Frame(id); mayStartThread(&f) {
			return false
		}
	}
	last := t.Frame(frames[len(frames)-1])
	// A caller without a name in code that we lack may be the first function.
	return !last.Caller || last.Symbol != nil || last.Map == nil || last.Map.Data || Reason(last.Reason) == NotCaller
}

// mayStartThread reports whether f is, or may be, one of a thread's first functions.
func mayStartThread(f *batch.Frame) bool {
	switch {
	case f.Map == nil:
		return false
	case f.Map.DSO.Kind == maps.JIT:
		return true // runtimes make stacks of their own
	case f.Symbol == nil:
		name := path.Base(f.Map.DSO.Path)
		return f.Caller && (strings.HasPrefix(name, "libc.") || strings.HasPrefix(name, "libc-") || strings.HasPrefix(name, "libpthread") || strings.HasPrefix(name, "ld-"))
	}
	name := strings.TrimLeft(f.Symbol.Name, "_")
	return name == "main" || name == "start" || slices.ContainsFunc(firstFunctions, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// firstFunctions start the names, less underscores, of the first functions of
// threads in glibc, musl, Android and Go.
var firstFunctions = []string{"libc_start_", "libc_init", "start_thread", "start_context", "pthread_start", "clone", "dl_start", "dl_main", "runtime."}

func (e *earlyEnds) warn(warn miss.Warn) {
	early := e.astray + e.cut
	if e.judged < minJudged || 2*early <= e.judged {
		return
	}
	cause := "as with -g on code without frame pointers; record with --call-graph dwarf, or build with -fno-omit-frame-pointer"
	if e.cut > e.astray {
		cause = fmt.Sprintf("since the kernel cut them to a depth of %d; "+
			"perf record --call-graph fp,DEPTH asks for more, up to the setting kernel.perf_event_max_stack", e.limit)
	}
	warn(miss.WarnStack, "", fmt.Errorf("about %d%% of the stacks end before they reach main or the start of their thread, %s", 100*early/e.judged, cause))
}

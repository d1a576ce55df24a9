// Package timeline writes the processed format of the Firefox Profiler.
//
// The viewer upgrades older versions of the format and refuses newer ones, so
// this package stays at one. It is the first in which threads share their tables
// and a stack names its parent by a distance, both of which keep a file small.
package timeline

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/events"
	"github.com/perfsym/perfsym/internal/records"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
)

const formatVersion = 66

// Options configure [Gather].
type Options struct {
	NoInline bool        // leave inlined calls out
	Warn     func(error) // not nil
}

// A Timeline holds the samples of each thread, in order of time.
type Timeline struct {
	opts Options
	info *perfdata.Info

	code    code
	stacks  stackTree
	threads []*thread
	byID    map[threadID]*thread

	events   events.Table
	main     int // the event that the call tree counts, or -1
	hasWaits bool
	start    uint64 // the earliest time
	end      uint64 // the latest so far

	threadMemo batch.Memo[*thread]
	path       []uint32
}

type threadID struct{ pid, tid int }

// A thread is a track.
type thread struct {
	threadID
	name    string // the latest
	samples []sample
	markers markers
	trail   trail
}

type sample struct {
	time, period uint64
	stack        uint32
	event        int32 // a number of Timeline.events, or waiting
}

// waiting is the event of a wait's samples.
const waiting = -1

// ifRunning returns v, or 0 for a sample of a wait.
func (s *sample) ifRunning(v uint64) uint64 {
	if s.event == waiting {
		return 0
	}
	return v
}

// Gather reads all of src.
func Gather(src batch.Source, o Options) (*Timeline, error) {
	t := &Timeline{opts: o, byID: make(map[threadID]*thread), start: math.MaxUint64}
	t.code.noInline = o.NoInline
	if err := relay.Run(src, relay.Sink{Want: batch.Raw | batch.NoAddresses, Use: t.add}); err != nil {
		return nil, err
	}
	if len(t.threads) == 0 {
		return nil, errors.New("export: there are no samples to show on a timeline")
	}
	t.info = src.Info()
	t.stacks.forks = nil
	t.chooseEvent()
	byTime := func(a, b sample) int { return cmp.Compare(a.time, b.time) }
	for _, th := range t.threads {
		th.samples = slices.DeleteFunc(th.samples, func(s sample) bool { return s.event != waiting && int(s.event) != t.main })
		if !slices.IsSortedFunc(th.samples, byTime) {
			slices.SortStableFunc(th.samples, byTime)
		}
	}
	t.threads = slices.DeleteFunc(t.threads, func(th *thread) bool { return len(th.samples)+len(th.markers.list) == 0 })
	return t, nil
}

func (t *Timeline) add(b *batch.Batch) error {
	t.code.use(b)
	byThread := t.threadMemo.Threads(b)
	for i := range b.Rows {
		row := &b.Rows[i]
		e := b.Events[row.Event]
		if row.Time == 0 && e.Attr.SampleType&perfdata.SampleTime == 0 {
			return fmt.Errorf("export: the samples of %s have no times, which a timeline needs; record with -T", e.Name)
		}
		if row.Time >= records.MaxTime {
			row.Time = t.end
		}
		t.end = max(t.end, row.Time)
		if byThread[row.Thread] == nil {
			byThread[row.Thread] = t.thread(b.Threads[row.Thread])
		}
		th := byThread[row.Thread]
		th.name = b.Threads[row.Thread].Comm

		t.path = t.code.appendPath(t.path[:0], b.Stack(row))
		if row.Wait != 0 {
			t.addWait(th, row)
			continue
		}
		stack := t.stacks.add(&th.trail, t.path)
		n := t.events.Number(e)
		th.samples = append(th.samples, sample{row.Time, row.Period, stack, int32(n)})
		t.start = min(t.start, row.Time)
		if isMarker(e) {
			th.markers.addEvent(n, e, row.Time, stack, b.Detail(row).Raw)
		}
	}
	return nil
}

func (t *Timeline) thread(of *maps.Thread) *thread {
	id := threadID{of.PID, of.TID}
	th := t.byID[id]
	if th == nil {
		th = &thread{threadID: id}
		t.byID[id], t.threads = th, append(t.threads, th)
	}
	return th
}

// addWait adds a wait whose stack is t.path. The viewer draws a sample as far as
// halfway to its neighbours, so a wait is two samples, one at each end, which
// share its length.
func (t *Timeline) addWait(th *thread, row *batch.Row) {
	leaf := &t.path[len(t.path)-1]
	*leaf = t.code.idle(*leaf)
	stack := t.stacks.add(&th.trail, t.path)
	start := row.Time - min(row.Period, row.Time)
	th.samples = append(th.samples,
		sample{start, row.Period / 2, stack, waiting}, sample{row.Time, row.Period - row.Period/2, stack, waiting})
	th.markers.addWait(row.Wait, start, row.Time, stack)
	t.start, t.hasWaits = min(t.start, start), true
}

// chooseEvent picks the one event that a call tree can count. Those that are
// markers come last, and not at all if there are waits, whose stacks they gave.
func (t *Timeline) chooseEvent() {
	t.main = -1
	order := t.events.Order(t.info)
	var left []string
	for _, n := range order {
		switch e := t.events.First[n]; {
		case isMarker(e):
		case t.main < 0:
			t.main = n
		default:
			left = append(left, events.Name(e))
		}
	}
	if t.main < 0 && !t.hasWaits {
		t.main = order[0]
	}
	if len(left) > 0 {
		t.opts.Warn(fmt.Errorf("the timeline is of %s and leaves out %s; filter by event to choose another",
			events.Name(t.events.First[t.main]), strings.Join(left, ", ")))
	}
}

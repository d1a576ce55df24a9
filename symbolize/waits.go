package symbolize

import (
	"errors"
	"fmt"
	"slices"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/events"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/callers"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/store"
	"github.com/perfsym/perfsym/symbolize/internal/waits"
)

// A Wait says why a thread was off the CPU. It is zero for a sample that is no wait.
type Wait uint8

// The kinds of wait.
const (
	// Slept says that the thread blocked. The time includes that from its
	// waking until it got a CPU.
	Slept = Wait(batch.Slept)
	// Preempted says that the thread could have gone on, and waited for a CPU.
	Preempted = Wait(batch.Preempted)
)

// String returns "slept", "preempted" or, for no wait, "".
func (w Wait) String() string { return batch.Wait(w).String() }

// waiting is what a pipeline needs to make samples of time off the CPU.
type waiting struct {
	event *perfdata.Event // "off-cpu" or "wall"; nil if neither was asked for
	wall  bool
	clock *perfdata.Event // whose samples count as wall too

	tracker waits.Tracker
	sample  perfdata.Sample // stands for the latest wait
	open    []waits.Span    // those that the end of the recording cuts short
	end     error           // what follows them
	summed  bool            // perf has measured the waits itself

	recorded, info *perfdata.Info // the latest Info, as recorded and with event
}

func newWaiting(o *Options, info *perfdata.Info) waiting {
	w := waiting{wall: o.Wall, summed: slices.ContainsFunc(info.Events, events.IsPerfOffCPU)}
	switch {
	case o.Wall:
		w.event = events.NewWait(events.Wall)
		if i := slices.IndexFunc(info.Events, events.IsClock); i >= 0 {
			w.clock = info.Events[i]
		}
	case o.OffCPU:
		w.event = events.NewWait(events.OffCPU)
	}
	return w
}

// eventOf returns the event that a sample of e counts for.
func (w *waiting) eventOf(e *perfdata.Event) *perfdata.Event {
	if w.event != nil && (e == w.clock || events.IsPerfOffCPU(e)) {
		return w.event
	}
	return e
}

// describe returns info with the event of the waits first, which makes it the
// default, and without the events that it stands for.
func (w *waiting) describe(info *perfdata.Info) *perfdata.Info {
	if w.event == nil {
		return info
	}
	if w.recorded != info {
		w.recorded, w.info = info, new(*info)
		others := slices.DeleteFunc(slices.Clone(info.Events), func(e *perfdata.Event) bool { return w.eventOf(e) != e })
		w.info.Events = slices.Insert(others, 0, w.event)
	}
	return w.info
}

// unsampled is the map of the one frame of a wait that has no stack.
var unsampled = &maps.Map{Size: 1, DSO: &maps.DSO{Path: "[no stack]", Kind: maps.Anon}}

// noStack sets s to the one frame that says that there is no stack.
func (t *frameTable) noStack(s *stack) {
	var p callers.PC
	key := keyOf(t.Map(unsampled), p, 0)
	v, ok := t.index.get(p.Addr, key)
	if !ok {
		v = t.add(key, p, unsampled, store.Unnamed(miss.NoStack))
	}
	s.frames, s.gaps = append(s.frames[:0], v.id()), append(s.gaps[:0], t.gapOf[v.id()])
}

// noteSwitch takes in a record that is no sample, and names the wait that it ends.
func (p *pipeline) noteSwitch(rec perfdata.Record) {
	w := &p.waiting
	if w.event == nil {
		if _, ok := rec.(*perfdata.Switch); ok {
			w.tracker.Switches++
		}
		return
	}
	if span := w.tracker.Apply(rec); span != nil && !w.summed {
		p.nameWait(span)
	}
}

// nameWait makes a span the latest sample. Its addresses are named as of its end,
// when they mean what they did at its start: the thread was inside that code.
func (p *pipeline) nameWait(span *waits.Span) {
	s := &p.waiting.sample
	s.Event, s.PID, s.TID, s.CPU, s.Cgroup = p.waiting.event, span.PID, span.TID, span.CPU, span.Cgroup
	s.Time, s.Period = span.End, span.End-span.Start
	wait := batch.Slept
	if span.Preempted {
		wait = batch.Preempted
	}
	p.setLatest(p.task(s), s, span.Chain, span.Whole || len(span.Chain) == 0)
	p.latest.wait, p.latest.recorded = wait, false
}

// namePerfWait makes a sample of "perf record --off-cpu" the latest.
func (p *pipeline) namePerfWait(s *perfdata.Sample) {
	w := &p.waiting
	if !waits.Unpack(s, p.data.Info().ByteOrder) {
		p.warn(miss.WarnDamage, "", errors.New("some samples of offcpu-time are too short to hold a wait, and were left out"))
		return
	}
	// For a wait that perf writes at once, its BPF program exchanges the two IDs.
	if m := &p.state.Machine; !m.Has(s.PID, s.TID) && m.Has(s.TID, s.PID) {
		s.PID, s.TID = s.TID, s.PID
	}
	task := p.task(s)
	var chain []callers.PC
	whole := true
	if s.IP != 0 {
		chain, whole = p.addresses(task, s)
	}
	p.setLatest(task, s, chain, whole)
	p.latest.wait = batch.Slept // it measures no other kind
	if w.event != nil && s.Time >= waits.SummedTime {
		p.latest.time = w.tracker.Now()
	}
}

// endWaits reports whether err, which ends the records, must wait for samples of
// the waits that are still open. If so, it names the next of them.
func (p *pipeline) endWaits(err error) bool {
	w := &p.waiting
	if w.end == nil && !w.summed {
		w.end, w.open = err, w.tracker.Open()
	}
	if len(w.open) == 0 || p.ctx.Err() != nil {
		return false
	}
	p.nameWait(&w.open[0])
	w.open = w.open[1:]
	return true
}

// warnWaits says what the waits lack, or that they were not asked for.
func (p *pipeline) warnWaits() {
	w := &p.waiting
	say := func(text string) { p.warn(miss.WarnWait, "", errors.New(text)) }
	switch {
	case w.event == nil && w.tracker.Switches > 0 && !p.traced:
		say("the recording has switch records, which are not used; to see where threads wait, give Options.OffCPU or Options.Wall")
	case w.event != nil && w.tracker.Switches == 0 && !w.summed && slices.ContainsFunc(p.data.Info().Events, asksForSwitches):
		say("no thread switched during the recording, so it shows no waits, not even one that lasted throughout")
	case w.event != nil && w.tracker.Switches == 0 && !w.summed:
		say("the recording has no switch records, so it shows no waits; record with perfsym record --off-cpu, " +
			"or add -e context-switches/period=1/ --switch-events to perf record")
	case w.event != nil && w.tracker.Now() == 0 && !w.summed:
		say("the switch records have no times, so the waits cannot be measured; add -T to perf record")
	case w.wall && w.clock == nil:
		say("the recording has no clock event, so wall holds only the waits; record with -e cpu-clock")
	}
	if !w.summed && w.tracker.Silent() {
		say("the recording does not say how long it went on after the last thread began to wait, " +
			"so the waits that were open count only up to then; perfsym record --off-cpu notes the end")
	}
	if n := w.tracker.Dropped; n > 0 && !w.summed {
		p.warn(miss.WarnLost, "", fmt.Errorf("%d waits were left out, because records were lost while they lasted; record with a larger ring (-m)", n))
	}
}

func asksForSwitches(e *perfdata.Event) bool { return e.Attr.Flags&perfdata.AttrContextSwitch != 0 }

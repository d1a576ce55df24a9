package jit

import (
	"errors"
	"math"

	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// Times in nanoseconds.
const (
	// lateStamp is how long after its first sample a load may be stamped and
	// still name it. The JVM announces code from another thread, which a
	// busy machine can hold up.
	lateStamp = 250e6
	// boundSlack is the lateness allowed for when a sample bounds the offset
	// between the clocks. The JVM has been seen 3 ms late.
	boundSlack = 10e6
	// birthSlack is by how much a load must precede its process to show that
	// the clocks differ.
	birthSlack = 1e9
)

// driftRatio is the inverse of the most that NTP slews CLOCK_MONOTONIC
// against perf's own clock, 500 parts per million.
const driftRatio = 2000

// A clock relates the times of a dump to those of the recording.
type clock struct {
	started bool                // start has been called
	shared  bool                // after convert, they are the same
	first   uint64              // the time of the dump's first entry
	ticks   func(uint64) uint64 // nil if the dump counts in nanoseconds
	// bounded says that the clocks at least run at the same rate, so that
	// the recording's time less the dump's lies between two bounds.
	bounded   bool
	low, high bound
}

// A bound on the offset between the clocks is exact at one time, and loosens
// with the distance from it.
type bound struct {
	known  bool
	offset int64
	time   uint64
}

func (b bound) drift(time uint64) int64 {
	return int64((max(time, b.time) - min(time, b.time)) / driftRatio)
}

func newClock(t *Tracker, ticks bool) clock {
	if ticks {
		return clock{shared: t.Ticks != nil, ticks: t.Ticks}
	}
	return clock{shared: t.Monotonic != nil && t.Monotonic()}
}

func (c *clock) convert(time uint64) uint64 {
	if c.ticks != nil {
		return c.ticks(time)
	}
	return time
}

// start learns what it can from the first entry of d.
func (c *clock) start(d *dump) {
	c.started = true
	c.first = d.entries[0].time
	if d.precedesOwner() {
		// Code older than its process: a time namespace moved the clock.
		c.shared = false
		d.owner.tracker.Warn(miss.WarnJIT, d.dso.Path, errors.New("its times precede its process, so its clock is not the recording's; addresses that were reused may stay unnamed"))
	}
	if d.marked != 0 && !d.header.Ticks {
		// A runtime maps the file before it writes the first load. Without
		// this bound, as after an attach, nothing would expose a false upper
		// one, from a sample in code that the dump does not list.
		c.bounded, c.low = true, bound{true, int64(d.marked - c.first), d.marked}
	}
}

// precedesOwner reports whether the first load of d seems older than its process.
func (d *dump) precedesOwner() bool {
	born := d.owner.born
	return d.clock.shared && born > birthSlack && d.entries[0].time < born-birthSlack
}

// observe notes a sample at an address where the dump first puts code at
// loaded. Code does not run before it is loaded, which bounds the offset.
func (c *clock) observe(time, loaded uint64) {
	if !c.bounded || time == 0 {
		return
	}
	offset := int64(time-loaded) + boundSlack
	if !c.high.known || offset < c.high.offset+c.high.drift(time) {
		c.high = bound{true, offset, time}
	}
	if offset < c.low.offset-c.low.drift(time) {
		c.bounded = false // the premise of one of the bounds is false
	}
}

// window returns the earliest and the latest that the dump's clock can have
// shown at a time of the recording.
func (c *clock) window(time uint64) (earliest, latest uint64) {
	if c.shared && time != 0 {
		return time, time
	}
	if !c.bounded || time == 0 {
		return 0, math.MaxUint64
	}
	if c.high.known {
		earliest = uint64(max(0, int64(time)-c.high.offset-c.high.drift(time)))
	}
	return earliest, uint64(max(0, int64(time)-c.low.offset+c.low.drift(time)))
}

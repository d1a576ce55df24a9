package timeline

import (
	"fmt"
	"io"
	"strconv"

	"github.com/perfsym/perfsym/internal/events"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/export/internal/buffer"
)

// MaxSize is the longest string that Chromium and Node.js can hold, and so the
// most JSON that the viewer can be relied on to load.
const MaxSize = 1<<29 - 24

// Encode writes the timeline as JSON, and warns if that is over limit bytes. It
// may be called once.
func (t *Timeline) Encode(w io.Writer, limit int64) error {
	counted := &counter{w: w}
	e := &encoder{buffer.New(counted)}
	t.encodeMeta(e)
	e.text(`,"libs":[],"pages":[]`)
	e.column("threads", len(t.threads), func(i int) { t.encodeThread(e, t.threads[i]) })

	n := int(t.stacks.len)
	e.text(`,"shared":{`).table("stackTable", n)
	e.column("frame", n, func(i int) { e.index(t.stacks.at(uint32(i + 1)).frame) })
	e.column("prefixOffset", n, func(i int) {
		n, offset := uint32(i+1), uint32(0)
		if parent := t.stacks.at(n).parent; parent != 0 {
			offset = n - parent
		}
		e.index(offset)
	})
	t.code.encode(e.text("},")) // last, since all the rest adds strings
	err := e.text("}}\n").Flush()
	if err == nil && counted.n > limit {
		t.opts.Warn(fmt.Errorf("the timeline is %d MiB of JSON, and the viewer may not load over %d MiB; filter by time or by process",
			(counted.n+1<<19)>>20, (limit+1<<19)>>20))
	}
	return err
}

type counter struct {
	w io.Writer
	n int64
}

func (c *counter) Write(p []byte) (int, error) {
	c.n += int64(len(p))
	return c.w.Write(p)
}

// event returns the event that the call tree counts, or nil if it has only waits.
func (t *Timeline) event() *perfdata.Event {
	if t.main < 0 {
		return nil
	}
	return t.events.First[t.main]
}

// timed reports whether the periods of all samples are nanoseconds.
func (t *Timeline) timed() bool { return t.main < 0 || events.IsTime(t.event()) }

// cpuUnit returns the unit of the periods, if they tell how busy a thread was.
func (t *Timeline) cpuUnit() string {
	const cycles = 0 // PERF_COUNT_HW_CPU_CYCLES; the upper half names a core type
	switch e := t.event(); {
	case t.timed():
		return "ns"
	case e.Attr.Type == perfdata.EventHardware && uint32(e.Attr.Config) == cycles:
		return "variable CPU cycles"
	}
	return ""
}

// interval returns the usual nanoseconds between two samples of a busy thread.
func (t *Timeline) interval() uint64 {
	for _, e := range append([]*perfdata.Event{t.event()}, t.info.Events...) {
		switch {
		case e == nil || e.Attr.SamplePeriod == 0:
		case e.Attr.Flags&perfdata.AttrFreq != 0:
			return max(1e9/e.Attr.SamplePeriod, 1)
		case events.IsClock(e):
			return e.Attr.SamplePeriod
		}
	}
	return 1e6
}

func (t *Timeline) encodeMeta(e *encoder) {
	var start uint64
	if c := t.info.Clock; c.Wall != 0 {
		start = c.Wall + t.start - c.Time
	}
	e.text(`{"meta":{"version":30,"preprocessedProfileVersion":`).int(formatVersion)
	e.text(`,"symbolicated":true,"symbolicationNotSupported":true,"sourceCodeIsNotOnSearchfox":true`)
	e.text(`,"processType":0,"stackwalk":1,"importedFrom":"perfsym","product":`).name(t.threads[0].name)
	e.text(`,"startTime":`).millis(start)
	e.text(`,"interval":`).millis(t.interval())
	if unit := t.cpuUnit(); unit != "" {
		e.text(`,"sampleUnits":{"time":"ms","eventDelay":"ms","threadCPUDelta":"` + unit + `"}`)
	}
	e.column("categories", len(categories), func(i int) {
		e.text(`{"name":"` + categories[i].name + `","color":"` + categories[i].color + `","subcategories":["Other"]}`)
	})
	t.encodeSchemas(e.text(`,"markerSchema":`))
	e.text("}")
}

func (t *Timeline) encodeThread(e *encoder, th *thread) {
	process := th
	if leader := t.byID[threadID{th.pid, th.pid}]; leader != nil {
		process = leader
	}
	e.text(`{"name":`).name(th.name).text(`,"processName":`).name(process.name)
	e.text(`,"pid":"` + strconv.Itoa(th.pid) + `","tid":`).int(th.tid)
	e.text(`,"isMainThread":`).bool(th.pid == th.tid)
	e.text(`,"processType":"default","processStartupTime":0,"processShutdownTime":null,`)
	e.text(`"registerTime":0,"unregisterTime":null,"pausedRanges":[],`)
	t.encodeSamples(e, th.samples)
	t.encodeMarkers(e.text(","), th)
	e.text("}")
}

func (t *Timeline) encodeSamples(e *encoder, samples []sample) {
	n := len(samples)
	e.table("samples", n)
	e.column("stack", n, func(i int) { e.index(samples[i].stack - 1) })
	// Whole microseconds are enough, and take far less room.
	var last uint64
	e.column("timeDeltas", n, func(i int) {
		time := (samples[i].time - t.start) / 1e3 * 1e3
		e.millis(time - last)
		last = time
	})
	switch {
	case !t.hasWaits:
		e.text(`,"weightType":"samples","weight":null`)
	case t.timed():
		e.text(`,"weightType":"tracing-ms"`).column("weight", n, func(i int) { e.millis(samples[i].period) })
	default: // waits cannot be added to a count of events
		e.text(`,"weightType":"samples"`).column("weight", n, func(i int) { e.uint(samples[i].ifRunning(1)) })
	}
	if t.cpuUnit() != "" {
		// The viewer draws a track as high as the thread was busy.
		e.column("threadCPUDelta", n, func(i int) { e.uint(samples[i].ifRunning(samples[i].period)) })
	}
	e.text("}")
}

package events

import (
	"strings"

	"github.com/perfsym/perfsym/perfdata"
)

// The names of the events that symbolize makes of waits.
const (
	OffCPU = "off-cpu"
	Wall   = "wall"
)

// Configs of software events.
const (
	contextSwitches = 3
	bpfOutput       = 10
)

// NewWait returns the event OffCPU or Wall. Like perf's own for waits, it is one
// whose samples a program wrote.
func NewWait(name string) *perfdata.Event {
	const fields = perfdata.SampleIP | perfdata.SampleTID | perfdata.SampleTime | perfdata.SamplePeriod | perfdata.SampleCallchain
	return &perfdata.Event{Name: name, Attr: perfdata.Attr{Type: perfdata.EventSoftware, Config: bpfOutput, SampleType: fields}}
}

func isWritten(e *perfdata.Event) bool {
	return e.Attr.Config == bpfOutput && e.Attr.Type == perfdata.EventSoftware
}

// IsPerfOffCPU reports whether e is the event of "perf record --off-cpu".
func IsPerfOffCPU(e *perfdata.Event) bool {
	return isWritten(e) && strings.HasPrefix(e.Name, "offcpu-time")
}

// IsWait reports whether e has samples of time off the CPU. Their periods differ
// so widely that a count of them means nothing.
func IsWait(e *perfdata.Event) bool {
	return isWritten(e) && (e.Name == OffCPU || e.Name == Wall) || IsPerfOffCPU(e)
}

// IsTime reports whether the periods of e are nanoseconds.
func IsTime(e *perfdata.Event) bool { return IsClock(e) || IsWait(e) }

// IsSwitch reports whether the samples of e are taken as a thread leaves its CPU.
func IsSwitch(e *perfdata.Event) bool {
	return e.Attr.Type == perfdata.EventSoftware && e.Attr.Config == contextSwitches ||
		e.Attr.Type == perfdata.EventTracepoint && strings.HasPrefix(e.Name, "sched:sched_switch")
}

package capture

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/perfsym/perfsym/perfdata"
)

// chooseEvents lists what the options ask for, and settles the form of each
// event with the kernel.
func (r *recorder) chooseEvents() error {
	if r.opts.CallGraph == DWARF && unwindRegs[runtime.GOARCH] == 0 {
		return fmt.Errorf("capture: DWARF call graphs on %s: %w; use frame pointers", runtime.GOARCH, errors.ErrUnsupported)
	}
	events, err := r.userEvents()
	if err != nil {
		return err
	}
	events = r.addOwnEvents(events)
	r.layout = layout{addr: r.opts.Fields&perfdata.SampleAddr != 0, id: len(events) > 1}

	tids := r.threads()
	try := probe(func(v variant) error {
		attr := v.attr(r.opts, r.layout)
		for _, tid := range tids {
			fd, err := r.open(&attr, tid, r.firstCPU(&v.event), -1)
			if err == nil {
				return r.endProbe(&v, fd)
			} else if !errors.Is(err, unix.ESRCH) {
				return err
			}
		}
		return unix.ESRCH
	})
	for _, e := range events {
		v, dropped, err := try.negotiate(e)
		switch {
		case e.atSwitch && isDenied(err):
			r.drop(Feature{Name: "stacks at switches", Effect: "waits are timed but have no stacks, " +
				"since a switch happens in the kernel; " + kernelAdvice})
		case err != nil:
			return r.refusal(&v.event, err)
		default:
			r.drop(dropped...)
			r.variants = append(r.variants, v)
		}
	}
	return nil
}

// endProbe closes an event that was opened as a trial. That of a tracepoint
// stays, since the kernel takes tens of milliseconds to close the last one.
func (r *recorder) endProbe(v *variant, fd int) error {
	if v.pmu != perfdata.EventTracepoint {
		return unix.Close(fd)
	}
	r.probes = append(r.probes, fd)
	return nil
}

// userEvents parses the events of the options, and fills in what the other
// options say of them.
func (r *recorder) userEvents() ([]event, error) {
	o := r.opts
	lists := o.Events
	switch {
	case len(lists) > 0:
	case o.OffCPU:
		lists = []string{"cpu-clock"} // whose periods add up with waits
	default:
		lists = []string{"cycles"}
	}
	var events []event
	for i, list := range lists {
		some, err := parseEvents(r.kernel, list)
		if err != nil {
			return nil, err
		}
		for _, e := range some {
			if i < len(o.Filters) {
				e.filter = o.Filters[i]
			}
			if e.filter != "" && e.pmu != perfdata.EventTracepoint {
				return nil, fmt.Errorf("capture: event %s has the filter %q, but is not a tracepoint", e.name, e.filter)
			}
			if o.Mode != perfdata.ModeUnknown {
				e.user, e.kernel, e.hypervisor = o.Mode == perfdata.ModeUser, o.Mode == perfdata.ModeKernel, false
			}
			e.branches = o.Branches != 0 && !e.countsOnly && e.pmu != perfdata.EventSoftware && e.pmu != perfdata.EventTracepoint
			if r.firstCPU(&e) >= 0 {
				r.setRate(&e)
				events = append(events, e)
			}
		}
	}
	switch {
	case len(events) == 0:
		return nil, fmt.Errorf("capture: the PMU of %s serves none of the chosen CPUs", lists[0])
	case o.Branches != 0 && !slices.ContainsFunc(events, func(e event) bool { return e.branches }):
		return nil, fmt.Errorf("capture: branches come only with a hardware event such as cycles, and %s is none", events[0].name)
	}
	return events, nil
}

// setRate gives e a period or a frequency that the kernel allows.
func (r *recorder) setRate(e *event) {
	switch o := r.opts; {
	case e.countsOnly:
		e.period, e.frequency = 0, 0
	case e.period != 0 || e.frequency != 0:
	case e.pmu == perfdata.EventTracepoint && o.Period == 0 && o.Frequency == 0:
		e.period = 1
	default:
		e.period, e.frequency = o.Period, uint64(cmp.Or(o.Frequency, defaultFrequency))
	}
	if e.period != 0 {
		return
	}
	if limit, ok := sysctl(r.kernel, "perf_event_max_sample_rate"); ok && e.frequency > uint64(limit) {
		r.drop(Feature{e.name, "sample_freq", fmt.Sprintf(
			"sampling at %d Hz, not %d; raise the sysctl kernel.perf_event_max_sample_rate", limit, e.frequency)})
		e.frequency = uint64(limit)
	}
}

// addOwnEvents chooses or adds the events that report mappings and switches.
func (r *recorder) addOwnEvents(events []event) []event {
	o := r.opts
	dummy := event{name: "dummy:u", pmu: perfdata.EventSoftware, config: [3]uint64{perfdata.SoftwareDummy}, user: true, period: 1}

	// One event must see all that is sampled, on every CPU.
	i := slices.IndexFunc(events, func(e event) bool {
		return !e.member && !slices.ContainsFunc(r.buffers, func(b *buffer) bool { return !e.serves(b.cpu) })
	})
	switches := o.recordsSwitches()
	// Mappings also matter if they were made earlier, or by other threads.
	wider := o.Delay > 0 || o.attaches() && !o.inherits()
	if i < 0 && (switches || !wider) {
		i, events = len(events), append(events, dummy)
	}
	if i >= 0 {
		events[i].switches, events[i].tracks = switches, !wider
	}
	if o.OffCPU {
		events = append(events, event{
			name: "context-switches", pmu: perfdata.EventSoftware, config: [3]uint64{configSwitches},
			period: 1, user: true, kernel: true, hypervisor: true, atSwitch: true,
		})
	}
	if wider {
		dummy.tracks, dummy.background = true, true
		events = append(events, dummy)
	}
	return events
}

// firstCPU returns the first recorded CPU that e can be opened on, or -1.
func (r *recorder) firstCPU(e *event) int {
	for _, b := range r.buffers {
		if e.serves(b.cpu) {
			return b.cpu
		}
	}
	return -1
}

package capture

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/perfsym/perfsym/internal/cpulist"
	"github.com/perfsym/perfsym/perfdata"
)

// A buffer is the ring of one CPU and the descriptors that write to it.
// Inherited events cannot be mapped unless they are bound to a CPU.
type buffer struct {
	cpu  int
	fds  []int
	hung int // so many of fds belong to threads that have exited
	ring *ring
}

// chooseCPUs makes a buffer for each CPU to record on.
func (r *recorder) chooseCPUs() error {
	text, err := readText(r.kernel, "sys/devices/system/cpu/online")
	if err == nil {
		r.online, err = cpulist.Parse(text)
	}
	if err != nil {
		return fmt.Errorf("capture: listing the CPUs: %w", err)
	}
	for _, cpu := range r.opts.CPUs {
		if !slices.Contains(r.online, cpu) {
			return fmt.Errorf("capture: CPU %d is not one of those online, %s", cpu, text)
		}
	}
	for _, cpu := range r.online {
		if len(r.opts.CPUs) == 0 || slices.Contains(r.opts.CPUs, cpu) {
			r.buffers = append(r.buffers, &buffer{cpu: cpu})
		}
	}
	return nil
}

// chooseEvents parses the events and fills in what the options say of them.
func (r *recorder) chooseEvents() ([]event, error) {
	if r.opts.CallGraph == DWARF && unwindRegs[runtime.GOARCH] == 0 {
		return nil, fmt.Errorf("capture: DWARF call graphs on %s: %w; use frame pointers", runtime.GOARCH, errors.ErrUnsupported)
	}
	lists := r.opts.Events
	if len(lists) == 0 {
		lists = []string{"cycles"}
	}
	events, err := parseEvents(r.kernel, lists)
	if err != nil {
		return nil, err
	}
	events = slices.DeleteFunc(events, func(e event) bool { return r.firstCPU(&e) < 0 })
	if len(events) == 0 {
		return nil, fmt.Errorf("capture: the PMU of %s serves none of the chosen CPUs", lists[0])
	}

	// One event reports the mappings, and it must see every CPU.
	tracker := slices.IndexFunc(events, func(e event) bool {
		return !slices.ContainsFunc(r.buffers, func(b *buffer) bool { return !e.serves(b.cpu) })
	})
	if tracker < 0 {
		tracker = len(events)
		events = append(events, event{
			name: "dummy:u", pmu: perfdata.EventSoftware, config: [3]uint64{perfdata.SoftwareDummy}, user: true, period: 1,
		})
	}
	events[tracker].tracks = true

	limit, limited := sysctl(r.kernel, "perf_event_max_sample_rate")
	for i := range events {
		e := &events[i]
		if e.period == 0 && e.frequency == 0 {
			e.period, e.frequency = r.opts.Period, uint64(cmp.Or(r.opts.Frequency, defaultFrequency))
		}
		if e.period == 0 && limited && e.frequency > uint64(limit) {
			r.drop(Feature{e.name, "sample_freq", fmt.Sprintf(
				"sampling at %d Hz, not %d; raise the sysctl kernel.perf_event_max_sample_rate", limit, e.frequency)})
			e.frequency = uint64(limit)
		}
	}
	return events, nil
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

// openEvents settles the form of each event with the kernel, and opens it,
// disabled, for every thread and CPU.
func (r *recorder) openEvents() error {
	events, err := r.chooseEvents()
	if err != nil {
		return err
	}
	tids := r.threads()
	try := probe(func(v variant) error {
		attr := v.attr(r.opts, len(events) > 1)
		for _, tid := range tids {
			fd, err := r.kernel.openEvent(&attr, tid, r.firstCPU(&v.event))
			if err == nil {
				return unix.Close(fd)
			} else if !errors.Is(err, unix.ESRCH) {
				return err
			}
		}
		return unix.ESRCH
	})
	for i, e := range events {
		v, dropped, err := try.negotiate(e)
		if err != nil {
			return r.refusal(&v.event, err)
		}
		r.drop(dropped...)
		events[i] = v.event
		r.events = append(r.events, &perfdata.Event{Name: v.name, Attr: v.attr(r.opts, len(events) > 1)})
	}

	// A thread that starts meanwhile may or may not have inherited the events.
	// To open it as well could count it twice, so start again.
	for retries := 3; ; retries-- {
		for i := range events {
			if err := r.openEverywhere(&events[i], r.events[i], tids); err != nil {
				return r.refusal(&events[i], err)
			}
		}
		now := r.threads()
		isNew := func(tid int) bool { _, old := slices.BinarySearch(tids, tid); return !old }
		if retries == 0 || !slices.ContainsFunc(now, isNew) {
			break
		}
		r.closeEvents()
		tids = now
	}
	r.buffers = slices.DeleteFunc(r.buffers, func(b *buffer) bool { return len(b.fds) == 0 })
	return nil
}

// openEverywhere opens e as out describes it, and gives out its IDs.
func (r *recorder) openEverywhere(e *event, out *perfdata.Event, tids []int) error {
	out.IDs = nil
	for _, tid := range tids {
		for _, b := range r.buffers {
			if !e.serves(b.cpu) {
				continue
			}
			fd, err := r.kernel.openEvent(&out.Attr, tid, b.cpu)
			if errors.Is(err, unix.ESRCH) {
				break
			} else if err != nil {
				return err
			}
			b.fds = append(b.fds, fd)
			id, _, err := r.readEvent(fd)
			if err != nil {
				return err
			}
			out.IDs = append(out.IDs, id)
		}
	}
	if out.IDs == nil {
		return unix.ESRCH
	}
	return nil
}

// readEvent returns an open event's ID and, if the kernel counts them, how
// many of its records were lost.
func (r *recorder) readEvent(fd int) (id, lost uint64, err error) {
	var b [3 * 8]byte // the count comes first
	_, err = r.kernel.read(fd, b[:])
	return binary.NativeEndian.Uint64(b[8:]), binary.NativeEndian.Uint64(b[16:]), err
}

const (
	defaultRingSize = 512 << 10 // what perf_event_mlock_kb allows by default
	dwarfRingSize   = 4 << 20
)

// mapRings gives every CPU a ring, as large as the limit on locked memory
// allows, and points the CPU's events at it.
func (r *recorder) mapRings() error {
	const advice = "raise the sysctl kernel.perf_event_mlock_kb or ulimit -l"
	want, least := defaultRingSize, os.Getpagesize()
	if r.opts.CallGraph == DWARF {
		want = dwarfRingSize
		least = max(least, 2*int(r.events[0].Attr.SampleStackUser))
	}
	want = 1 << bits.Len(uint(max(cmp.Or(r.opts.RingSize, want), least)-1))

	size := want
	for err := r.mapEach(size); err != nil; err = r.mapEach(size) {
		r.unmapRings()
		if !errors.Is(err, unix.EPERM) && !errors.Is(err, unix.ENOMEM) {
			return fmt.Errorf("capture: mapping a ring buffer: %w", err)
		}
		if size/2 < least {
			return fmt.Errorf("capture: mapping a ring buffer of %d KiB for each CPU: %w: %s", size>>10, err, advice)
		}
		size /= 2
	}
	if size < want {
		r.drop(Feature{Name: "ring size", Effect: fmt.Sprintf(
			"each CPU has %d KiB, not %d, so samples are lost sooner; %s", size>>10, want>>10, advice)})
	}

	for _, b := range r.buffers {
		for _, fd := range b.fds[1:] {
			if err := r.kernel.ioctl(fd, unix.PERF_EVENT_IOC_SET_OUTPUT, b.fds[0]); err != nil {
				return fmt.Errorf("capture: sharing the ring buffer of CPU %d: %w", b.cpu, err)
			}
		}
	}
	return nil
}

func (r *recorder) mapEach(size int) error {
	for _, b := range r.buffers {
		mem, err := r.kernel.mmap(b.fds[0], os.Getpagesize()+size)
		if err != nil {
			return err
		}
		b.ring = newRing(mem, os.Getpagesize())
	}
	return nil
}

// control sends a request to every event and those inherited from it.
func (r *recorder) control(request uint) error {
	for _, b := range r.buffers {
		for _, fd := range b.fds {
			if err := r.kernel.ioctl(fd, request, 0); err != nil {
				return fmt.Errorf("capture: switching an event of CPU %d on or off: %w", b.cpu, err)
			}
		}
	}
	return nil
}

func (r *recorder) unmapRings() {
	for _, b := range r.buffers {
		if b.ring != nil {
			_ = r.kernel.munmap(b.ring.mem) // fails only for a range that was never mapped
			b.ring = nil
		}
	}
}

func (r *recorder) closeEvents() {
	for _, b := range r.buffers {
		for _, fd := range b.fds {
			unix.Close(fd)
		}
		b.fds = nil
	}
}

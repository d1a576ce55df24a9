package capture

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/perfsym/perfsym/perfdata"
)

// A descriptor is an event that is open for one thread and CPU.
type descriptor struct {
	fd    int
	id    uint64
	event *variant
}

// open calls perf_event_open, again if a signal interrupts it. The Go runtime
// sends such signals all the time.
func (r *recorder) open(attr *perfdata.Attr, tid, cpu, leader int) (fd int, err error) {
	const attempts = 100
	for range attempts {
		if fd, err = r.kernel.openEvent(attr, tid, cpu, leader); !errors.Is(err, unix.EINTR) {
			break
		}
	}
	return fd, err
}

// openAnew opens the events for these threads and no others.
func (r *recorder) openAnew(tids []int) error {
	r.closeEvents()
	r.events = nil
	for _, v := range r.variants {
		r.events = append(r.events, &perfdata.Event{Name: v.name, Attr: v.attr(r.opts, r.layout)})
	}
	for _, tid := range tids {
		if err := r.openThread(tid); err != nil {
			return err
		}
	}
	for i, e := range r.events {
		if e.IDs == nil {
			return r.refusal(&r.variants[i].event, unix.ESRCH)
		}
	}
	return nil
}

// openThread opens the events of a thread on each CPU, unless it has exited.
func (r *recorder) openThread(tid int) error {
	sampled := len(r.opts.TIDs) == 0 || slices.Contains(r.opts.TIDs, tid)
	for _, b := range r.buffers {
		leader := -1
		for i := range r.variants {
			v := &r.variants[i]
			if !v.serves(b.cpu) || !sampled && !v.background {
				continue
			}
			if !v.member {
				leader = -1
			}
			fd, err := r.open(&r.events[i].Attr, tid, b.cpu, leader)
			switch {
			case errors.Is(err, unix.ESRCH):
				return nil
			case v.member && errors.Is(err, unix.EINVAL):
				return fmt.Errorf("capture: adding event %s to its group: %w: the PMU cannot count them all at once; split the group", v.name, err)
			case err != nil:
				return r.refusal(&v.event, err)
			case !v.member:
				leader = fd
			}
			b.fds = append(b.fds, descriptor{fd: fd, event: v})
			if err := r.prepare(&b.fds[len(b.fds)-1], r.events[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// prepare sets the filter of a new descriptor, and gives out its ID.
func (r *recorder) prepare(f *descriptor, out *perfdata.Event) (err error) {
	if e := f.event; e.filter != "" {
		if err := r.kernel.setFilter(f.fd, e.filter); err != nil {
			return fmt.Errorf("capture: setting the filter %q of event %s: %w: its fields are in /%s/format", e.filter, e.name, err, e.tracepoint)
		}
	}
	if f.id, _, err = r.readEvent(f); err != nil {
		return fmt.Errorf("capture: reading the ID of event %s: %w", f.event.name, err)
	}
	out.IDs = append(out.IDs, f.id)
	return nil
}

// readEvent returns an open event's ID and, if the kernel counts them, how
// many of its records were lost.
func (r *recorder) readEvent(f *descriptor) (id, lost uint64, err error) {
	const entrySize = 3 * 8 // the count, the ID and the losses
	b, at := make([]byte, entrySize), 0
	if f.event.readsGroup() {
		b, at = make([]byte, 8+entrySize*len(r.variants)), 8 // after the number of entries
	}
	_, err = r.kernel.read(f.fd, b)
	if f.event.extras&extraLostCount != 0 {
		lost = binary.NativeEndian.Uint64(b[at+16:])
	}
	return binary.NativeEndian.Uint64(b[at+8:]), lost, err
}

// control sends a request to the events that are in the background, or to the
// others, and to those inherited from them. A leader gets it after its group, so
// that all start together.
func (r *recorder) control(request uint, background bool) error {
	for _, b := range r.buffers {
		for _, f := range slices.Backward(b.fds) {
			if f.event.background != background {
				continue
			}
			if err := r.kernel.ioctl(f.fd, request, 0); err != nil {
				return fmt.Errorf("capture: switching an event of CPU %d on or off: %w", b.cpu, err)
			}
		}
	}
	return nil
}

func (r *recorder) closeEvents() {
	for _, b := range r.buffers {
		for _, f := range b.fds {
			unix.Close(f.fd)
		}
		b.fds = nil
	}
}

func (r *recorder) closeProbes() {
	for _, fd := range r.probes {
		unix.Close(fd)
	}
	r.probes = nil
}

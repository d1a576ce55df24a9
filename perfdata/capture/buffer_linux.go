package capture

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/perfsym/perfsym/internal/cpulist"
)

// A buffer is the ring of one CPU and the descriptors that write to it.
// Inherited events cannot be mapped unless they are bound to a CPU.
type buffer struct {
	cpu  int
	fds  []descriptor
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
		for _, f := range b.fds[1:] {
			if err := r.kernel.ioctl(f.fd, unix.PERF_EVENT_IOC_SET_OUTPUT, b.fds[0].fd); err != nil {
				return fmt.Errorf("capture: sharing the ring buffer of CPU %d: %w", b.cpu, err)
			}
		}
	}
	return nil
}

func (r *recorder) mapEach(size int) error {
	for _, b := range r.buffers {
		mem, err := r.kernel.mmap(b.fds[0].fd, os.Getpagesize()+size)
		if err != nil {
			return err
		}
		b.ring = newRing(mem, os.Getpagesize())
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

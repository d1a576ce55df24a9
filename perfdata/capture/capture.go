// Package capture records profiles with Linux's perf_event_open.
//
// A recording is a stream in perf's pipe form, so packages perfdata and
// symbolize can read it while it runs, and so can perf. Its times are those of
// CLOCK_MONOTONIC, which jitdumps use. When a kernel or a PMU refuses a
// feature, the recording does without that feature alone; see [Stream.Dropped].
//
// The package does not record hardware traces, tracepoint formats, branch
// stacks or groups of events. It builds on every system, but records only on
// Linux.
package capture

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync/atomic"
)

// Options say what to record. They must name a target: Cmd, PIDs, CPUs or
// AllCPUs. For the other fields, zero means the default.
type Options struct {
	_ [0]func()

	// Cmd is a command for Start to start. It is recorded from its exec on,
	// with all its descendants, and its exit ends the recording. With another
	// target it only sets how long that is recorded. The caller must wait for
	// the command; the Stream never signals it.
	Cmd *exec.Cmd
	// PIDs are running processes. They are recorded with all their threads and
	// the children that they start from now on, until all of them have exited.
	PIDs []int
	// CPUs and AllCPUs record whatever runs on some CPUs, or on all. They do
	// not go with PIDs.
	CPUs    []int
	AllCPUs bool

	// Events are in perf's syntax, such as "cycles:u,page-faults" or
	// "cpu/event=0x3c,period=100000/". The default is "cycles".
	Events []string
	// Frequency is in samples per second, 4000 by default. Period instead asks
	// for a sample every so many events.
	Frequency int
	Period    uint64

	CallGraph CallGraph
	// StackSize is how many bytes of the stack a sample copies with [DWARF]:
	// 8192 by default and at most 65528.
	StackSize int
	// RingSize is the size in bytes of each CPU's buffer, rounded up to a power
	// of two. The default is 512 KiB, or with [DWARF] 4 MiB.
	RingSize int
}

// A CallGraph is a way to record call stacks.
type CallGraph int

// The ways to record call stacks.
const (
	NoCallGraph   CallGraph = iota
	FramePointers           // the kernel follows frame pointers
	DWARF                   // samples hold registers and stack, to be unwound later
)

const (
	maxStackSize = 65528 // the most that leaves the size of a record in 16 bits
	maxRingSize  = 1 << 30
)

func (o *Options) check() error {
	var fault string
	switch {
	case o == nil || o.Cmd == nil && len(o.PIDs) == 0 && !o.cpuWide():
		fault = "nothing to record: give a command, a process or CPUs"
	case len(o.PIDs) > 0 && o.cpuWide():
		fault = "give processes or CPUs, not both"
	case o.Frequency != 0 && o.Period != 0:
		fault = "give a frequency or a period, not both"
	case o.Frequency < 0:
		fault = fmt.Sprintf("the frequency %d is negative", o.Frequency)
	case o.Period>>63 != 0:
		fault = fmt.Sprintf("the period %d does not fit in 63 bits", o.Period)
	case o.CallGraph < NoCallGraph || o.CallGraph > DWARF:
		fault = fmt.Sprintf("unknown kind of call graph %d", o.CallGraph)
	case o.StackSize < 0 || o.StackSize > maxStackSize:
		fault = fmt.Sprintf("the stack size %d is not between 0 and %d", o.StackSize, maxStackSize)
	case o.RingSize < 0 || o.RingSize > maxRingSize:
		fault = fmt.Sprintf("the ring size %d is not between 0 and %d", o.RingSize, maxRingSize)
	default:
		return nil
	}
	return errors.New("capture: " + fault)
}

func (o *Options) cpuWide() bool { return o.AllCPUs || len(o.CPUs) > 0 }

// A Stream is a running recording. One goroutine may read it while others call
// its other methods.
type Stream struct {
	queue   *queue
	stop    *os.File      // the recorder ends when this pipe is closed
	done    chan struct{} // closed when it has released everything
	err     error         // why it ended, if not in the normal way; set before done
	dropped []Feature

	samples, lost atomic.Int64
}

var _ io.ReadCloser = (*Stream)(nil)

// Start begins a recording. When it returns, the target is being sampled.
// Cancelling ctx aborts the recording: Read then returns the context's error.
// The caller must close the Stream.
//
// An error that the kernel gave wraps its [syscall.Errno]. On other systems
// than Linux, the error matches [errors.ErrUnsupported].
func Start(ctx context.Context, o *Options) (*Stream, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return start(ctx, o)
}

// Read reads the recording. It blocks until there is more, which takes at most
// a tenth of a second after a sample, and returns [io.EOF] at the end. If the
// reader falls 64 MiB behind, samples are lost.
func (s *Stream) Read(p []byte) (int, error) { return s.queue.Read(p) }

// Stop ends the recording and returns when sampling has ceased. Read goes on
// to give what is left, then [io.EOF]. If an error had ended the recording
// before, Stop returns it, as Read will.
func (s *Stream) Stop() error {
	s.stop.Close()
	<-s.done
	return s.err
}

// Close ends the recording and discards what has not been read. It makes a
// blocked Read return. Its result is that of [Stream.Stop].
func (s *Stream) Close() error {
	s.queue.abort(fmt.Errorf("capture: %w", os.ErrClosed))
	return s.Stop()
}

// Stats says how far a [Stream] has come.
type Stats struct {
	Samples int64 // recorded, whether read yet or not
	Lost    int64 // samples and other records that the kernel dropped
}

// Stats returns the recording's progress.
func (s *Stream) Stats() Stats { return Stats{Samples: s.samples.Load(), Lost: s.lost.Load()} }

// Dropped lists what the recording does without because it was refused.
func (s *Stream) Dropped() []Feature { return slices.Clone(s.dropped) }

// A Feature is something that a recording does without.
type Feature struct {
	Event string // the event's name as it was asked for; empty if all are affected
	// Name is that of a field of perf_event_attr, such as "mmap2" or
	// "precise_ip", or one of "cycles", "kernel", "kernel addresses" and
	// "ring size".
	Name   string
	Effect string // what the recording lacks or has instead, in words
}

// String describes f in one line.
func (f Feature) String() string {
	if f.Event == "" {
		return fmt.Sprintf("dropped %s: %s", f.Name, f.Effect)
	}
	return fmt.Sprintf("dropped %s for event %s: %s", f.Name, f.Event, f.Effect)
}

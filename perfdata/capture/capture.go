// Package capture records profiles with Linux's perf_event_open.
//
// A recording is a stream in perf's pipe form, so packages perfdata and
// symbolize can read it while it runs, and so can perf. By default its times
// are those of CLOCK_MONOTONIC, which jitdumps use. When a kernel or a PMU
// refuses a feature, the recording does without that feature alone; see
// [Stream.Dropped].
//
// The package does not record hardware traces or breakpoints, and never mounts
// tracefs. It builds on every system, but records only on Linux.
package capture

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/perfsym/perfsym/internal/nilarg"
)

// A Stream is a running recording. One goroutine may read it while others call
// its other methods.
type Stream struct {
	queue *queue
	stop  *os.File      // the recorder ends when this pipe is closed
	done  chan struct{} // closed when it has released everything
	err   error         // why it ended, if not in the normal way; set before done

	mu      sync.Mutex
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
	if err := nilarg.Check("capture.Start", ctx); err != nil {
		return nil, err
	}
	if err := o.check(); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return start(ctx, o)
}

// Read reads the recording. It blocks until there is more, and returns [io.EOF]
// at the end. A round ends at least every tenth of a second, also while the
// target is idle. If the reader falls 64 MiB behind, samples are lost.
func (s *Stream) Read(p []byte) (int, error) {
	if s.queue == nil {
		return 0, errUnmade
	}
	return s.queue.Read(p)
}

var errUnmade = nilarg.Unmade("capture.Stream")

// Stop ends the recording and returns when sampling has ceased. Read goes on
// to give what is left, then [io.EOF]. If an error had ended the recording
// before, Stop returns it, as Read will.
func (s *Stream) Stop() error {
	if s.queue == nil {
		return errUnmade
	}
	s.stop.Close()
	<-s.done
	return s.err
}

// Close ends the recording and discards what has not been read. It makes a
// blocked Read return. Its result is that of [Stream.Stop].
func (s *Stream) Close() error {
	if s.queue != nil {
		s.queue.abort(fmt.Errorf("capture: %w", os.ErrClosed))
	}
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
// The list is whole once Start returns, but for failures of [Options.Cache],
// which are added at its end.
func (s *Stream) Dropped() []Feature {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.dropped)
}

// A Feature is something that a recording does without.
type Feature struct {
	Event string // the event's name as it was asked for; empty if all are affected
	// Name is that of a field of perf_event_attr, such as "mmap2" or
	// "precise_ip", or one of "cycles", "kernel", "kernel addresses",
	// "ring size", "stacks at switches" and "build-ID cache".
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

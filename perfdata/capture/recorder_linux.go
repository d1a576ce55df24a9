package capture

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/perfsym/perfsym/perfdata"
)

// A recorder moves records from the kernel's rings to a Stream. All its work is
// done by one goroutine.
type recorder struct {
	kernel kernel
	opts   *Options
	stream *Stream
	stop   *os.File // readable once the stream is stopped

	online  []int // CPUs
	pids    []int // attached to
	earlier []int // all processes, when the attach began
	watches []watch
	wakeAt  time.Time // when the delay ends; zero once it has

	variants []variant         // as the kernel accepts them
	events   []*perfdata.Event // the same, as the stream has them
	probes   []int             // descriptors of trials
	buffers  []*buffer

	layout  layout
	sampled func(tid int) bool // nil if the kernel samples only what was asked for
	doubles *doubles           // nil if no thread has an event twice
	ids     buildIDs
	keeper  *keeper // nil without a cache
	aliases aliases
	out     *perfdata.Writer
}

// tick is the longest that a record waits in a ring. A ring that is half full
// wakes the recorder sooner.
const tick = 100 * time.Millisecond

func start(ctx context.Context, o *Options) (*Stream, error) { return startOn(ctx, linux{}, o) }

func startOn(ctx context.Context, k kernel, o *Options) (*Stream, error) {
	stopped, stop, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("capture: %w", err)
	}
	s := &Stream{queue: newQueue(), stop: stop, done: make(chan struct{})}
	r := &recorder{kernel: k, opts: o, stream: s, stop: stopped, ids: buildIDs{root: k}}
	if o.Cache != nil {
		r.keeper = newKeeper(k, o.Cache)
	}

	started := make(chan error)
	go func() {
		defer close(s.done)
		if r.keeper != nil {
			defer r.keeper.close()
		}
		if o.launches() {
			// Whatever this thread forks is recorded, so it must run no other
			// goroutine while the events are open.
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
		}
		if err := r.begin(); err != nil {
			r.release()
			started <- err
			return
		}
		started <- nil
		unhook := context.AfterFunc(ctx, func() {
			s.queue.abort(ctx.Err())
			stop.Close()
		})
		err := r.run()
		unhook()
		r.release()
		s.err = cmp.Or(ctx.Err(), err)
		s.queue.finish(cmp.Or(s.err, io.EOF))
		if r.keeper != nil && s.err == nil {
			r.drop(r.keeper.save(ctx)...)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return s, nil
}

func (r *recorder) drop(features ...Feature) {
	r.stream.mu.Lock()
	defer r.stream.mu.Unlock()
	r.stream.dropped = append(r.stream.dropped, features...)
}

// begin starts the recording. The command starts last, so that it never runs
// if there is an error.
func (r *recorder) begin() error {
	for _, step := range []func() error{r.chooseCPUs, r.findProcesses, r.chooseEvents, r.openEvents, r.mapRings, r.writeHeader} {
		if err := step(); err != nil {
			return err
		}
	}
	r.closeProbes()
	if !r.opts.launches() {
		// With the events on first, no mapping can fall between the two.
		if err := r.control(unix.PERF_EVENT_IOC_ENABLE, true); err != nil {
			return err
		}
		if r.opts.Delay == 0 {
			if err := r.control(unix.PERF_EVENT_IOC_ENABLE, false); err != nil {
				return err
			}
		}
		if err := r.describeProcesses(); err != nil {
			return err
		}
	}
	if err := r.out.Flush(); err != nil {
		return err
	}
	if cmd := r.opts.Cmd; cmd != nil {
		if err := cmd.Start(); err != nil {
			return fmt.Errorf("capture: starting the command: %w", err)
		}
	}
	r.follow()
	return nil
}

// follow sets when the sampling begins, whose samples count, and whose exit ends
// the recording.
func (r *recorder) follow() {
	o := r.opts
	if o.Delay > 0 {
		r.wakeAt = time.Now().Add(o.Delay)
	}
	// The events of a command are always inherited, and to switch them on late
	// also switches on those of this thread.
	switch own := unix.Gettid(); {
	case o.launches() && o.NoInherit:
		first := o.Cmd.Process.Pid
		r.sampled = func(tid int) bool { return tid == first }
	case o.launches() && o.Delay > 0:
		r.sampled = func(tid int) bool { return tid != own }
	}
	switch {
	case o.Cmd != nil:
		r.watches = []watch{newWatch(o.Cmd.Process.Pid)}
	case len(o.TIDs) > 0:
		for _, tid := range o.TIDs {
			r.watches = append(r.watches, watch{pid: tid, thread: true, fd: -1})
		}
	default:
		for _, pid := range r.pids {
			r.watches = append(r.watches, newWatch(pid))
		}
	}
}

func (r *recorder) release() {
	r.unmapRings()
	r.closeEvents()
	r.closeProbes()
	for _, w := range r.watches {
		w.close()
	}
	r.stop.Close()
	r.stream.stop.Close()
}

// run records until the stream is stopped or the target has exited.
func (r *recorder) run() error {
	var polls []unix.PollFd
	for {
		polls = r.appendPolls(polls[:0])
		timeout, err := r.wake()
		if err != nil {
			return err
		}
		if _, err := unix.Poll(polls, int(timeout.Milliseconds())); err != nil && err != unix.EINTR {
			return fmt.Errorf("capture: waiting for samples: %w", err)
		}
		if r.isOver(polls) {
			return r.finish()
		}
		if !r.stream.queue.full() {
			if err := r.round(); err != nil {
				return err
			}
		}
	}
}

// wake starts the sampling if the delay has just ended. It returns how long the
// recorder may sleep.
func (r *recorder) wake() (time.Duration, error) {
	if r.wakeAt.IsZero() {
		return tick, nil
	}
	if left := time.Until(r.wakeAt); left > 0 {
		return min(left+time.Millisecond, tick), nil
	}
	r.wakeAt = time.Time{}
	return tick, r.control(unix.PERF_EVENT_IOC_ENABLE, false)
}

// appendPolls lists what to wait for: the stop, each buffer and each watch.
func (r *recorder) appendPolls(polls []unix.PollFd) []unix.PollFd {
	add := func(fd int) { polls = append(polls, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}) }
	add(int(r.stop.Fd()))
	for _, b := range r.buffers {
		// Any event of a ring reports that it has data, until its thread exits.
		if b.hung < len(b.fds) {
			add(b.fds[b.hung].fd)
		} else {
			add(-1)
		}
	}
	for _, w := range r.watches {
		add(w.fd)
	}
	return polls
}

// isOver takes note of the results in polls and reports whether to end.
func (r *recorder) isOver(polls []unix.PollFd) bool {
	stopped, polls := polls[0].Revents != 0, polls[1:]
	for i, b := range r.buffers {
		if polls[i].Revents&^unix.POLLIN != 0 {
			b.hung++
		}
	}
	polls = polls[len(r.buffers):]
	for i := len(r.watches) - 1; i >= 0; i-- {
		if w := r.watches[i]; w.exited(r.kernel, polls[i].Revents) {
			w.close()
			r.watches = slices.Delete(r.watches, i, i+1)
			stopped = stopped || len(r.watches) == 0
		}
	}
	return stopped
}

// round empties the rings and sends their records on. It ends even an empty
// round: a reader that sorts by time holds a record until two have ended, and
// one that waits for the next record learns that there is none.
func (r *recorder) round() error {
	if err := r.drain(); err != nil {
		return err
	}
	if err := r.out.Write(new(perfdata.FinishedRound)); err != nil {
		return err
	}
	return r.out.Flush()
}

func (r *recorder) drain() error {
	for _, b := range r.buffers {
		if err := b.ring.drain(r.forward); err != nil {
			return err
		}
	}
	return nil
}

func (r *recorder) finish() error {
	end, timed := r.now()
	for _, background := range []bool{false, true} {
		if err := r.control(unix.PERF_EVENT_IOC_DISABLE, background); err != nil {
			return err
		}
	}
	if err := r.drain(); err != nil {
		return err
	}
	// The kernel reports a loss only with the next record that fits, and there
	// will be none.
	unreported := -r.stream.lost.Load()
	for _, b := range r.buffers {
		for _, f := range b.fds {
			if _, lost, err := r.readEvent(&f); err == nil {
				unreported += int64(lost)
			}
		}
	}
	var err error
	switch h := r.header(perfdata.ModeUnknown, -1, -1); {
	case unreported > 0:
		r.stream.lost.Add(unreported)
		err = r.out.Write(&perfdata.Lost{RecordHeader: h, Count: uint64(unreported)})
	case timed && r.opts.recordsSwitches():
		// A thread that still waits has done so until now. No record is meant
		// to tell the time, but one that counts no losses says nothing else.
		h.Time = end
		err = r.out.Write(&perfdata.LostSamples{RecordHeader: h})
	}
	if err != nil {
		return err
	}
	return r.out.Close()
}

// now reads the clock of the records, if that can be done.
func (r *recorder) now() (ns uint64, ok bool) {
	var t unix.Timespec
	a := &r.events[0].Attr
	ok = a.Flags&perfdata.AttrUseClockID != 0 && unix.ClockGettime(a.ClockID, &t) == nil
	return uint64(t.Nano()), ok
}

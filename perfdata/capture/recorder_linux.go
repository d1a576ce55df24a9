package capture

import (
	"cmp"
	"context"
	"encoding/binary"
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
	watches []watch
	events  []*perfdata.Event
	buffers []*buffer

	out     *perfdata.Writer
	ids     buildIDs
	aliases aliases
	unsent  int // rounds to end before a reader has seen every record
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

	started := make(chan error)
	go func() {
		defer close(s.done)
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
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return s, nil
}

func (r *recorder) drop(features ...Feature) {
	r.stream.dropped = append(r.stream.dropped, features...)
}

// begin starts the recording. The command starts last, so that it never runs
// if there is an error.
func (r *recorder) begin() error {
	for _, step := range []func() error{r.chooseCPUs, r.findProcesses, r.openEvents, r.mapRings, r.writeHeader} {
		if err := step(); err != nil {
			return err
		}
	}
	if !r.opts.launches() {
		// With the events on first, no mapping can fall between the two.
		if err := r.control(unix.PERF_EVENT_IOC_ENABLE); err != nil {
			return err
		}
		if err := r.describeProcesses(); err != nil {
			return err
		}
	}
	if err := r.out.Flush(); err != nil {
		return err
	}
	ends := r.pids
	if cmd := r.opts.Cmd; cmd != nil {
		if err := cmd.Start(); err != nil {
			return fmt.Errorf("capture: starting the command: %w", err)
		}
		ends = []int{cmd.Process.Pid}
	}
	for _, pid := range ends {
		r.watches = append(r.watches, newWatch(pid))
	}
	return nil
}

func (r *recorder) release() {
	r.unmapRings()
	r.closeEvents()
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
		if _, err := unix.Poll(polls, int(tick.Milliseconds())); err != nil && err != unix.EINTR {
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

// appendPolls lists what to wait for: the stop, each buffer and each watch.
func (r *recorder) appendPolls(polls []unix.PollFd) []unix.PollFd {
	add := func(fd int) { polls = append(polls, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}) }
	add(int(r.stop.Fd()))
	for _, b := range r.buffers {
		// Any event of a ring reports that it has data, until its thread exits.
		if b.hung < len(b.fds) {
			add(b.fds[b.hung])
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

// round empties the rings and sends their records on.
func (r *recorder) round() error {
	if err := r.drain(); err != nil || r.unsent == 0 {
		return err
	}
	r.unsent--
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

// forward writes one record of the kernel without decoding it.
func (r *recorder) forward(record []byte) error {
	order, body := binary.NativeEndian, record[recordHeaderSize:]
	switch perfdata.Type(order.Uint32(record)) {
	case perfdata.TypeSample:
		r.stream.samples.Add(1)
	case perfdata.TypeLost:
		r.stream.lost.Add(int64(order.Uint64(body[8:])))
	case perfdata.TypeLostSamples:
		r.stream.lost.Add(int64(order.Uint64(body)))
	case perfdata.TypeMmap2:
		record = r.ids.complete(record)
	case perfdata.TypeMmap:
		if id, ok := r.ids.entryFor(record); ok {
			if err := r.out.AddBuildID(id); err != nil {
				return err
			}
		}
	}
	// A reader that sorts by time holds a record until two rounds have ended,
	// so one more follows even if the target falls idle.
	r.unsent = 2
	return r.out.WriteRaw(r.aliases.apply(record))
}

func (r *recorder) finish() error {
	if err := r.control(unix.PERF_EVENT_IOC_DISABLE); err != nil {
		return err
	}
	if err := r.drain(); err != nil {
		return err
	}
	// The kernel reports a loss only with the next record that fits, and there
	// will be none.
	unreported := -r.stream.lost.Load()
	for _, b := range r.buffers {
		for _, fd := range b.fds {
			if _, lost, err := r.readEvent(fd); err == nil {
				unreported += int64(lost)
			}
		}
	}
	if unreported > 0 {
		r.stream.lost.Add(unreported)
		if err := r.out.Write(&perfdata.Lost{RecordHeader: r.header(perfdata.ModeUnknown, -1, -1), Count: uint64(unreported)}); err != nil {
			return err
		}
	}
	return r.out.Close()
}

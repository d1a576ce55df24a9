package job

import (
	"context"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/perfsym/perfsym/cmd/internal/console"
)

const (
	// grace is how long the other end of a pipe may take after an interrupt
	// before the user hears of it.
	grace = 2 * time.Second
	// patience is how long a recorder may take in all.
	patience = 10 * time.Second
)

// A Stream reads a pipe in a way that can be interrupted.
//
// Ctrl-C reaches all of "perf record -o - | perfsym pprof -", and is the usual
// way to end it. A Stream therefore outlives its context, and the work goes on
// to its result. If the pipe stays open, or at a second interrupt, the Stream
// ends as if it had been closed.
type Stream struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	r      *io.PipeReader
	w      *io.PipeWriter
	ended  chan struct{} // closed when the pipe is
	cut    atomic.Bool

	settled   chan struct{} // closed when the Stream has dealt with an interrupt, or was closed
	outlasted bool          // the interrupt was the recorder's; valid once settled is closed
}

// nextInterrupt returns a context that ends at the next interrupt. Until stop is
// called, that does not end the program. Tests replace it.
var nextInterrupt = func(ctx context.Context) (_ context.Context, stop context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
}

// OpenStream returns a Stream if the input, a file name or "-" for stdin, is
// one whose reads can block, and otherwise nil. It is for work that loses
// nothing by an interrupt, so it waits only a moment for the end of the pipe.
func OpenStream(ctx context.Context, input string, stdin io.Reader) *Stream {
	return AwaitStream(ctx, input, stdin, nil)
}

// AwaitStream is like [OpenStream], for a recording. It tells c when it waits.
func AwaitStream(ctx context.Context, input string, stdin io.Reader, c *console.Console) *Stream {
	var fi fs.FileInfo
	var err error
	if input != "-" {
		fi, err = os.Stat(input)
	} else if f, ok := stdin.(*os.File); ok {
		fi, err = f.Stat()
	}
	if err != nil || fi != nil && (fi.Mode().IsRegular() || fi.IsDir()) {
		return nil
	}

	s := &Stream{ended: make(chan struct{}), settled: make(chan struct{})}
	s.r, s.w = io.Pipe()
	s.ctx, s.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	var begun atomic.Bool
	go func() {
		// Nothing portable interrupts opening a FIFO or reading standard
		// input, so this goroutine may last until the writer acts.
		err := copyInput(noteWriter{s.w, &begun}, input, stdin)
		close(s.ended)
		s.w.CloseWithError(err)
	}()
	go func() {
		defer close(s.settled)
		select {
		case <-s.ctx.Done():
			return
		case <-ctx.Done():
		}
		select {
		case <-s.ended: // the interrupt came later, so it was meant for us
		default:
			s.outlasted = s.outlast(c, Name(input), &begun)
			if s.outlasted {
				return
			}
		}
		s.cancel(context.Cause(ctx))
		s.w.CloseWithError(ctx.Err())
	}()
	return s
}

// outlast waits for the end of the pipe after an interrupt, and ends the Stream
// if that does not come. It reports whether the work should go on.
func (s *Stream) outlast(c *console.Console, name string, begun *atomic.Bool) bool {
	again, stop := nextInterrupt(s.ctx)
	defer stop()
	endsWithin := func(d time.Duration) bool {
		select {
		case <-s.ended:
			return true
		case <-again.Done():
		case <-time.After(d):
		}
		return s.ctx.Err() != nil
	}
	if endsWithin(grace) {
		return true
	}
	if c == nil || !begun.Load() {
		return false
	}
	if again.Err() == nil {
		c.Notef("waiting up to %v for the recorder to close %s; interrupt again to use what has been read", patience, name)
	}
	if !endsWithin(patience - grace) {
		c.Warnf("%s is still open; the result holds what was read so far", name)
		s.cut.Store(true)
		s.w.Close()
	}
	return true
}

// A noteWriter notes that it has been used.
type noteWriter struct {
	w    io.Writer
	used *atomic.Bool
}

func (n noteWriter) Write(b []byte) (int, error) {
	n.used.Store(true)
	return n.w.Write(b)
}

func copyInput(w io.Writer, input string, r io.Reader) error {
	if input != "-" {
		f, err := os.Open(input)
		if err != nil {
			return err
		}
		defer f.Close()
		r = f
	}
	// Hiding the file's WriteTo method makes CopyBuffer use this larger buffer.
	_, err := io.CopyBuffer(w, struct{ io.Reader }{r}, make([]byte, 256<<10))
	return err
}

// Context returns the context for the work on the stream's bytes.
func (s *Stream) Context() context.Context { return s.ctx }

// Read implements [io.Reader].
func (s *Stream) Read(p []byte) (int, error) { return s.r.Read(p) }

// Err returns a [Partial] that matches [context.Canceled] if the Stream ended
// before its pipe did. A nil Stream has no error.
func (s *Stream) Err() error {
	if s != nil && s.cut.Load() {
		return Partial{context.Canceled}
	}
	return nil
}

// Close stops the reading.
func (s *Stream) Close() error {
	s.cancel(nil)
	return s.r.Close()
}

package job

import (
	"context"
	"io"
	"io/fs"
	"os"
	"time"
)

// grace is how long the other end of a pipe may take after an interrupt.
const grace = 2 * time.Second

// A Stream reads a pipe in a way that can be interrupted.
//
// Ctrl-C reaches all of "perf record -o - | perfsym pprof -", and is the usual
// way to end it. A Stream therefore outlives its context for a moment, and if
// the pipe ends in that time, the work goes on to its result.
type Stream struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	r      *io.PipeReader
}

// OpenStream returns a Stream if the input, a file name or "-" for stdin, is
// one whose reads can block, and otherwise nil.
func OpenStream(ctx context.Context, input string, stdin io.Reader) *Stream {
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

	r, w := io.Pipe()
	s := &Stream{r: r}
	s.ctx, s.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	ended := make(chan struct{})
	go func() {
		// Nothing portable interrupts opening a FIFO or reading standard
		// input, so this goroutine may last until the writer acts.
		w.CloseWithError(copyInput(w, input, stdin, ended))
	}()
	go func() {
		select {
		case <-s.ctx.Done():
			return
		case <-ctx.Done():
		}
		select {
		case <-ended: // the interrupt came later, so it was meant for us
		default:
			select {
			case <-ended:
				return
			case <-s.ctx.Done():
			case <-time.After(grace):
			}
		}
		s.cancel(context.Cause(ctx))
		w.CloseWithError(ctx.Err())
	}()
	return s
}

func copyInput(w io.Writer, input string, r io.Reader, ended chan<- struct{}) error {
	defer close(ended)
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

// Close stops the reading.
func (s *Stream) Close() error {
	s.cancel(nil)
	return s.r.Close()
}

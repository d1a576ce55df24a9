package job

import (
	"context"
	"io"
	"time"
)

// PipeWriter returns a writer to w that gives up, once ctx has ended, on a
// reader that has stopped reading. Otherwise a signal could not end the program.
func PipeWriter(ctx context.Context, w io.Writer) io.Writer {
	return &pipeWriter{ctx: ctx, w: w, done: make(chan error, 1)}
}

type pipeWriter struct {
	ctx  context.Context
	w    io.Writer
	buf  []byte // a copy, since a write that is given up on may still use it
	done chan error
	err  error
}

func (p *pipeWriter) Write(b []byte) (int, error) {
	if p.err != nil {
		return 0, p.err
	}
	p.buf = append(p.buf[:0], b...)
	go func() {
		_, err := p.w.Write(p.buf)
		p.done <- err
	}()
	select {
	case p.err = <-p.done:
	case <-p.ctx.Done():
		select {
		case p.err = <-p.done:
		case <-time.After(grace):
			p.err = p.ctx.Err()
		}
	}
	if p.err != nil {
		return 0, p.err
	}
	return len(b), nil
}

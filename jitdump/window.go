package jitdump

import "io"

const (
	firstWindow = 16 << 10 // keeps the many small dumps of a forking runtime cheap
	fullWindow  = 256 << 10
)

// A window is a view of the next bytes of a stream. Unlike a bufio.Reader it
// can look ahead any distance.
type window struct {
	src  io.Reader
	buf  []byte
	r, w int   // buf[r:w] is read and not yet consumed
	off  int64 // of buf[r] in the stream
	err  error // from src; while it is set, src is left alone
}

// peek returns the bytes ahead: n or more, unless w.err is set. They are valid
// until the next peek.
func (w *window) peek(n int) []byte {
	if w.w-w.r < n {
		w.fill(n)
	}
	return w.buf[w.r:w.w]
}

func (w *window) fill(n int) {
	for idle := 0; w.w-w.r < n && w.err == nil; {
		if w.w == len(w.buf) {
			buf := w.buf
			if len(buf) < fullWindow || w.r < len(buf)/4 {
				buf = make([]byte, max(len(buf)+min(len(buf), maxRecord/4), firstWindow))
			}
			w.buf, w.r, w.w = buf, 0, copy(buf, w.buf[w.r:])
		}
		m, err := w.src.Read(w.buf[w.w:])
		w.w, w.err = w.w+m, err
		if m > 0 {
			idle = 0
		} else if idle++; idle == 100 && err == nil {
			w.err = io.ErrNoProgress
		}
	}
}

// consume moves past n bytes that peek has returned.
func (w *window) consume(n int) {
	w.r += n
	w.off += int64(n)
}

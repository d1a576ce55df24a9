package capture

import (
	"bytes"
	"sync"
)

// maxQueued is how far a stream's reader may fall behind before the rings fill
// and the kernel drops samples.
const maxQueued = 64 << 20

// A queue is a pipe with a buffer, for one writer and one reader.
type queue struct {
	mu      sync.Mutex
	changed sync.Cond
	buf     bytes.Buffer
	err     error // what Read returns once buf is empty
}

func newQueue() *queue {
	q := new(queue)
	q.changed.L = &q.mu
	return q
}

// Write never blocks; the writer holds back by asking full.
func (q *queue) Write(p []byte) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.err != nil {
		return len(p), nil // the reader has gone
	}
	q.changed.Broadcast()
	return q.buf.Write(p)
}

func (q *queue) full() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.buf.Len() >= maxQueued
}

func (q *queue) Read(p []byte) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.buf.Len() == 0 {
		if q.err != nil {
			return 0, q.err
		}
		q.changed.Wait()
	}
	return q.buf.Read(p)
}

// finish makes Read return err after the bytes written so far.
func (q *queue) finish(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.err == nil {
		q.err = err
	}
	q.changed.Broadcast()
}

// abort makes Read return err at once.
func (q *queue) abort(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.buf, q.err = bytes.Buffer{}, err
	q.changed.Broadcast()
}

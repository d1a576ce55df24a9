package otlp

import (
	"context"
	"fmt"
)

// push queues r, and drops the oldest others for which there is then no room.
func (c *Client) push(r request) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		c.stats.Dropped, c.stats.Err = c.stats.Dropped+r.samples, errClosed
		return errClosed
	}
	c.queue, c.queued = append(c.queue, r), c.queued+len(r.body)
	for c.queued > c.room && len(c.queue) > 1 {
		c.stats.Dropped += c.shift().samples
		c.stats.Err = fmt.Errorf("otlp: the queue is full, because %s is down or too slow", c.receiver.url.Redacted())
	}
	c.changed.Signal()
	return nil
}

// shift removes the oldest request. c.mu must be held.
func (c *Client) shift() request {
	r := c.queue[0]
	c.queue[0] = request{}
	c.queue, c.queued = c.queue[1:], c.queued-len(r.body)
	return r
}

// drain sends the queued requests in order, until c is closed and none is left.
func (c *Client) drain(ctx context.Context) {
	defer close(c.stopped)
	for {
		c.mu.Lock()
		for len(c.queue) == 0 && !c.closed {
			c.changed.Wait()
		}
		if len(c.queue) == 0 {
			c.mu.Unlock()
			return
		}
		r := c.shift()
		c.mu.Unlock()
		_ = c.deliver(ctx, r) // it counts a failure
	}
}

package stream

import "time"

// A liveClock tells the time of a live recording from when its records arrive.
// It needs no clock in common with the recorder, which may be on another machine.
//
// A record arrives some time after it was made, so the one that was least
// delayed tells most, and the estimate is never ahead.
type liveClock struct {
	waited bool   // the stream has been waited for, so it is live
	newest uint64 // the time of the latest record; 0 if there was none

	// The recording's clock showed at least reading when that record came.
	reading uint64
	came    time.Time
}

// observe notes that a record of time t has arrived by now.
func (c *liveClock) observe(t uint64) {
	if t <= c.newest {
		return
	}
	now, reading := time.Now(), t
	if c.newest != 0 {
		// What was seen earlier fades by more than two clocks can drift apart.
		elapsed := uint64(now.Sub(c.came))
		reading = max(t, c.reading+elapsed-elapsed/1000)
	}
	c.newest, c.reading, c.came = t, reading, now
}

// at returns the recording's time at a local one.
func (c *liveClock) at(local time.Time) uint64 { return c.reading + uint64(local.Sub(c.came)) }

// when is the inverse of at.
func (c *liveClock) when(t uint64) time.Time { return c.came.Add(time.Duration(t - c.reading)) }

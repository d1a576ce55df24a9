package stream

import (
	"errors"
	"time"

	"github.com/perfsym/perfsym/internal/records"
	"github.com/perfsym/perfsym/perfdata"
)

// ErrCut is what a [Cutter] gives at the end of a window.
var ErrCut = errors.New("the window is over")

const (
	// grace is how long after its end a window of a live stream stays open for
	// records on their way, and how long the stream must then have been silent.
	grace = 200 * time.Millisecond
	// maxEmpty bounds a run of empty windows, which a damaged time could make
	// endless. A longer run becomes one window.
	maxEmpty = 10_000
)

// A Cutter is the stage that ends the records at the end of each window of time.
// It is also the alarm of the reader below it; see [records.SetAlarm].
//
// Its times count from the start of the first window. That is the time of the
// first record or, if a live stream has none for a whole window, of Begin.
type Cutter struct {
	src  Source
	late func()
	held perfdata.Record // the first of a later window
	lost losses          // in the records given out

	length time.Duration // 0 while it does not cut
	began  time.Time
	clock  liveClock
	asked  time.Time     // when the alarm was last set in this window
	silent time.Duration // how long it has waited there since the newest record

	opened bool   // the first window has been
	placed bool   // origin is known
	origin uint64 // the recording's time at the start of the first window

	from, to   time.Duration // the open window
	latest     time.Duration // the furthest that the records have come
	lostBefore int64
}

// NewCutter returns a Cutter that passes on all of src until Begin is called.
// It calls late for a sample whose window has closed, and which goes to the open one.
func NewCutter(src Source, late func()) *Cutter { return &Cutter{src: src, late: late} }

// Begin starts windows of the given length, or stops them if that is zero. The
// first ErrCut comes before the first window.
func (c *Cutter) Begin(length time.Duration) {
	length = min(length, records.MaxTime/2)
	*c = Cutter{late: c.late, src: c.src, held: c.held, lost: c.lost, lostBefore: c.lost.total(), length: length, began: time.Now(), to: length}
}

// AtCut reports whether records follow the window that has ended.
func (c *Cutter) AtCut() bool { return c.held != nil }

// Open opens the next window.
func (c *Cutter) Open() {
	c.asked, c.silent = time.Time{}, 0
	if !c.opened {
		c.opened = true
		return
	}
	c.from, c.to, c.lostBefore = c.to, c.to+c.length, c.lost.total()
	if at, _ := c.place(c.held); (at-c.from)/c.length > maxEmpty {
		c.to = at - at%c.length
	}
}

// Next implements [Source].
func (c *Cutter) Next() (rec perfdata.Record, err error) {
	for {
		rec, c.held = c.held, nil
		if rec == nil {
			rec, err = c.src.Next()
		}
		if err != nil {
			c.shorten()
			return nil, err
		}
		if c.length != 0 {
			err = c.admit(rec)
		}
		if err != nil {
			return nil, err
		}
		if !records.IsSilence(rec) {
			c.lost.add(rec)
			return rec, nil
		}
	}
}

// admit returns nil if rec belongs to the open window.
func (c *Cutter) admit(rec perfdata.Record) error {
	at, timed := c.place(rec)
	s, isSample := rec.(*perfdata.Sample)
	switch {
	case isSample && s.Event.Attr.SampleType&perfdata.SampleTime == 0:
		return errors.New("symbolize: the samples have no times, so they cannot be cut into windows; record with -T")
	case !c.opened && (timed || isSample), timed && at >= c.to:
		c.held = rec
		return ErrCut
	case timed && isSample && at < c.from:
		c.late()
	case timed:
		c.latest = max(c.latest, at)
	}
	return nil
}

// place returns the time of rec, and whether it has one.
func (c *Cutter) place(rec perfdata.Record) (at time.Duration, timed bool) {
	t := rec.Header().Time
	switch {
	case t == 0 || t >= records.MaxTime:
		return 0, false
	case c.placed:
	case records.IsSilence(rec):
		return c.now() - grace, true
	case c.opened:
		c.observe(t)
	default:
		c.origin, c.placed = t, true
		c.clock.observe(t)
	}
	return time.Duration(t - c.origin), true
}

// shorten ends the last window where the records end.
func (c *Cutter) shorten() {
	end := c.latest + 1
	if c.clock.waited {
		end = max(end, c.now()-grace)
	}
	c.to = min(c.to, max(end, c.from))
}

// Window returns the open window, and the losses in it so far.
func (c *Cutter) Window() (from, length time.Duration, lost int64) {
	return c.from, c.to - c.from, c.lost.total() - c.lostBefore
}

// Origin returns the recording's time at the start of the first window, or 0 if
// that is unknown, and when that was if the recording is live.
func (c *Cutter) Origin() (recorded uint64, live time.Time) {
	if !c.placed {
		return 0, c.began
	}
	return c.origin, c.clock.when(c.origin)
}

// observe notes that a record of the given time has arrived.
func (c *Cutter) observe(t uint64) {
	c.clock.observe(t)
	if c.opened && !c.placed {
		c.origin, c.placed = c.clock.at(c.began), true
	}
}

// now returns the present time of a live stream.
func (c *Cutter) now() time.Duration {
	if !c.placed {
		return time.Since(c.began)
	}
	return time.Duration(c.clock.at(time.Now()) - c.origin)
}

// Set implements the alarm. A recorder may go on ending rounds while its target
// is quiet, so only a newer record breaks the silence.
func (c *Cutter) Set(newest uint64) time.Duration {
	c.clock.waited = true
	if newest > c.clock.newest && newest < records.MaxTime {
		c.observe(newest)
		c.silent = 0
	} else if !c.asked.IsZero() {
		c.silent += min(time.Since(c.asked), grace/2) // more may have been work, not waiting
	}
	c.asked = time.Now()
	return max(c.to+grace-c.now(), grace-c.silent, grace/20)
}

// Ring implements the alarm.
func (c *Cutter) Ring() uint64 {
	if c.clock.newest == 0 {
		return 1 // no record has a time yet, so any will do
	}
	return c.clock.at(time.Now().Add(-grace))
}

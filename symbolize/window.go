package symbolize

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/records"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/stream"
)

// A Window is the [Source] of the samples of one stretch of time. Exporters
// read it as fast as they do a Reader.
type Window struct {
	r      *Reader // nil once the loop has moved on
	before Summary

	// These are set when r is cleared.
	info    *perfdata.Info
	summary Summary
}

// Windows cuts the remaining samples into windows of the given length, with no
// gaps between them: a stretch without samples is an empty window. The first
// starts at the first record, and the last ends with the recording. Each window
// is yielded as it opens, and is to be read to its end in the loop's body; what
// is left of it is skipped. An error is yielded at most once, as the last value.
//
// On a live stream, a window ends within half a second of its time even if
// nothing arrives. A sample that arrives after that goes to the window that is
// then open, with a warning. perf record holds samples back unless it is given
// --no-buffering. A read of the stream may then be under way between calls, and
// after Close.
func (r *Reader) Windows(length time.Duration) iter.Seq2[*Window, error] {
	return func(yield func(*Window, error) bool) {
		if err := r.windows(length, yield); err != nil {
			yield(nil, err)
		}
	}
}

func (r *Reader) windows(length time.Duration, yield func(*Window, error) bool) error {
	p := &r.samples
	switch {
	case r.unmade():
		return errUnmade
	case length <= 0:
		return fmt.Errorf("symbolize: a window must have a positive length, not %v", length)
	case p.cutting.on:
		return errors.New("symbolize: the Reader is already being cut into windows")
	case p.err == io.EOF:
		return nil
	}
	r.cut(length)
	defer r.cut(0)

	// A window opens only once the next record has shown that there is one.
	skipped := new(batch.Batch)
	if p.err == nil && len(p.latest.shares) == 0 {
		_ = p.Read(skipped, 1) // gives no rows; its error sticks
	}
	p.cutting.start = p.wallTime(p.cutting.Origin())
	for p.err == nil || p.err == io.EOF {
		w := &Window{r: r, before: r.Summary()}
		p.cutting.Open()
		p.renewFrames()
		p.table.forgetTwins()
		p.state.Forget()
		r.resume()
		more := yield(w, nil)
		for more && p.err == nil {
			_ = p.Read(skipped, batch.Len)
		}
		w.info, w.summary, w.r = w.Info(), w.Summary(), nil
		if !more || p.err == io.EOF && !p.cutting.AtCut() {
			return nil
		}
	}
	return p.err
}

// cutting is what a pipeline needs for windows.
type cutting struct {
	*stream.Cutter // nil until they are first asked for

	on    bool
	start time.Time // of the first window
	need  int       // the size of the frame table after one window; 0 until that is known
}

// renewFrames starts a new frame table between two windows, if the old one has grown
// to twice what a window needs. It is then mostly of code and threads that are gone.
func (p *pipeline) renewFrames() {
	t, c := &p.table, &p.cutting
	if t.Builder == nil || len(p.latest.shares) > 0 {
		return
	}
	size := len(t.gapOf) + len(t.Table().Threads)
	switch {
	case c.need == 0:
		c.need = size
	case size >= 2*c.need:
		t.Builder, c.need = nil, 0
		t.renew()
	}
}

// cut starts to cut windows of the given length, or stops if that is zero.
func (r *Reader) cut(length time.Duration) {
	p := &r.samples
	if p.cutting.Cutter == nil {
		p.cutting.Cutter = stream.NewCutter(p.records, func() { p.warn(miss.WarnOrder, "", errLate) })
		p.records = p.cutting.Cutter
	}
	r.resume()
	p.cutting.Begin(length)
	p.cutting.on = length != 0
	var alarm records.Alarm
	if p.cutting.on {
		alarm = p.cutting.Cutter
	}
	records.SetAlarm(p.data, alarm)
	if p.hold != nil {
		p.hold.Alarm = alarm
	}
}

var errLate = errors.New("some samples came after their window had closed, and are in a later one; " +
	"give perf record --no-buffering, unless they waited for a jitdump")

// resume lets r read past the end of a window.
func (r *Reader) resume() {
	if p := &r.samples; p.err == io.EOF && p.cutting.AtCut() {
		p.err, r.one.err = nil, nil
	}
}

// wallTime returns the time of day at the recording's time t, which may be 0.
// If the recording is live, it was about then.
func (p *pipeline) wallTime(t uint64, then time.Time) time.Time {
	if c := p.data.Info().Clock; c.Wall != 0 && t != 0 {
		return time.Unix(0, int64(c.Wall+t-c.Time))
	}
	if times := p.table.native.files.Facts.Times; !times.File.Modified.IsZero() {
		then = cmp.Or(times.Wall(t).Latest, then)
	}
	return then.Round(0)
}

// describe returns info with the open window, if there is one.
func (c *cutting) describe(info *perfdata.Info) *perfdata.Info {
	if c.on {
		from, length, lost := c.Window()
		info = new(*info)
		info.Interval = &perfdata.Interval{Start: c.start.Add(from), Length: length, Lost: lost}
	}
	return info
}

// Info describes the recording, and in its Interval the window. The length of
// the last window, and the count of losses, are final after the last sample.
//
// The start is exact if the recording ties its clock to the time of day, as
// perf record -k does. Otherwise it is judged by when the first records of a
// stream arrived, or by when a file was written.
func (w *Window) Info() *perfdata.Info {
	if w.r == nil {
		return w.info
	}
	return w.r.Info()
}

// Next is like [Reader.Next], but returns [io.EOF] at the end of the window.
func (w *Window) Next() (*Sample, error) {
	if w.r == nil {
		return nil, io.EOF
	}
	return w.r.Next()
}

// Summary describes the samples of the window that have been read.
func (w *Window) Summary() Summary {
	if w.r == nil {
		return w.summary
	}
	s := w.r.Summary()
	s.Samples, s.Frames, s.Named = s.Samples-w.before.Samples, s.Frames-w.before.Frames, s.Named-w.before.Named
	s.Lost = w.Info().Interval.Lost
	before := make(map[gapKey]int64)
	for _, g := range w.before.Gaps {
		before[gapKey{path: g.Path, reason: miss.Reason(g.Reason)}] += g.Frames
	}
	for i, g := range s.Gaps {
		s.Gaps[i].Frames -= before[gapKey{path: g.Path, reason: miss.Reason(g.Reason)}]
	}
	s.Gaps = slices.DeleteFunc(s.Gaps, func(g Gap) bool { return g.Frames <= 0 })
	slices.SortStableFunc(s.Gaps, largestFirst)
	return s
}

// windowRows is the [batch.Source] of an open window.
type windowRows struct{ *pipeline }

// Lost implements [batch.Source].
func (w windowRows) Lost() int64 {
	_, _, lost := w.cutting.Window()
	return lost
}

package evidence

import (
	"cmp"
	"time"

	"github.com/perfsym/perfsym/internal/records"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/running"
)

// A Recording places the events of a recording in the time of day. A nil one
// knows no times. Its methods are safe wherever Info is.
type Recording struct {
	Info func() *perfdata.Info
	// File is the stamp of the file that holds it, which may be a copy. It is
	// zero for a stream.
	File rootfs.Stamp
	// Opened is when reading began.
	Opened time.Time
	// Begun is the time of the first sample, once that has been read.
	Begun uint64
	// Scan, if set, reads the whole recording for the time of its last sample.
	Scan func() uint64
	// TrustFiles is the option of that name.
	TrustFiles bool
}

// A Window is the span in which something happened, by the clock that stamps
// files. An end that is unknown is zero.
type Window struct {
	Earliest, Latest time.Time

	// rounding is by how much Latest may be too early, for it rests on a rounded time.
	rounding time.Duration
	// soonest is Earliest by this boot's clock, which may not be the recording's.
	soonest time.Time
	// likely is the time by that clock, or else by the birth of the recording's file.
	likely time.Time
}

// Before reports whether w is surely over by a time of a file.
func (w Window) Before(stamp time.Time) bool {
	return !w.Latest.IsZero() && stamp.After(w.Latest.Add(w.rounding))
}

// seemsBefore reports whether the event is likely to precede a time of a file.
func (w Window) seemsBefore(stamp time.Time) bool { return !w.likely.IsZero() && stamp.After(w.likely) }

// After reports whether w surely begins later than a time of a file.
func (w Window) After(stamp time.Time) bool {
	return !stamp.IsZero() && stamp.Add(2*tick+rounding(stamp)).Before(w.Earliest)
}

// rounding returns by how much a time of a file may have been rounded down: tar
// keeps only seconds, and zip and some file systems only even ones.
func rounding(stamp time.Time) time.Duration {
	if stamp.IsZero() || stamp.Nanosecond() != 0 {
		return 0
	}
	return 2 * time.Second
}

// Wall returns when the recording's clock showed t. Records that perf made up
// for what was already there have the time 0: those events took place at any
// time before the first sample.
func (r *Recording) Wall(t uint64) Window {
	if r == nil {
		return Window{}
	}
	return r.wall(t, r.LastSample())
}

// WallAgainst is like Wall, for a comparison with a time of a file. If that is
// undecided and the header lacks the time of the last sample, as it does with
// perf record -z or -o -, it is worth a second reading to learn that time.
func (r *Recording) WallAgainst(t uint64, stamp time.Time) Window {
	w := r.Wall(t)
	open := r.Undecided(w, stamp) || w.seemsBefore(stamp) && !w.Before(stamp)
	if !open || r.Scan == nil || r.IsStream() || r.LastSample() != 0 || r.Info().Clock.Wall != 0 {
		return w
	}
	// A damaged time could put the event before the recording began.
	if closer := r.wall(t, r.Scan()); !closer.Before(w.Earliest) {
		return closer
	}
	return w
}

// LastSample returns the time that the header gives for the last sample, or 0.
func (r *Recording) LastSample() uint64 {
	if r == nil {
		return 0
	}
	return records.LastSample(r.Info())
}

func (r *Recording) firstSample() uint64 { return cmp.Or(records.FirstSample(r.Info()), r.Begun) }

// sinceFirst returns how long after the first sample t is known to be.
func (r *Recording) sinceFirst(t uint64) time.Duration {
	if first := r.firstSample(); first != 0 && first < t {
		return time.Duration(t - first)
	}
	return 0
}

// wall is Wall for a recording whose last sample, if known, has the time last.
func (r *Recording) wall(t, last uint64) Window {
	info := r.Info()
	if t == 0 {
		if first := r.firstSample(); first != 0 {
			w := r.wall(first, last)
			return Window{Latest: w.Latest, rounding: w.rounding}
		}
		return r.Written()
	}
	if c := info.Clock; c.Wall != 0 {
		since := time.Duration(t - c.Time)
		return around(time.Unix(0, int64(c.Wall)).Add(since), time.Millisecond+drift(since))
	}
	// Even a copy was written after the last sample.
	w := r.Written()
	if !w.Latest.IsZero() && t < last {
		rest := time.Duration(last - t)
		w.Latest = w.Latest.Add(tick + drift(rest) - rest)
	}
	// An original was begun before the first sample, and a copy after the last.
	var byBirth time.Time
	if since := r.sinceFirst(t); !r.File.Born.IsZero() {
		byBirth = r.File.Born.Add(since - drift(since))
	}
	boot, ok := r.inThisBoot(t)
	if !ok || w.Before(boot.Earliest) { // as after a sleep or a reboot
		w.likely = byBirth
		return w
	}
	// An event of an earlier boot took place earlier still, so the end holds
	// in any case.
	if !w.Before(boot.Latest) {
		w.Latest, w.rounding = boot.Latest, 0
	}
	w.soonest, w.likely = boot.Earliest, boot.likely
	if r.wasWrittenDuring(boot, last) {
		w.Earliest = boot.Earliest
		// The file bounds it more closely, unless it seems a slow copy after all.
		if byBirth.After(w.Earliest) && !boot.seemsBefore(byBirth) {
			w.Earliest = byBirth
		}
	}
	return w
}

// tick bounds how far a file's time lags behind the clock.
const tick = 10 * time.Millisecond

// drift bounds how far two clocks of one machine move apart in d.
func drift(d time.Duration) time.Duration { return d.Abs() / 10_000 }

func around(t time.Time, margin time.Duration) Window {
	return Window{Earliest: t.Add(-margin), Latest: t.Add(margin)}
}

// inThisBoot returns when the recording's clock showed t in the present boot,
// if the recording is of this machine and kernel.
func (r *Recording) inThisBoot(t uint64) (Window, bool) {
	const tooEarly = uint64(time.Second) // for a program to record
	info := r.Info()
	if t < tooEarly || len(info.Events) == 0 || info.Hostname != running.Hostname() || info.Release != running.Release() {
		return Window{}, false
	}
	// perf's own clock is the scheduler's. That runs like CLOCK_MONOTONIC_RAW,
	// but starts at another point of the boot, and mostly an earlier one.
	id, early, late := int32(clockMonotonicRaw), 2*time.Second, 100*time.Millisecond
	if attr := &info.Events[0].Attr; attr.Flags&perfdata.AttrUseClockID != 0 {
		id, early, late = attr.ClockID, tick, tick
	}
	now, ok := readClock(id)
	if !ok {
		return Window{}, false
	}
	age := now - time.Duration(t)
	margin := drift(age)
	if id == clockMonotonicRaw {
		margin = drift(now)
	}
	at := time.Now().Round(0).Add(-age)
	return Window{Earliest: at.Add(-early - margin), Latest: at.Add(late + margin), likely: at}, age > -early-margin
}

const clockMonotonicRaw = 4

// wasWrittenDuring reports whether the recording's file or stream was being
// written in w. That shows w to be of the right boot, with no suspend since.
func (r *Recording) wasWrittenDuring(w Window, last uint64) bool {
	if r.File.Modified.IsZero() {
		const buffered = 10 * time.Second
		return !r.Opened.IsZero() && !w.Before(r.Opened.Add(-buffered))
	}
	return !r.File.Born.IsZero() && !r.isCopy(last) && !w.Before(r.File.Born) && !w.After(r.File.Modified)
}

// isCopy reports whether the file was written in less time than its samples
// took, up to the one at last. Unlike this boot's clock, whose margin grows with
// the uptime, that tells even a prompt copy from the original.
func (r *Recording) isCopy(last uint64) bool {
	span := max(r.sinceFirst(last), 2*tick) // no recorder is quicker
	return r.File.Modified.Sub(r.File.Born) <= span-drift(span)
}

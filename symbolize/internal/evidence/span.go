package evidence

import "time"

// Written returns all the time up to the last write to the recording's file.
func (r *Recording) Written() Window {
	if r == nil {
		return Window{}
	}
	return Window{Latest: r.File.Modified, rounding: rounding(r.File.Modified)}
}

// IsNow reports whether there is no recording, so that addresses are as of now.
func (r *Recording) IsNow() bool { return r == nil }

// IsStream reports whether the recording may still be going on.
func (r *Recording) IsStream() bool { return r != nil && r.File.Modified.IsZero() }

// End returns when perf finished the recording. The time of a copy's file is
// only a bound on that.
func (r *Recording) End() Window {
	if r == nil {
		return Window{}
	}
	var last Window
	if t := r.LastSample(); t != 0 {
		last = r.Wall(t)
		// For a recording of an earlier boot this is too late. It then misleads
		// only about a file that was written at the same uptime.
		if boot, ok := r.inThisBoot(t); ok && last.Earliest.IsZero() && !last.Before(boot.Earliest) {
			last.Earliest = boot.Earliest
		}
	}
	f := r.File
	if r.IsStream() {
		return Window{Earliest: last.Earliest, Latest: time.Now()}
	}
	end := r.Written()
	end.Earliest = last.Earliest
	// A copy that kept the time is younger than its contents.
	if f.Modified.Before(f.Born) || !r.Wall(0).Before(f.Born) {
		end.Earliest = f.Modified.Add(time.Nanosecond)
		// A copy over an older file looks like an original with an idle end.
		const maxIdle = 10 * time.Second
		if last.Before(end.Earliest.Add(-maxIdle)) {
			end.Earliest = last.Latest.Add(maxIdle)
		}
	}
	return end
}

// Undecided reports whether a time of a file lies within the recording, and too
// near to w to tell which came first.
func (r *Recording) Undecided(w Window, stamp time.Time) bool {
	if r == nil {
		return false
	}
	switch {
	case w.Before(stamp) || w.After(stamp):
		return false
	case w.Earliest.IsZero():
		return w.seemsBefore(stamp)
	case r.IsStream():
		// It may have been recorded a moment before it was opened.
		return w.seemsBefore(stamp) || stamp.After(r.Opened)
	}
	return stamp.After(r.File.Born)
}

// MayFollow is like Undecided for a change in place to a file that was born at the
// given time. A recording that is copied, or piped later, does not show when it
// began, so there all of the margin of this boot's clock is in doubt.
func (r *Recording) MayFollow(w Window, change, born time.Time) bool {
	if r.Undecided(w, change) {
		return true
	}
	// A change this soon is part of making the file: no recording fits in between.
	const making = 100 * time.Millisecond
	if w.soonest.IsZero() || born.IsZero() || change.Sub(born) < making {
		return false
	}
	secondHand := w.Earliest.IsZero() || r.IsStream() && (!r.Info().Pipe || w.seemsBefore(r.Opened))
	return secondHand && change.After(w.soonest) && !w.Before(change)
}

// InThisBoot reports whether the recording's clock surely showed t in the
// present boot of this machine.
func (r *Recording) InThisBoot(t uint64) bool {
	if r == nil {
		return false
	}
	w, ok := r.inThisBoot(t)
	return ok && r.wasWrittenDuring(w, r.LastSample())
}

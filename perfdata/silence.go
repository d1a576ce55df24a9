package perfdata

import "time"

// fellSilent waits for more of a live input, for as long as the alarm allows. If
// none comes, it releases the records that the missing rounds would have, and
// leaves a FinishedRound for Next to return after them.
func (r *Reader) fellSilent() bool {
	if r.alarm == nil || !r.in.live {
		return false
	}
	newest := max(r.sort.thisRound, r.sort.lastRound, r.sort.newest)
	if r.scan.ready(r.alarm.Set(newest)) {
		return false
	}
	r.silence = new(FinishedRound)
	r.silence.Type, r.silence.Time = TypeFinishedRound, r.alarm.Ring()
	r.sort.limit = r.silence.Time
	return true
}

// ready reports whether the next block, or the end, comes within the given
// time. If not, the goroutine goes on reading.
func (s *scanner) ready(within time.Duration) bool {
	s.ask()
	timer := time.NewTimer(within)
	defer timer.Stop()
	select {
	case s.early = <-s.blocks:
		return true
	case <-timer.C:
		return false
	}
}

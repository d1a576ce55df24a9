package evidence

import (
	"time"

	"golang.org/x/sys/unix"
)

// readClock returns what the clock with an ID of clock_gettime(2) shows now.
func readClock(id int32) (time.Duration, bool) {
	var now unix.Timespec
	err := unix.ClockGettime(id, &now)
	return time.Duration(now.Nano()), err == nil && id >= 0
}

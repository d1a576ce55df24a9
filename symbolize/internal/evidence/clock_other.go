//go:build !linux

package evidence

import "time"

// readClock fails: no recording is of this machine.
func readClock(int32) (time.Duration, bool) { return 0, false }

package live

import "golang.org/x/sys/unix"

// monotonicNow returns the time by CLOCK_MONOTONIC, the clock of jitdumps.
func monotonicNow() uint64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // every kernel has it
	return uint64(now.Nano())
}

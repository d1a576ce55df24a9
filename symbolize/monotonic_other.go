//go:build !linux

package symbolize

// monotonicNow returns 0, the unknown time: only Linux has jitdumps.
func monotonicNow() uint64 { return 0 }

//go:build !linux

package live

// monotonicNow returns 0, the unknown time: only Linux has jitdumps.
func monotonicNow() uint64 { return 0 }

package testenv

import (
	"os"
	"runtime"
)

// LiveHeap returns the bytes that this process can still reach.
func LiveHeap() int64 {
	runtime.GC()
	runtime.GC() // the second empties pools
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

// Descriptors returns how many files this process has open, or 0 where there is
// no /proc. The number can fall at any time, as the garbage collector closes
// what earlier tests left open.
func Descriptors() int {
	list, _ := os.ReadDir("/proc/self/fd")
	return len(list)
}

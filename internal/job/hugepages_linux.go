package job

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// useHugePages asks for huge pages where the heap will grow. Naming frames is
// mostly random reads of large tables, which with small pages miss the TLB.
//
// The runtime has no such setting, but it reuses the addresses of a freed
// object, and the kernel remembers the advice. The object is never touched, so
// it takes no memory.
func useHugePages() {
	// A kernel without the feature refuses, and nothing is lost.
	_ = unix.Madvise(make([]byte, usualPace.target), unix.MADV_HUGEPAGE)
	runtime.GC()
}

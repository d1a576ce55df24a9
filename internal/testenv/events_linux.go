package testenv

import (
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// PerfEvents ends the test if the kernel does not let this process sample its
// own user code.
func PerfEvents(t testing.TB) {
	t.Helper()
	attr := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CPU_CLOCK,
		Bits: unix.PerfBitDisabled | unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv,
	}
	attr.Size = uint32(unsafe.Sizeof(attr))
	fd, err := unix.PerfEventOpen(&attr, 0, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		Missing(t, "perf_event_open fails here: %v", err)
	}
	unix.Close(fd)
}

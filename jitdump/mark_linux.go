package jitdump

import (
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// A marker unmaps a jitdump.
type marker func() error

func (m marker) Close() error { return m() }

func mark(f *os.File) (io.Closer, error) {
	page, err := unix.Mmap(int(f.Fd()), 0, os.Getpagesize(), unix.PROT_READ|unix.PROT_EXEC, unix.MAP_PRIVATE)
	if err != nil {
		return nil, err
	}
	return marker(sync.OnceValue(func() error { return unix.Munmap(page) })), nil
}

func now() uint64 {
	var ts unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &ts) // fails only for an unknown clock
	return uint64(ts.Nano())
}

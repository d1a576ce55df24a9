package jitdump

import (
	"fmt"
	"io"
	"os"

	"github.com/perfsym/perfsym/internal/nilarg"
)

// Mark maps the start of the jitdump f as executable. That mapping is how a
// recording comes to name the file. Keep it while the code may run, so that a
// profiler that attaches later sees it too; Close removes it.
//
// The file must be open for reading, and on a file system that allows execution.
// Off Linux, the error matches [errors.ErrUnsupported].
func Mark(f *os.File) (io.Closer, error) {
	if err := nilarg.Check("jitdump.Mark", f); err != nil {
		return nil, err
	}
	m, err := mark(f)
	if err != nil {
		return nil, fmt.Errorf("jitdump: mapping %s as executable: %w", f.Name(), err)
	}
	return m, nil
}

// Now returns the time for a new record: CLOCK_MONOTONIC, in nanoseconds. Off
// Linux it counts from the start of the process.
func Now() uint64 { return now() }

package testenv

import (
	"errors"
	"os"
	"time"
)

// AwaitFileClock returns once every later write gives its file a time that is
// more than d from now. A sleep does not ensure that: files have the time of the
// last timer tick, and a busy virtual machine misses ticks.
func AwaitFileClock(d time.Duration) error {
	until := time.Now().Add(d)
	for time.Sleep(d); ; time.Sleep(2 * time.Millisecond) {
		f, err := os.CreateTemp("", "clock")
		if err != nil {
			return err
		}
		fi, err := f.Stat()
		if err := errors.Join(err, f.Close(), os.Remove(f.Name())); err != nil || fi.ModTime().After(until) {
			return err
		}
	}
}

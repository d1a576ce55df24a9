package debuginfod

import (
	"syscall"
	"time"
)

// accessTime returns when the named file was last read.
func accessTime(name string) (time.Time, bool) {
	var st syscall.Stat_t
	err := syscall.Lstat(name, &st)
	return time.Unix(st.Atim.Unix()), err == nil
}

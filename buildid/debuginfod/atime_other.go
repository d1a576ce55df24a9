//go:build !linux

package debuginfod

import "time"

func accessTime(string) (time.Time, bool) { return time.Time{}, false }

// Package perfhook lets the rest of the module call code of package perfdata
// that is not part of its API. perfdata sets the functions when it is
// initialized, so their types cannot be named here. Package records has them
// with their types, and is the only other package that imports this one.
package perfhook

import "time"

var (
	// CopySample takes two *perfdata.Sample.
	CopySample func(dst, src any)
	// Parts takes a *perfdata.Reader.
	Parts func(r any) []string
	// SetPreview takes a *perfdata.Reader.
	SetPreview func(r any, show func(addrs []uint64))
	// SetAlarm takes a *perfdata.Reader.
	SetAlarm func(r any, a Alarm)
)

// An Alarm limits how long a reader waits for a live input.
type Alarm interface {
	// Set returns how long to wait, given the time of the newest record so far.
	Set(newest uint64) time.Duration
	// Ring is called if nothing came. It returns the time, on the recording's
	// clock, up to which no more records are expected.
	Ring() uint64
}

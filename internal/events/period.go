package events

import (
	"math"

	"github.com/perfsym/perfsym/perfdata"
)

// FixedPeriod returns the period of each sample of e, or 0 if it varies.
func FixedPeriod(e *perfdata.Event) uint64 {
	switch {
	case e.Attr.Flags&perfdata.AttrFreq == 0:
		return min(e.Attr.SamplePeriod, math.MaxInt64)
	case IsClock(e) && e.Attr.SamplePeriod > 0:
		return 1e9 / e.Attr.SamplePeriod
	}
	return 0
}

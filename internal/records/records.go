// Package records has what the module needs of package perfdata beyond its API.
package records

import (
	"github.com/perfsym/perfsym/internal/perfhook"
	"github.com/perfsym/perfsym/perfdata"
)

// CopySample is [perfdata.Clone] into the memory that dst has. It allocates
// only for a slice that is longer than any that dst has held.
func CopySample(dst, src *perfdata.Sample) { perfhook.CopySample(dst, src) }

// Size estimates the bytes that a clone of rec takes in a queue.
func Size(rec perfdata.Record) int {
	const fixed = 400 // the largest struct, a Sample, and its place in the queue
	switch rec := rec.(type) {
	case *perfdata.Sample:
		return fixed + 8*len(rec.Callchain) + len(rec.Raw) + 40*len(rec.Branches) + 24*len(rec.Read.Counters) + len(rec.UserStack) + len(rec.Aux)
	case *perfdata.Mmap:
		return fixed + len(rec.Path)
	case *perfdata.Auxtrace:
		return fixed + len(rec.Data)
	case *perfdata.Unknown:
		return fixed + len(rec.Data)
	}
	return fixed
}

// IsGuest reports whether a mode is one of a virtual machine.
func IsGuest(m perfdata.Mode) bool {
	return m == perfdata.ModeGuestKernel || m == perfdata.ModeGuestUser
}

// Parts returns the paths of the data.N files from which r reads records. Only
// a header with the feature DIR_FORMAT has any. The caller must not change them.
func Parts(r *perfdata.Reader) []string { return perfhook.Parts(r) }

// An Alarm limits how long a reader waits for a live input.
type Alarm = perfhook.Alarm

// SetAlarm makes r stop waiting for a live input when a rings. Next then gives
// the records up to the alarm's time, and one for which [IsSilence] holds. The
// read that was given up goes on meanwhile. A nil alarm never rings.
func SetAlarm(r *perfdata.Reader, a Alarm) { perfhook.SetAlarm(r, a) }

// IsSilence reports whether rec only says that its Time has come; see
// [SetAlarm]. A stage that holds records back must pass it on at once.
func IsSilence(rec perfdata.Record) bool {
	round, ok := rec.(*perfdata.FinishedRound)
	return ok && round.Time != 0
}

// SetPreview has r call show, from inside Next, with the sampled addresses of a
// few dozen samples that it will soon return. They are only a hint.
func SetPreview(r *perfdata.Reader, show func(addrs []uint64)) { perfhook.SetPreview(r, show) }

// MaxTime is beyond any clock. perf gives such times to its sums of waits, and in
// its header to samples that have none.
const MaxTime = 1 << 62

// FirstSample returns the time that info gives for the first sample, or 0 if that is
// no real time.
func FirstSample(info *perfdata.Info) uint64 { return realTime(info.FirstSample) }

// LastSample is like [FirstSample] for the last one.
func LastSample(info *perfdata.Info) uint64 { return realTime(info.LastSample) }

func realTime(t uint64) uint64 {
	if t >= MaxTime {
		return 0
	}
	return t
}

package waits_test

import (
	"math/rand/v2"
	"testing"

	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/waits"
)

// Threads switch at random, and some records are lost. Whatever span comes out
// must be a true one, and with no loss every true one must come out.
func TestSpansAreTrue(t *testing.T) {
	for seed := range uint64(40) {
		random, lossy := rand.New(rand.NewPCG(seed, 1)), seed%2 == 1
		var tracker waits.Tracker
		since := make(map[int]uint64) // by TID; 0 while it runs
		var ended, found int
		for now := uint64(1); now < 2000; now++ {
			tid := 1 + random.IntN(5)
			h := perfdata.RecordHeader{PID: 1, TID: tid, Time: now}
			start := since[tid]
			var rec perfdata.Record = &perfdata.Switch{RecordHeader: h, Out: start == 0}
			if start == 0 {
				since[tid] = now
			} else {
				since[tid], ended = 0, ended+1
			}
			if lossy && random.IntN(20) == 0 {
				rec = &perfdata.Lost{RecordHeader: h, Count: 1}
			}
			if span := tracker.Apply(rec); span != nil {
				found++
				if span.TID != tid || span.Start != start || span.End != now {
					t.Fatalf("seed %d: got %+v, but thread %d waited from %d to %d", seed, span, tid, start, now)
				}
			}
		}
		if !lossy && (found != ended || tracker.Dropped != 0) || lossy && (found == 0 || tracker.Dropped == 0) {
			t.Errorf("seed %d: found %d of %d spans, and dropped %d", seed, found, ended, tracker.Dropped)
		}
	}
}

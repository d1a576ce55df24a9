package evidence

import (
	"runtime"
	"testing"
	"time"

	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/running"
)

// checkWindow checks that each end of w is on its side of truth and within a
// second of it, or else that it is unknown.
func checkWindow(t *testing.T, w Window, truth time.Time, earliest, latest bool) {
	t.Helper()
	if w.Before(truth) || w.After(truth) {
		t.Errorf("%v leaves out %v", w, truth)
	}
	if got := w.After(truth.Add(-time.Second)); got != earliest {
		t.Errorf("%v begins within a second of %v: %v, want %v", w, truth, got, earliest)
	}
	if got := w.Before(truth.Add(time.Second)); got != latest {
		t.Errorf("%v ends within a second of %v: %v, want %v", w, truth, got, latest)
	}
}

func TestWallByRecording(t *testing.T) {
	start := time.Unix(1.7e9, 1)
	info := &perfdata.Info{FirstSample: 100e9, LastSample: 160e9}
	r := &Recording{Info: func() *perfdata.Info { return info }}
	checkWindow(t, r.Wall(110e9), start.Add(10*time.Second), false, false)
	r.File.Modified = start.Add(time.Minute)
	checkWindow(t, r.Wall(110e9), start.Add(10*time.Second), false, true)
	checkWindow(t, r.Wall(0), start, false, true)
	info.Clock = perfdata.Clock{ID: 1, Wall: uint64(start.UnixNano()), Time: 100e9}
	checkWindow(t, r.Wall(110e9), start.Add(10*time.Second), true, true)
	checkWindow(t, r.Wall(90e9), start.Add(-10*time.Second), true, true)
}

func TestSummedWaitIsNotTheLastSample(t *testing.T) {
	start := time.Unix(1.7e9, 1)
	info := &perfdata.Info{LastSample: 0xffffffff << 32, Clock: perfdata.Clock{ID: 1, Wall: uint64(start.UnixNano()), Time: 100e9}}
	r := &Recording{Info: func() *perfdata.Info { return info }, File: rootfs.Stamp{Born: start.Add(-time.Second), Modified: start.Add(time.Minute)}}
	r.Begun = 100e9
	checkWindow(t, r.End(), start.Add(time.Minute), true, true)
}

func TestWallByThisBoot(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux records")
	}
	const monotonic = 1
	truth := time.Now().Round(0)
	now, _ := readClock(monotonic)
	attr := perfdata.Attr{Flags: perfdata.AttrUseClockID, ClockID: monotonic}
	info := &perfdata.Info{Hostname: running.Hostname(), Release: running.Release(), Events: []*perfdata.Event{{Attr: attr}}}
	wall := func(r Recording) Window {
		r.Info = func() *perfdata.Info { return info }
		return r.Wall(uint64(now))
	}
	later := truth.Add(time.Hour)
	checkWindow(t, wall(Recording{Opened: truth}), truth, true, true)
	checkWindow(t, wall(Recording{File: rootfs.Stamp{Born: truth.Add(-time.Minute), Modified: later}}), truth, true, true)
	// A copy, and what is piped later, may be of an earlier boot.
	checkWindow(t, wall(Recording{File: rootfs.Stamp{Born: later, Modified: later}}), truth, false, true)
	checkWindow(t, wall(Recording{Opened: later}), truth, false, true)
	info.Hostname += "-other"
	checkWindow(t, wall(Recording{Opened: truth}), truth, false, false)
}

func TestPromptCopyIsNoOriginal(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux records")
	}
	const span = 20 * time.Millisecond
	now, _ := readClock(clockMonotonicRaw)
	first, last := uint64(now), uint64(now+span)
	for _, listed := range []uint64{last, 0} {
		info := &perfdata.Info{Hostname: running.Hostname(), Release: running.Release(), Events: []*perfdata.Event{{}}, LastSample: listed}
		r := &Recording{Info: func() *perfdata.Info { return info }, Begun: first, Scan: func() uint64 { return last }}
		// All of this lies within the margin of perf's own clock.
		mapped := r.Wall(first).likely
		overwritten, born := mapped.Add(2*span), mapped.Add(4*span)
		for life, isCopy := range map[time.Duration]bool{-span: true, 0: true, span / 2: true, 2 * span: false} {
			r.File = rootfs.Stamp{Born: born, Modified: born.Add(life)}
			// What was written before an original was begun was written before its maps.
			if w := r.WallAgainst(first, overwritten); (r.Undecided(w, overwritten) || w.Before(overwritten)) != isCopy {
				t.Errorf("a file that was written in %v, with %d as its last time, is taken for a copy: %v", life, listed, !isCopy)
			}
		}
	}
}

func TestWriteBeforeAPipeWasOpened(t *testing.T) {
	mapped := time.Unix(1.7e9, 1)
	w := Window{Earliest: mapped.Add(-3 * time.Second), Latest: mapped.Add(2 * time.Second), likely: mapped}
	r := &Recording{Opened: mapped.Add(5 * time.Second)}
	if !r.Undecided(w, mapped.Add(time.Second)) {
		t.Error("a file that seems written after its map raises no doubt")
	}
	if r.Undecided(w, mapped.Add(-time.Second)) {
		t.Error("a file that was built just before the recording raises a doubt")
	}
}

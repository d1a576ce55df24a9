package stream

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// open reads a recording as a live stream or as a file.
func open(t *testing.T, recording []byte, live bool, warn miss.Warn) *Records {
	reopen := func(o *perfdata.Options) (*perfdata.Reader, error) {
		return perfdata.NewReader(bytes.NewReader(recording), o)
	}
	data, err := reopen(nil)
	if err != nil {
		t.Fatal(err)
	}
	c := Config{Live: live, Callers: true, Warn: miss.Once(warn)}
	if !live {
		c.Reopen = reopen
	}
	r := New(t.Context(), data, c)
	t.Cleanup(func() { r.Close(); data.Close() })
	return r
}

// all yields the records of one type.
func all[R perfdata.Record](t *testing.T, src Source) iter.Seq[R] {
	return func(yield func(R) bool) {
		for {
			rec, err := src.Next()
			if err == io.EOF {
				return
			} else if err != nil {
				t.Fatal(err)
			}
			if rec, ok := rec.(R); ok && !yield(rec) {
				return
			}
		}
	}
}

// describe lists the samples and maps of src. A sample in the kernel shows the
// user part of its chain.
func describe(t *testing.T, src Source) (lines []string) {
	for rec := range all[perfdata.Record](t, src) {
		switch rec := rec.(type) {
		case *perfdata.Mmap:
			lines = append(lines, fmt.Sprint("mmap ", rec.Time))
		case *SPESample:
			lines = append(lines, fmt.Sprintf("spe %d %#x", rec.Time, rec.IP))
		case *perfdata.Sample:
			line := fmt.Sprint("sample ", rec.Time)
			if IsDeferred(rec) {
				line += " cut"
			} else if rec.Mode == perfdata.ModeKernel {
				line += fmt.Sprint(" ", rec.Callchain[slices.Index(rec.Callchain, perfdata.ContextUser)+1:])
			}
			lines = append(lines, line)
		}
	}
	return lines
}

func checkOrder(t *testing.T, info *perfdata.Info, records []perfdata.Record, want ...string) {
	t.Helper()
	for _, live := range []bool{false, true} {
		if diff := cmp.Diff(want, describe(t, open(t, fixture.Recording(t, info, records...), live, miss.Ignore))); diff != "" {
			t.Errorf("live=%v (-want +got):\n%s", live, diff)
		}
	}
}

// inKernel returns a sample whose user frames are deferred.
func inKernel(time uint64, tid int, cookie uint64) *perfdata.Sample {
	const ip = 0xffffffff81000000
	s := fixture.Sample(time, tid, ip)
	s.Mode, s.Callchain = perfdata.ModeKernel, []uint64{perfdata.ContextKernel, ip, perfdata.ContextUserDeferred, cookie}
	return s
}

func userChain(time uint64, tid int, cookie uint64, chain ...uint64) *perfdata.CallchainDeferred {
	return &perfdata.CallchainDeferred{RecordHeader: perfdata.RecordHeader{PID: tid, TID: tid, Time: time}, Cookie: cookie, Callchain: chain}
}

func TestDeferredChainBeforeItsSample(t *testing.T) {
	checkOrder(t, fixture.Info(true), []perfdata.Record{
		userChain(1, 7, 1, 10), // the sample that asked for it is lost
		inKernel(2, 7, 1),
		inKernel(3, 7, 2),
		userChain(4, 7, 2, 20),
		inKernel(5, 7, 2),
		inKernel(6, 8, 2), // another thread
		inKernel(7, 7, 3), // another visit
		userChain(8, 9, 1, 90),
		fixture.Exit(9, 9),
		inKernel(10, 9, 1), // a new thread with the same ID
	}, "sample 2 [10]", "sample 3 [20]", "sample 5 [20]", "sample 6 cut", "sample 7 cut", "sample 10 cut")
}

func TestDeferredChainsJoinTheirSamples(t *testing.T) {
	checkOrder(t, fixture.Info(true), []perfdata.Record{
		fixture.Sample(1, 7, 0x1000),
		inKernel(2, 7, 1),
		inKernel(3, 7, 1), // the same visit to the kernel
		inKernel(4, 8, 1), // another thread, with the same cookie
		fixture.Mmap(5, 7, 0x1000, 0x1000, "/a"),
		userChain(6, 8, 1, 80, 81),
		userChain(7, 7, 9, 99), // for no sample
		userChain(8, 7, 1, 10, 11),
		inKernel(9, 7, 2), // its record is lost
		inKernel(10, 7, 3),
		userChain(11, 7, 3, 30),
		inKernel(12, 8, 4),
		fixture.Exit(13, 8),
		userChain(14, 8, 4, 40), // of another thread with that ID
		inKernel(15, 7, 5),      // the recording ends first
	}, "sample 1", "sample 2 [10 11]", "sample 3 [10 11]", "sample 4 [80 81]", "mmap 5",
		"sample 9 cut", "sample 10 [30]", "sample 12 cut", "sample 15 cut")
}

func TestDeferredSampleWaitsOnlyWhereItMay(t *testing.T) {
	recording := fixture.Recording(t, fixture.Info(true), inKernel(1, 7, 1), fixture.Sample(2e9, 8, 0x1000), userChain(3e9, 7, 1, 10))
	for _, tt := range []struct {
		live, callers bool
		want          string
	}{{false, true, "sample 1 [10]"}, {true, true, "sample 1 cut"}, {false, false, "sample 1 cut"}} {
		r := open(t, recording, tt.live, miss.Ignore)
		r.input.Callers = tt.callers
		if got := describe(t, r)[0]; got != tt.want {
			t.Errorf("%+v: got %q", tt, got)
		}
	}
}

// The SPE stage must go below the deferred one, even if it is needed later.
func TestTraceAnnouncedBehindDeferredSample(t *testing.T) {
	info := fixture.SPEInfo()
	info.Events[0].Attr.SampleType |= perfdata.SampleCallchain
	round := new(perfdata.FinishedRound)
	checkOrder(t, info, slices.Concat(
		[]perfdata.Record{inKernel(1, 7, 1), round, round},
		speStart(userChain(4, 7, 1, 10), fixture.Trace(0, 0, fixture.SPERecord(2, 0x20), fixture.SPERecord(3, 0x30))),
	), "sample 1 [10]", "spe 2 0x20", "spe 3 0x30")
}

func TestPlainRecordingNeedsNoStage(t *testing.T) {
	r := open(t, fixture.Recording(t, fixture.Info(true), fixture.Sample(1, 7, 0x1000, 0x2000)), false, miss.Ignore)
	if got := describe(t, r); len(got) != 1 || r.deferred != nil || r.input.spe != nil {
		t.Errorf("got %q through the stages %v and %v", got, r.deferred, r.input.spe)
	}
}

func TestLostCountsEachLossOnce(t *testing.T) {
	at := perfdata.RecordHeader{Time: 1}
	ring := &perfdata.Lost{RecordHeader: at, Count: 3}
	for name, tt := range map[string]struct {
		records []perfdata.Record
		want    int64
	}{
		"ring":          {[]perfdata.Record{ring, ring}, 6},
		"and their sum": {[]perfdata.Record{ring, &perfdata.LostSamples{Count: 4}}, 4},
		"hardware":      {[]perfdata.Record{ring, &perfdata.LostSamples{RecordHeader: at, Count: 4}}, 7},
		"filtered":      {[]perfdata.Record{&perfdata.LostSamples{Count: 4, Filtered: true}}, 0},
	} {
		r := open(t, fixture.Recording(t, fixture.Info(true), tt.records...), false, miss.Ignore)
		describe(t, r)
		if got := r.Lost(); got != tt.want {
			t.Errorf("%s: lost %d, want %d", name, got, tt.want)
		}
	}
}

func TestCountersSplitByGrowth(t *testing.T) {
	leader := &perfdata.Event{Name: "shared", IDs: []uint64{1}, Attr: perfdata.Attr{ReadFormat: perfdata.FormatID}}
	member := &perfdata.Event{Name: "inherited", IDs: []uint64{2}, Attr: perfdata.Attr{Flags: perfdata.AttrInherit}}
	info := func() *perfdata.Info { return &perfdata.Info{Events: []*perfdata.Event{leader, member}} }
	var c Counters
	for i, step := range []struct {
		tid    int
		values []uint64 // of the IDs 1, 2 and the unknown 3
		want   string
	}{
		{7, nil, "false"},
		{7, []uint64{10, 5, 1}, "true shared=10 inherited=5"},
		{8, []uint64{30, 7}, "true shared=20 inherited=7"},
		{7, []uint64{30, 6}, "true inherited=1"},
		{7, []uint64{30, 6}, "true"},
		{7, []uint64{31, 2}, "true shared=1 inherited=2"}, // a new thread has the ID
	} {
		s := fixture.Sample(1, step.tid, 0x1000)
		s.Event = leader
		for id, v := range step.values {
			s.Read.Counters = append(s.Read.Counters, perfdata.Counter{ID: uint64(id + 1), Value: v})
		}
		shares, ok := c.Split(s, info)
		got := fmt.Sprint(ok)
		for _, share := range shares {
			got += fmt.Sprintf(" %s=%d", share.Event.Name, share.Period)
		}
		if got != step.want {
			t.Errorf("sample %d: got %q, want %q", i, got, step.want)
		}
	}
}

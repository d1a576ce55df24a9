package symbolize_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export"
)

// boot is the time of the recordings' clock at the start of these tests.
const boot = 500_000 * fixture.Milli

// sampleAt returns a sample of two unmapped frames, ms milliseconds after boot.
func sampleAt(ms uint64) *perfdata.Sample {
	return fixture.Sample(boot+ms*fixture.Milli, 7, 0x1000, 0x2000)
}

func streamReader(t *testing.T, src io.Reader, o *symbolize.Options) *symbolize.Reader {
	t.Helper()
	r, err := symbolize.NewReader(t.Context(), src, o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	return r
}

// millisIn reads w, and returns the times of its samples as sampleAt takes them.
func millisIn(t *testing.T, w symbolize.Source) (times []uint64) {
	t.Helper()
	for {
		s, err := w.Next()
		if err == io.EOF {
			return times
		} else if err != nil {
			t.Fatal(err)
		}
		times = append(times, (s.Time-boot)/fixture.Milli)
	}
}

func TestWindowsOfAFile(t *testing.T) {
	info := fixture.Info(true)
	info.Clock = perfdata.Clock{ID: 1, Wall: 1000e9, Time: boot}
	lost := &perfdata.Lost{RecordHeader: sampleAt(3000).RecordHeader, Count: 9}
	data := fixture.Recording(t, info, sampleAt(0), sampleAt(999), sampleAt(1000), lost, sampleAt(3500))

	// Such a wrapper hides all of a Window but Info and Next.
	for _, wrapped := range []bool{false, true} {
		var got []string
		for w, err := range streamReader(t, bytes.NewReader(data), nil).Windows(time.Second) {
			if err != nil {
				t.Fatal(err)
			}
			var src symbolize.Source = w
			if wrapped {
				src = struct{ symbolize.Source }{w}
			}
			p, err := export.Pprof(src, nil)
			if err != nil {
				t.Fatal(err)
			}
			s := w.Summary()
			var inGaps int64
			for _, g := range s.Gaps {
				inGaps += g.Frames
			}
			got = append(got, fmt.Sprint(p.TimeNanos/1e6, p.DurationNanos/1e6, p.Comments, s.Samples, s.Lost, s.Frames-s.Named, inGaps))
		}
		want := []string{
			"1000000 1000 [lost-samples:0 unnamed-frames:4] 2 0 4 4",
			"1001000 1000 [lost-samples:0 unnamed-frames:2] 1 0 2 2",
			"1002000 1000 [lost-samples:0 unnamed-frames:0] 0 0 0 0",
			"1003000 500 [lost-samples:9 unnamed-frames:2] 1 9 2 2",
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("wrapped %v: %s", wrapped, diff)
		}
	}
}

func TestEachSampleIsInItsWindowOnce(t *testing.T) {
	rng := rand.New(rand.NewPCG(15, 1))
	for range 20 {
		length := 1 + rng.Uint64N(50)
		recs, want := []perfdata.Record{sampleAt(0)}, [][]uint64{{0}}
		var ms uint64
		for range rng.IntN(3000) {
			ms += rng.Uint64N(1 + rng.Uint64N(3)*rng.Uint64N(40))
			recs = append(recs, sampleAt(ms))
			want = append(want, make([][]uint64, int(ms/length)+1-len(want))...)
			want[ms/length] = append(want[ms/length], ms)
		}
		var got [][]uint64
		r := streamReader(t, bytes.NewReader(fixture.Recording(t, fixture.Info(true), recs...)), nil)
		for w, err := range r.Windows(time.Duration(length) * time.Millisecond) {
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, millisIn(t, w))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("windows of %d ms: %s", length, diff)
		}
	}
}

func TestLeavingWindows(t *testing.T) {
	data := fixture.Recording(t, fixture.Info(true), sampleAt(0), sampleAt(10), sampleAt(1000), sampleAt(2000), sampleAt(9000))
	r := streamReader(t, bytes.NewReader(data), nil)
	var first *symbolize.Window
	var got [][]uint64
	for w := range r.Windows(time.Second) {
		if first == nil {
			first = w // and it is not read
			continue
		}
		got = append(got, millisIn(t, first), millisIn(t, w))
		break
	}
	got = append(got, millisIn(t, r))
	if diff := cmp.Diff([][]uint64{nil, {1000}, {2000, 9000}}, got); diff != "" {
		t.Error(diff)
	}
	if n := first.Summary().Samples; n != 2 || r.Info().Interval != nil {
		t.Errorf("the first window had %d samples, and the Reader is left with %v", n, r.Info().Interval)
	}
}

func TestAWildTimeMakesOneLongWindow(t *testing.T) {
	data := fixture.Recording(t, fixture.Info(true), sampleAt(0), sampleAt(1e12))
	var got []time.Duration
	for w := range streamReader(t, bytes.NewReader(data), nil).Windows(time.Second) {
		got = append(got, w.Info().Interval.Length)
	}
	if diff := cmp.Diff([]time.Duration{time.Second, (1e9 - 1) * time.Second, time.Second}, got); diff != "" {
		t.Error(diff)
	}
}

func TestWindowsNeedALengthAndTimes(t *testing.T) {
	untimed := fixture.Info(false)
	untimed.Events[0].Attr.SampleType &^= perfdata.SampleTime
	for want, length := range map[string]time.Duration{"positive length": 0, "have no times": time.Second} {
		var errs []error
		for _, err := range streamReader(t, bytes.NewReader(fixture.Recording(t, untimed, sampleAt(0))), nil).Windows(length) {
			errs = append(errs, err)
		}
		if len(errs) != 1 || !strings.Contains(fmt.Sprint(errs[0]), want) {
			t.Errorf("got %v, want one error with %q", errs, want)
		}
	}
}

// A delivery is a round of records, and when the recorder writes it.
type delivery struct {
	ms   time.Duration
	recs []perfdata.Record
}

// playLive writes a stream at the pace of a recorder, and ends it at the given time.
func playLive(t *testing.T, out *io.PipeWriter, script []delivery, end time.Duration) {
	start := time.Now()
	w, err := perfdata.NewWriter(out, fixture.Info(true), &perfdata.WriterOptions{Pipe: true})
	if err == nil {
		err = w.Flush()
	}
	for _, d := range script {
		time.Sleep(time.Until(start.Add(d.ms * time.Millisecond)))
		for _, rec := range append(d.recs, new(perfdata.FinishedRound)) {
			err = errors.Join(err, w.Write(rec))
		}
		err = errors.Join(err, w.Flush())
	}
	time.Sleep(time.Until(start.Add(end)))
	if err = errors.Join(err, out.Close()); err != nil {
		t.Error(err)
	}
}

// The clock of these tests is synctest's, so they take no time and are exact.
func TestLiveWindowsEndOnTime(t *testing.T) {
	sent := func(ms uint64) delivery { return delivery{time.Duration(ms), []perfdata.Record{sampleAt(ms)}} }
	var busy []delivery
	busyWant := make([][]uint64, 4)
	for ms := uint64(0); ms < 3500; ms += 190 {
		busy, busyWant[ms/1000] = append(busy, sent(ms)), append(busyWant[ms/1000], ms)
	}
	idle := []delivery{sent(0)}
	for ms := range time.Duration(36) {
		idle = append(idle, delivery{ms: 100 * ms})
	}
	deferred := sampleAt(900)
	deferred.Callchain = []uint64{perfdata.ContextUserDeferred, 1}

	for name, c := range map[string]struct {
		script []delivery
		want   [][]uint64
		late   bool
	}{
		"busy":            {busy, busyWant, false},
		"falls quiet":     {[]delivery{sent(0), sent(990)}, [][]uint64{{0, 990}, nil, nil, nil}, false},
		"wakes at an end": {[]delivery{sent(0), sent(1190)}, [][]uint64{{0}, {1190}, nil, nil}, false},
		"starts quiet":    {[]delivery{sent(2500)}, [][]uint64{nil, nil, {2500}, nil}, false},
		"empty rounds":    {idle, [][]uint64{{0}, nil, nil, nil}, false},
		"never speaks":    {nil, [][]uint64{nil, nil, nil, nil}, false},
		"within grace":    {[]delivery{sent(0), {1150, sent(950).recs}}, [][]uint64{{0, 950}, nil, nil, nil}, false},
		"too late":        {[]delivery{sent(0), {1600, sent(950).recs}}, [][]uint64{{0}, {950}, nil, nil}, true},
		"chain never comes": {
			[]delivery{sent(0), {900, []perfdata.Record{deferred}}}, [][]uint64{{0}, nil, {900}, nil}, true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				in, out := io.Pipe()
				start, late := time.Now(), false
				go playLive(t, out, c.script, 3700*time.Millisecond)
				r := streamReader(t, in, &symbolize.Options{Warn: func(w symbolize.Warning) { late = late || w.Kind == symbolize.WarnOrder }})
				var got [][]uint64
				for w, err := range r.Windows(time.Second) {
					if err != nil {
						t.Fatal(err)
					}
					due := start.Add(time.Duration(len(got)) * time.Second)
					got = append(got, millisIn(t, w))
					in := w.Info().Interval
					if delay := time.Since(in.Start.Add(in.Length)); !in.Start.Equal(due) || delay < 0 || delay > 500*time.Millisecond {
						t.Errorf("window %d starts %v off, and ends %v late", len(got), in.Start.Sub(due), delay)
					}
				}
				if diff := cmp.Diff(c.want, got); diff != "" || late != c.late {
					t.Errorf("warned of late samples: %v\n%s", late, diff)
				}
			})
		})
	}
}

func TestCloseDoesNotWaitForAQuietStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, out := io.Pipe()
		start := time.Now()
		go playLive(t, out, nil, time.Hour)
		r := streamReader(t, in, nil)
		for w := range r.Windows(time.Second) {
			millisIn(t, w)
			break
		}
		r.Close()
		if waited := time.Since(start); waited > 2*time.Second {
			t.Errorf("closed after %v", waited)
		}
		time.Sleep(time.Hour) // the reader's goroutine must end with the stream
	})
}

package export_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export"
)

func TestOwnLabelsAndValues(t *testing.T) {
	src := list(onlyClock,
		sample(clock, worker, 1, inHash, inMain), sample(clock, worker, 2, inHash, inMain), sample(clock, worker, 30, inHash, inMain))
	p := mustPprof(t, src, &export.PprofOptions{
		Labels: func(s *symbolize.Sample) []symbolize.Label {
			return []symbolize.Label{
				{Key: "pod", Text: "a\xff"}, {Key: "tens", Number: int64(s.Period / 10), Unit: "ms"},
				{Key: "pod", Text: "again"}, {Key: "pid", Number: 7}, {Text: "no key"},
			}
		},
		Values: []symbolize.Value{{Name: "debt", Of: func(s *symbolize.Sample) int64 { return -int64(s.Period) }}},
	})
	got := []string{p.SampleType[2].Type + "/" + p.SampleType[2].Unit}
	for _, s := range p.Sample {
		got = append(got, fmt.Sprint(s.Value, s.Label, s.NumLabel, s.NumUnit["tens"]))
	}
	want := []string{
		"debt/count",
		`[2 3 -3] map[comm:[worker] pod:[a\xff]] map[pid:[40] tens:[0] tid:[41]] [ms]`,
		`[1 30 -30] map[comm:[worker] pod:[a\xff]] map[pid:[40] tens:[3] tid:[41]] [ms]`,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestPanicOfAHookReachesItsCaller(t *testing.T) {
	defer func() {
		if got := recover(); got != "mine" {
			t.Errorf("recovered %v", got)
		}
	}()
	mustPprof(t, list(onlyClock, sample(clock, worker, 1, inHash)),
		&export.PprofOptions{Labels: func(*symbolize.Sample) []symbolize.Label { panic("mine") }})
}

func TestValueNeedsAFunction(t *testing.T) {
	_, err := export.Pprof(list(onlyClock), &export.PprofOptions{Values: []symbolize.Value{{Name: "x"}}})
	if err == nil || !strings.Contains(err.Error(), "Values[0]") {
		t.Errorf("got %v", err)
	}
}

func TestProfileOfAnInterval(t *testing.T) {
	for unnamed, samples := range map[int][]symbolize.Sample{
		0: nil,
		5: {sample(clock, worker, 1, inLib, unmapped), sample(clock, worker, 1, inLib, unmapped), sample(clock, worker, 1, inLib, inMain)},
	} {
		src := list(onlyClock, samples...)
		src.info.Interval = &perfdata.Interval{Start: time.Unix(100, 5), Length: time.Second, Lost: 7}
		p := mustPprof(t, src, nil)
		want := []string{"lost-samples:7", fmt.Sprint("unnamed-frames:", unnamed)}
		if p.TimeNanos != 100e9+5 || p.DurationNanos != 1e9 || !slices.Equal(p.Comments, want) {
			t.Errorf("start %d, length %d, comments %q; want %q", p.TimeNanos, p.DurationNanos, p.Comments, want)
		}
	}
}

package filter

import (
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/fixture/samples"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export"
)

// set sets the field of f that a flag's name stands for.
func (f *Filter) set(name, value string) error {
	return map[string]func(string) error{
		"pid": f.PIDs.Set, "tid": f.TIDs.Set, "cpu": f.CPUs.Set, "time": f.Times.Set, "event": f.Events.Set,
	}[name](value)
}

func TestFilter(t *testing.T) {
	cycles, raw := &perfdata.Event{Name: "cycles:u"}, &perfdata.Event{Name: "cpu/event=1,umask=2/"}
	all := []symbolize.Sample{
		{Period: 0, Event: cycles, Thread: &maps.Thread{PID: 1, TID: 1}, CPU: 0, Time: 9_000_000_000_000_001},
		{Period: 1, Event: raw, Thread: &maps.Thread{PID: 1, TID: 2}, CPU: 3, Time: 9_000_000_000_000_002},
		{Period: 2, Event: cycles, Thread: &maps.Thread{PID: 5, TID: 5}, CPU: -1, Time: 9_000_001_500_000_001},
	}
	for i := range all {
		all[i].Stack = &symbolize.Stack{Frames: []*symbolize.Frame{{}}}
	}
	for flags, want := range map[string][]uint64{
		"pid:1":                             {0, 1},
		"pid:1|tid:2-9":                     {1},
		"tid:1|tid:5":                       {0, 2},
		"cpu:0-2,4":                         {0},
		"event:cycles":                      {0, 2},
		"event:cpu/event=1,umask=2/,cycles": {0, 1, 2},
		"time:9000000.000000002,":           {1, 2},
		"time:9000000.000000002":            {1, 2},
		"time:,9000000.000000001 +1.5,+2":   {0, 2},
		"time:+.000000001,9000001":          {1},
	} {
		var f Filter
		for flag := range strings.SplitSeq(flags, "|") {
			name, value, _ := strings.Cut(flag, ":")
			if err := f.set(name, value); err != nil {
				t.Fatal(err)
			}
		}
		src := relay.Samples(f.Apply(relay.Batches(&samples.List{Events: []*perfdata.Event{cycles, raw}, Samples: all})))
		var got []uint64
		for s, err := src.Next(); err == nil; s, err = src.Next() {
			got = append(got, s.Period)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s passes samples %v, want %v", flags, got, want)
		}
		if listed := slices.Contains(src.Info().Events, raw); listed != (flags != "event:cycles") {
			t.Errorf("%s: the raw event is listed: %v", flags, listed)
		}
	}
}

func TestTimeCutsWaits(t *testing.T) {
	const second = 1_000_000_000
	// The wait lasts from 10 s to 20 s.
	wait := symbolize.Sample{
		Event: &perfdata.Event{Name: "off-cpu"}, Thread: new(maps.Thread), Stack: &symbolize.Stack{Frames: []*symbolize.Frame{{}}},
		Wait: symbolize.Slept, Time: 20 * second, Period: 10 * second,
	}
	for ranges, want := range map[string][]uint64{ // the end and the length
		",":                 {20, 10},
		"12,15":             {15, 3},
		"19,30":             {20, 1},
		"+0,+4":             {14, 4},
		"17,18 11,13 12,14": {18, 4},
		",10 20,":           nil,
	} {
		var f Filter
		testenv.Check(t, f.Times.Set(ranges))
		src := relay.Samples(f.Apply(relay.Batches(&samples.List{Samples: []symbolize.Sample{wait}})))
		var got []uint64
		for s, err := src.Next(); err == nil; s, err = src.Next() {
			got = append(got, s.Time/second, s.Period/second)
		}
		if !slices.Equal(got, want) {
			t.Errorf("--time %s leaves the end and length %v, want %v", ranges, got, want)
		}
	}
}

func TestProcessLeftOutLendsNoAddresses(t *testing.T) {
	lib, text := fixture.ELF(t, "id", "f")
	var records []perfdata.Record
	for pid := 1; pid <= 2; pid++ {
		m := fixture.Mmap(uint64(2*pid), pid, uint64(pid)<<32, 0x1000, "/lib.so")
		m.PgOff = text
		records = append(records, m, fixture.Sample(m.Time+1, pid, m.Addr))
	}
	r := samples.NewReader(t, fixture.Recording(t, fixture.Info(true), records...), &symbolize.Options{Root: fstest.MapFS{"lib.so": {Data: lib}}})
	var f Filter
	testenv.Check(t, f.set("pid", "2"))
	p, err := export.Pprof(relay.Samples(f.Apply(relay.Batches(r))), nil)
	testenv.Check(t, err)
	if len(p.Location) != 1 || p.Location[0].Address != 2<<32 || p.Location[0].Line[0].Function.Name != "f" {
		t.Errorf("want only f, at %#x:\n%v", uint64(2<<32), p)
	}
}

func TestBadValues(t *testing.T) {
	for name, values := range map[string][]string{
		"pid":   {"", "-1", "5-2", "1,,2", "0x10", "99999999999"},
		"time":  {"", "2,1", "a,b", "1,2,3", "1.0000000001,", "+,", "-1,", "99999999999,", "1e3,"},
		"event": {"", "cycles,"},
	} {
		for _, value := range values {
			if err := new(Filter).set(name, value); err == nil {
				t.Errorf("--%s %q is accepted", name, value)
			}
		}
	}
}

func TestSymbolsTakeLabels(t *testing.T) {
	git := &maps.Map{DSO: &maps.DSO{Path: "/usr/bin/git"}}
	var l samples.List
	for _, start := range []uint64{0x1000, 0x2ab160} {
		stack := &symbolize.Stack{Frames: []*symbolize.Frame{{Map: git, Reason: symbolize.Stripped, Start: start}}}
		l.Samples = append(l.Samples, symbolize.Sample{Period: start, Event: new(perfdata.Event), Thread: new(maps.Thread), Stack: stack})
	}
	f := Filter{Code: Code{Symbols: Names{"[git+0x2ab160]"}}}
	src := relay.Samples(f.Apply(relay.Batches(&l)))
	var got []uint64
	for s, err := src.Next(); err == nil; s, err = src.Next() {
		got = append(got, s.Period)
	}
	if !slices.Equal(got, []uint64{0x2ab160}) {
		t.Errorf("the functions at %#x pass, want only that at 0x2ab160", got)
	}
}

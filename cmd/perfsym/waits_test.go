package main

import (
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/perfdata"
)

func TestAdviceOnWaitsCanBeFollowed(t *testing.T) {
	info := fixture.Info(true)
	clock := &info.Events[0].Attr
	clock.SampleType |= perfdata.SampleIdentifier
	switches := &perfdata.Event{Name: "context-switches", Attr: *clock, IDs: []uint64{2}}
	switches.Attr.Config = 3
	info.Events = append(info.Events, switches)
	stack := fixture.Sample(2, 7, 0x1000)
	stack.Event = switches
	turn := func(time uint64, out bool) perfdata.Record {
		return &perfdata.Switch{RecordHeader: perfdata.RecordHeader{PID: 7, TID: 7, Time: time}, Out: out}
	}
	in := tempFile(t, "perf.data", fixture.Recording(t, info, fixture.Sample(1, 7, 0x1000), stack, turn(3, true), turn(9, false)))

	const unused, leftOut = "give --off-cpu or --wall", "leaves out"
	for _, test := range []struct {
		line, text string
		said       bool
	}{
		{"script", unused, true},
		{"script --show-switch-events", unused, false},
		{"archive -o -", unused, false},
		{"buildid", unused, false},
		{"folded", leftOut + " context-switches", true},
		{"folded --off-cpu", leftOut + " cpu-clock (1 sample);", true},
		{"folded --wall", leftOut, false},
	} {
		if said := succeed(t, append(strings.Fields(test.line), in)...).stderr; strings.Contains(said, test.text) != test.said {
			t.Errorf("%s: want %q to be said: %v; got\n%s", test.line, test.text, test.said, said)
		}
	}
}

package main

import (
	"path/filepath"
	"strconv"
	"strings"

	"github.com/perfsym/perfsym/perfdata"
)

// compareRecorders prints the CPU time that each recorder adds to that of two
// busy threads, and what it loses, as means of the runs.
func (b *bench) compareRecorders() error {
	dir, err := b.input("threads")
	if err != nil {
		return err
	}
	recorders := [...]string{"perfsym record -N", "perf record -N"}
	var sums [len(recorders)]tally
	for range b.runs {
		for i, recorder := range recorders {
			c, err := b.measure(dir, recorder+" -e cpu-clock -F 10000 -g -o out.data -- ./binary >out.cpu")
			if err != nil {
				return err
			}
			text, err := b.output(dir, "cat out.cpu")
			if err != nil {
				return err
			}
			workload, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			if err != nil {
				return err
			}
			sums[i].cpu += c.cpu - workload
			if err := sums[i].add(filepath.Join(dir, "out.data")); err != nil {
				return err
			}
		}
	}
	table := table{header: "| recorder | its CPU time | samples | lost in a full ring | lost in all |"}
	runs := float64(b.runs)
	for i, t := range sums {
		table.add("| `%s` | %.3f s | %.0f | %.1f | %.1f |", recorders[i], t.cpu/runs, t.samples/runs, t.overflowed/runs, t.lost/runs)
	}
	return nil
}

// A tally sums up the runs of one recorder.
type tally struct{ cpu, samples, overflowed, lost float64 }

// add counts the samples and the losses of a recording.
//
// The kernel reports a full ring in a record with a time. At the end, each
// recorder reads the events' counters: perf writes their whole values as
// LOST_SAMPLES, and we write what the rings have not reported as LOST.
func (t *tally) add(name string) error {
	r, err := perfdata.Open(name, nil)
	if err != nil {
		return err
	}
	defer r.Close()
	var lost, counters uint64
	for rec, err := range r.All() {
		if err != nil {
			return err
		}
		switch rec := rec.(type) {
		case *perfdata.Sample:
			t.samples++
		case *perfdata.Lost:
			if lost += rec.Count; rec.Time != 0 {
				t.overflowed += float64(rec.Count)
			}
		case *perfdata.LostSamples:
			counters += rec.Count
		}
	}
	t.lost += float64(max(lost, counters))
	return nil
}

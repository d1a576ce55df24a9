package export_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// sameOutput checks that each format writes the same for two sources.
func sameOutput(t *testing.T, got, want func() symbolize.Source) {
	t.Helper()
	for _, f := range formats {
		a := text(t, func(w io.Writer) error { return f.write(w, got()) })
		b := text(t, func(w io.Writer) error { return f.write(w, want()) })
		if a != b || a == "" {
			t.Errorf("%s wrote %d bytes that differ from the %d wanted", f.name, len(a), len(b))
		}
	}
}

// mixed returns samples that differ in all that a format keeps by index.
func mixed(n int) []symbolize.Sample {
	events, threads := []*perfdata.Event{clock, hardware("cycles")}, []*maps.Thread{worker, idle}
	inOther := frame(libMap, 0x7f100, "deflate", 0, objfile.Line{Func: "put", File: "z.h", Line: 1}, objfile.Line{File: "z.c", Line: 2})
	frames := []*symbolize.Frame{inMain, inHash, inKernel, inLib, inOther, unmapped}
	rng := rand.New(rand.NewPCG(3, 4))
	samples := make([]symbolize.Sample, n)
	for i := range samples {
		stack := []*symbolize.Frame{frames[rng.IntN(len(frames))], frames[rng.IntN(len(frames))]}
		samples[i] = sample(events[rng.IntN(2)], threads[rng.IntN(2)], 1, stack[:1+rng.IntN(2)]...)
	}
	return samples
}

// A dealer gives samples a few at a time from each of its lanes in turn. A lane
// starts a new table, with other indexes, after every fourth turn.
type dealer struct {
	*source
	lanes []batch.Source
	turns int
}

func (d *dealer) Lost() int64 { return 0 }

func (d *dealer) Read(b *batch.Batch, n int) error {
	lane := d.turns % len(d.lanes)
	if d.turns/len(d.lanes)%4 == 0 {
		d.lanes[lane] = relay.Batches(d.source)
	}
	d.turns++
	err := d.lanes[lane].Read(b, min(n, 7))
	b.Lane = lane
	return err
}

func TestOutputIgnoresTablesAndLanes(t *testing.T) {
	samples := mixed(1000)
	for _, lanes := range []int{1, 3} {
		sameOutput(t,
			func() symbolize.Source {
				return relay.Samples(&dealer{source: list(onlyClock, samples...), lanes: make([]batch.Source, lanes)})
			},
			func() symbolize.Source { return list(onlyClock, samples...) })
	}
}

// oddPIDs is a filter as a user may write it, with all methods of a Reader.
type oddPIDs struct{ *symbolize.Reader }

func (f oddPIDs) Next() (*symbolize.Sample, error) {
	for {
		s, err := f.Reader.Next()
		if err != nil || s.Thread.PID%2 == 1 {
			return s, err
		}
	}
}

func TestFilterThatEmbedsAReaderIsNotBypassed(t *testing.T) {
	open := func(pids ...int) *symbolize.Reader {
		var recs []perfdata.Record
		for _, pid := range pids {
			recs = append(recs, fixture.Sample(uint64(pid), pid, 0x1000))
		}
		r, err := symbolize.NewReader(t.Context(), bytes.NewReader(fixture.Recording(t, fixture.Info(false), recs...)), nil)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { r.Close() })
		return r
	}
	sameOutput(t,
		func() symbolize.Source { return oddPIDs{open(1, 2, 3, 4)} },
		func() symbolize.Source { return open(1, 3) })
}

func TestSampleWithNoEventIsAnError(t *testing.T) {
	for _, f := range formats {
		err := f.write(io.Discard, list(onlyClock, sample(clock, worker, 1, inHash), sample(nil, worker, 1, inHash)))
		if err == nil || !strings.Contains(err.Error(), "no Event") {
			t.Errorf("%s: got error %v, want one that names the Event", f.name, err)
		}
	}
}

func TestWrappedEOFIsAFailure(t *testing.T) {
	cut := fmt.Errorf("fetching the rest: %w", io.EOF)
	for _, f := range formats {
		err := f.write(io.Discard, &source{next: func() (*symbolize.Sample, error) { return nil, cut }})
		if !errors.Is(err, cut) {
			t.Errorf("%s: got error %v, want %v", f.name, err, cut)
		}
	}
}

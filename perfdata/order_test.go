package perfdata_test

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
)

// rings returns records as a recorder would copy them from the buffers of many
// CPUs. Each sample's IP is its place in the file. Times often tie, a ring is
// not quite in order, and a round overlaps the next.
func (g generator) rings(cpus, rounds, perRing int, markers bool) (recs []record) {
	const span = 1000
	padding := make([]uint64, 8000)
	for round := range uint64(rounds) {
		for range cpus {
			times := list(g.IntN(perRing), func() uint64 { return 1 + round*span + g.Uint64N(2*span) })
			if g.IntN(8) != 0 {
				slices.Sort(times)
			}
			for _, time := range times {
				s := sample(time, uint64(len(recs)))
				s.Callchain = padding[:g.IntN(10)+when(g.IntN(500) == 0, 7990)]
				recs = append(recs, s)
			}
		}
		if markers {
			recs = append(recs, new(perfdata.FinishedRound))
		}
	}
	return recs
}

func TestOrderEqualsFullSort(t *testing.T) {
	for seed := range uint64(48) {
		g := newGenerator(seed)
		cpus, markers := []int{1, 3, 256}[seed%3], seed/3%2 == 0
		form := []string{"file", "pipe", "zstd-file", "zstd-pipe"}[seed/6%4]
		o := &perfdata.Options{SortBuffer: when(seed >= 24, 1+g.Int64N(300<<10))}
		t.Run(fmt.Sprintf("%s/cpus=%d/rounds=%v/buffer=%d", form, cpus, markers, o.SortBuffer), func(t *testing.T) {
			recs := g.rings(cpus, 6, 3000/cpus, markers)
			b := build(t, nil, forms[form], recs...)
			slices.SortStableFunc(recs, func(a, b record) int { return cmp.Compare(a.Header().Time, b.Header().Time) })
			r := open(t, bytes.NewReader(b), o)
			got, err := drain(r)
			testenv.Check(t, err)
			if !slices.Equal(ips(got), ips(recs)) {
				equal(t, "order", ips(got), ips(recs))
			}
			equal(t, "stats", r.Stats(), perfdata.Stats{Bytes: int64(len(b)), TotalBytes: int64(len(b))})
		})
	}
}

// describe spells each record as its time, or as its type if it has none.
func describe(recs ...record) (s []string) {
	for _, rec := range recs {
		if h := rec.Header(); h.Time != 0 {
			s = append(s, fmt.Sprint(int64(h.Time)))
		} else {
			s = append(s, h.Type.String())
		}
	}
	return s
}

func TestOrderRules(t *testing.T) {
	round := []record{new(perfdata.FinishedRound)}
	const r = "FINISHED_ROUND"
	for _, tt := range []struct {
		name string
		info *perfdata.Info
		recs []record
		want []string
		late int64
	}{
		{name: "a round releases the round before", recs: slices.Concat(samples(1, 4, 2, 5), round, samples(6, 9, 3, 7), round, samples(8)),
			want: []string{r, "1", "2", "3", "4", "5", r, "6", "7", "8", "9"}},
		{name: "a late record is counted and delivered", recs: slices.Concat(samples(5), round, round, samples(6, 2)),
			want: []string{r, "5", r, "2", "6"}, late: 1},
		{name: "no time means at once", recs: slices.Concat(samples(2), []record{new(perfdata.Comm), new(perfdata.TimeConv)}, samples(1<<64-1, 1)),
			want: []string{"COMM", "TIME_CONV", "-1", "1", "2"}},
		{name: "a wild time spoils only its own round", recs: slices.Concat(samples(999), round, round, samples(2), round, samples(1)),
			want: []string{r, "999", r, r, "1", "2"}, late: 2},
		{name: "without sample_id_all nothing moves", recs: slices.Concat(samples(2, 1), []record{new(perfdata.Comm)}),
			info: &perfdata.Info{Events: []*perfdata.Event{{Attr: perfdata.Attr{SampleType: perfdata.SampleTime}}}},
			want: []string{"2", "1", "COMM"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			r := open(t, bytes.NewReader(build(t, tt.info, nil, tt.recs...)), nil)
			got, err := drain(r)
			testenv.Check(t, err)
			equal(t, "order", describe(got...), tt.want)
			equal(t, "late records", r.Stats().Late, tt.late)
		})
	}
}

func TestOrderWithDifferentLayouts(t *testing.T) {
	const common = perfdata.SampleIdentifier | perfdata.SampleTime
	a := &perfdata.Event{Attr: perfdata.Attr{Flags: perfdata.AttrSampleIDAll, SampleType: common}}
	b := &perfdata.Event{Attr: perfdata.Attr{Flags: perfdata.AttrSampleIDAll, SampleType: common | perfdata.SampleIP | perfdata.SampleCPU}}
	for form, o := range forms {
		recs, err := drain(open(t, bytes.NewReader(build(t, &perfdata.Info{Events: []*perfdata.Event{a, b}}, o,
			&perfdata.Sample{RecordHeader: header{Event: b, Time: 4}, IP: 1},
			&perfdata.Comm{RecordHeader: header{Event: b, Time: 3, CPU: 1}},
			&perfdata.Sample{RecordHeader: header{Event: a, Time: 2}},
			&perfdata.Comm{RecordHeader: header{Event: a, Time: 1}},
		)), nil))
		testenv.Check(t, err)
		equal(t, form, describe(recs...), []string{"1", "2", "3", "4"})
	}
}

func TestSortBufferCapsPipeWithoutRounds(t *testing.T) {
	recs := newGenerator(1).rings(4, 1, 5000, false)
	o := &perfdata.Options{SortBuffer: 1}
	readAll := func(src io.Reader) (late int64) {
		r := open(t, src, o)
		got, err := drain(r)
		testenv.Check(t, err)
		equal(t, "samples", slices.Sorted(slices.Values(ips(got))), ips(recs))
		var newest uint64
		for _, rec := range got {
			late += when[int64](rec.Header().Time < newest, 1)
			newest = max(newest, rec.Header().Time)
		}
		equal(t, "late records", r.Stats().Late, late)
		return late
	}
	b := build(t, nil, forms["pipe"], recs...)
	if readAll(unseekable(b)) == 0 {
		t.Error("a pipe without rounds was sorted beyond its buffer")
	}
	rounds := build(t, nil, forms["pipe"], append([]record{new(perfdata.FinishedRound)}, recs...)...)
	equal(t, "late records on a pipe with rounds", readAll(unseekable(rounds)), 0)

	for _, name := range []string{"TMPDIR", "TMP"} {
		t.Setenv(name, filepath.Join(t.TempDir(), "missing"))
	}
	if readAll(bytes.NewReader(b)) == 0 {
		t.Error("a file was sorted beyond its buffer without a temporary file")
	}
}

// Each write to an io.Pipe blocks until it is read, so this test hangs if the
// Reader waits for more than it needs.
func TestLivePipe(t *testing.T) {
	for _, form := range []string{"pipe", "zstd-pipe"} {
		before := runtime.NumGoroutine()
		pr, pw := io.Pipe()
		step, done := make(chan []record), make(chan error)
		go func() {
			w, err := perfdata.NewWriter(pw, &perfdata.Info{Arch: "arm64"}, forms[form])
			for recs := range step {
				for _, rec := range recs {
					err = cmp.Or(err, w.Write(rec))
				}
				err = cmp.Or(err, w.Flush())
			}
			done <- err
		}()
		r := open(t, pr, nil)
		equal(t, "arch", r.Info().Arch, "arm64")
		expect := func(want ...string) {
			for _, s := range want {
				rec, err := r.Next()
				testenv.Check(t, err)
				equal(t, form, describe(rec)[0], s)
			}
		}
		step <- append(samples(2, 1), new(perfdata.FinishedRound))
		expect("FINISHED_ROUND")
		step <- append(samples(3), new(perfdata.FinishedRound))
		expect("1", "2", "FINISHED_ROUND")
		step <- []record{new(perfdata.Comm)}
		expect("COMM")
		close(step)
		testenv.Check(t, <-done)
		testenv.Check(t, r.Close()) // the pipe is still open, and silent
		waitForGoroutines(t, before)
	}
}

// writeLong writes rounds of samples from many CPUs. Their times count from 1.
func writeLong(t testing.TB, w io.Writer, cpus, rounds, perRing int, markers bool) {
	pw, err := perfdata.NewWriter(w, nil, nil)
	testenv.Check(t, err)
	s := sample(0, 0)
	s.Callchain = make([]uint64, 120)
	for round := range rounds {
		for cpu := range cpus {
			for i := range perRing {
				s.Time = uint64(1 + (round*perRing+i)*cpus + cpu)
				testenv.Check(t, pw.Write(s))
			}
		}
		if markers {
			testenv.Check(t, pw.Write(new(perfdata.FinishedRound)))
		}
	}
	testenv.Check(t, pw.Close())
}

func TestMemoryIsFlat(t *testing.T) {
	const samples = 64 << 10 // of 1 KiB each
	for _, tt := range []struct {
		name          string
		cpus, perRing int
		markers, pipe bool
	}{
		{"no rounds", 256, 16, false, false},
		{"one huge round", 256, 256, true, false},
		{"pipe", 4, 64, true, true},
		{"pipe without rounds", 4, 64, false, true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var buf bytes.Buffer
			buf.Grow(samples<<10 + 1<<20)
			writeLong(t, &buf, tt.cpus, samples/tt.cpus/tt.perRing, tt.perRing, tt.markers)
			var src io.Reader = bytes.NewReader(buf.Bytes())
			if tt.pipe {
				src = unseekable(buf.Bytes())
			}
			base, n := testenv.LiveHeap(), uint64(0)
			for rec, err := range open(t, src, &perfdata.Options{SortBuffer: 2 << 20}).All() {
				testenv.Check(t, err)
				if s, ok := rec.(*perfdata.Sample); ok {
					if n++; s.Time != n {
						t.Fatalf("sample %d has time %d", n, s.Time)
					}
					if n%(samples/4) == 1 {
						if used := testenv.LiveHeap() - base; used > 8<<20 {
							t.Fatalf("%d bytes in use at sample %d", used, n)
						}
					}
				}
			}
			equal(t, "samples", n, samples)
		})
	}
}

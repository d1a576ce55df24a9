package symbolize_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"testing"
	"testing/fstest"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	fx "github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

// readerOf opens a constructed recording, whose process has the functions f at
// the arena and g 0x100 bytes further.
func readerOf(ctx context.Context, t *testing.T, data []byte, warn func(symbolize.Warning)) *symbolize.Reader {
	t.Helper()
	root := fstest.MapFS{mapPath[1:]: {Data: []byte("10000 20 f\n10100 20 g\n")}}
	r, err := symbolize.NewReader(ctx, bytes.NewReader(data), &symbolize.Options{Root: root, Warn: warn})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	return r
}

func TestChainMarkers(t *testing.T) {
	const (
		kernel, user = perfdata.ModeKernel, perfdata.ModeUser
		k, f, g      = 0xffffffff81000000, arena + 4, arena + 0x104
	)
	type frame struct {
		Addr   uint64
		Mode   perfdata.Mode
		Caller bool
	}
	for name, tt := range map[string]struct {
		mode      perfdata.Mode
		ip        uint64
		chain     []uint64
		want      []frame
		truncated bool
	}{
		"no chain": {user, f, nil, []frame{{f, user, false}}, false},
		"kernel, then an interrupted user address": {
			kernel, k, []uint64{perfdata.ContextKernel, k, k + 9, perfdata.ContextUser, f, g},
			[]frame{{k, kernel, false}, {k + 9, kernel, true}, {f, user, false}, {g, user, true}}, false,
		},
		"kernel part left out": {kernel, k, []uint64{perfdata.ContextUser, f}, []frame{{k, kernel, false}, {f, user, false}}, false},
		"skid into the kernel": {
			user, f, []uint64{perfdata.ContextKernel, k, perfdata.ContextUser, f + 2, g},
			[]frame{{f, user, false}, {g, user, true}}, false,
		},
		"guest": {
			perfdata.ModeGuestKernel, k, []uint64{perfdata.ContextGuestKernel, k, perfdata.ContextGuestUser, f},
			[]frame{{k, perfdata.ModeGuestKernel, false}, {f, perfdata.ModeGuestUser, false}}, false,
		},
		"junk": {user, f, []uint64{perfdata.ContextUser, f, g, 1<<64 - 1, f}, []frame{{f, user, false}, {g, user, true}}, true},
	} {
		t.Run(name, func(t *testing.T) {
			raw := hit(2*ms, tt.ip)
			raw.Mode, raw.Callchain = tt.mode, tt.chain
			s, err := readerOf(t.Context(), t, fx.Recording(t, fx.Info(true), mapRun(raw)...), nil).Next()
			if err != nil {
				t.Fatal(err)
			}
			var got []frame
			for _, f := range s.Stack.Frames {
				got = append(got, frame{f.Addr, f.Mode, f.Caller})
				if (f.Symbol != nil) != (f.Mode == user) || (f.Symbol == nil) != (f.Reason != 0) {
					t.Errorf("%v frame %#x has symbol %v and reason %q", f.Mode, f.Addr, f.Symbol, f.Reason)
				}
			}
			if diff := cmp.Diff(tt.want, got); diff != "" || s.Stack.Truncated != tt.truncated || s.Leaf != s.Stack.Frames[0] {
				t.Errorf("Truncated = %t; frames (-want +got):\n%s", s.Stack.Truncated, diff)
			}
		})
	}
}

func TestGroupReadGivesOneSamplePerCounter(t *testing.T) {
	info := fx.Info(true)
	leader := info.Events[0]
	leader.Attr.SampleType |= perfdata.SampleRead | perfdata.SampleIdentifier
	leader.Attr.ReadFormat = perfdata.FormatID | perfdata.FormatGroup
	info.Events = append(info.Events, &perfdata.Event{Name: "faults", Attr: leader.Attr, IDs: []uint64{2}})
	records := mapRun()
	for i, v := range [][2]uint64{{100, 3}, {250, 3}, {300, 7}} {
		s := hit(2*ms+uint64(i), arena)
		s.Read.Counters = []perfdata.Counter{{ID: 1, Value: v[0]}, {ID: 2, Value: v[1]}}
		records = append(records, s)
	}
	got := map[string][]uint64{}
	r := readerOf(t.Context(), t, fx.Recording(t, info, records...), nil)
	for s, err := range r.All() {
		if err != nil {
			t.Fatal(err)
		}
		got[s.Event.Name] = append(got[s.Event.Name], s.Period)
	}
	if diff := cmp.Diff(map[string][]uint64{"cpu-clock": {100, 150, 50}, "faults": {3, 4}}, got); diff != "" {
		t.Errorf("periods (-want +got):\n%s", diff)
	}
	if s := r.Summary(); s.Samples != 5 || s.Frames != 5 {
		t.Errorf("the summary has %d samples with %d frames, want 5 with one each", s.Samples, s.Frames)
	}
}

func TestCutRecordingAndSummary(t *testing.T) {
	data := fx.Recording(t, fx.Info(true), mapRun(
		&perfdata.LostSamples{Count: 5}, // perf's own sum of the next record
		&perfdata.Lost{RecordHeader: perfdata.RecordHeader{Time: 2 * ms}, Count: 5},
		hit(3*ms, arena, arena+0x104, 0x9000), hit(4*ms, arena+0x800, 0x9000), hit(5*ms, arena))...)
	var kinds []symbolize.WarningKind
	r := readerOf(t.Context(), t, data[:len(data)-9], func(w symbolize.Warning) { kinds = append(kinds, w.Kind) })
	for _, err := range r.All() {
		if err != nil {
			t.Fatal(err)
		}
	}
	if want := []symbolize.WarningKind{symbolize.WarnDamage, symbolize.WarnLost}; !slices.Equal(kinds, want) {
		t.Errorf("kinds of warning = %v, want %v", kinds, want)
	}
	want := symbolize.Summary{Samples: 2, Lost: 5, Frames: 5, Named: 2, Gaps: []symbolize.Gap{
		{Reason: symbolize.Unmapped, Frames: 2}, {Path: "//anon", Reason: symbolize.NoJITSymbol, Frames: 1},
	}}
	if diff := cmp.Diff(want, r.Summary(), cmpopts.IgnoreFields(symbolize.Gap{}, "Advice")); diff != "" {
		t.Errorf("Summary (-want +got):\n%s", diff)
	}
}

func TestKnownStackAllocatesNothing(t *testing.T) {
	records := mapRun()
	for i := range uint64(12000) {
		records = append(records, hit(2*ms+i, arena+i%2, arena+0x104, 0x9000))
	}
	r := readerOf(t.Context(), t, fx.Recording(t, fx.Info(true), records...), nil)
	// The runtime's own allocations count too, and a few vanish in the mean.
	if allocs := testing.AllocsPerRun(10, func() {
		for range 1000 {
			if _, err := r.Next(); err != nil {
				t.Fatal(err)
			}
		}
	}); allocs != 0 {
		t.Errorf("1000 samples with known stacks made %v allocations", allocs)
	}
}

func TestCancelAndClose(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	r := readerOf(ctx, t, fx.Recording(t, fx.Info(true), mapRun(hit(2*ms, arena), hit(3*ms, arena))...), nil)
	s, err := r.Next()
	if err != nil {
		t.Fatal(err)
	}
	stack := s.Stack
	cancel()
	if _, err := r.Next(); !errors.Is(err, context.Canceled) {
		t.Errorf("Next after cancel = %v", err)
	}
	if err := errors.Join(r.Close(), r.Close()); err != nil {
		t.Error(err)
	}
	if _, err := r.Next(); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("Next after Close = %v", err)
	}
	if got := stackText(stack); got != "f" {
		t.Errorf("after Close the stack is %q, want f", got)
	}
}

// TestGrowingFiles feeds a pipe one sample at a time, and lets the jitdump and
// the perf map grow in between, in pieces that end inside records.
func TestGrowingFiles(t *testing.T) {
	dump, _, second := reloaded(t)
	const listed = "10100 10 listed\n"
	runLive(t, fx.Info(true), jitRun(), func(l *liveRun) {
		for i, step := range []struct {
			dump, listed int // the sizes of the files
			addr         uint64
			want         string
			after        time.Duration
		}{
			{10, 0, arena, "?no-jit-symbol", 10 * time.Second},
			{second - 20, 12, arena + 0x100, "?no-jit-symbol", 10 * time.Second},
			{len(dump), 12, arena, "second", 0},
			{len(dump), len(listed), arena + 0x100, "listed", 0},
		} {
			l.write(dumpPath, dump[:step.dump])
			l.write(mapPath, []byte(listed[:step.listed]))
			l.send(hit(uint64(3+100*i)*ms, step.addr))
			l.expect(step.want, step.after)
		}
		l.expectWarnings()
	})
}

func TestCancelInterruptsBlockedRead(t *testing.T) {
	pr, pw, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer pr.Close()
	defer pw.Close()
	if _, err := pw.Write(fx.Recording(t, fx.Info(true), mapRun(&perfdata.FinishedRound{})...)); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	r, err := symbolize.NewReader(ctx, pr, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	time.AfterFunc(10*time.Millisecond, cancel)
	if _, err := r.Next(); !errors.Is(err, context.Canceled) {
		t.Errorf("Next = %v, want %v", err, context.Canceled)
	}
}

// countingFS counts the files of a tree that are open.
type countingFS struct {
	fstest.MapFS
	open *int
}

type countedFile struct {
	rootfs.File
	open *int
}

func (c countingFS) Open(name string) (fs.File, error) {
	f, err := rootfs.Open(c.MapFS, name)
	if err != nil {
		return nil, err
	}
	*c.open++
	return countedFile{f, c.open}, nil
}

func (f countedFile) Close() error {
	*f.open--
	return nil
}

func TestFailedInputIsNoEndAndNoClose(t *testing.T) {
	file, off := fx.ELF(t, "", "f")
	data := fx.Recording(t, fx.Info(true), fx.Mmap(ms, jitPID, 0x400000, 0x1000, "/app"), hit(2*ms, 0x400000+off))
	for _, failure := range []error{fs.ErrClosed, fmt.Errorf("connection lost: %w", io.EOF)} {
		root := countingFS{fstest.MapFS{"app": {Data: file}}, new(int)}
		r, err := symbolize.NewReader(t.Context(), io.MultiReader(bytes.NewReader(data), iotest.ErrReader(failure)), &symbolize.Options{Root: root})
		if err != nil {
			t.Fatal(err)
		}
		var last error
		for _, err := range r.All() {
			last = err
		}
		before := *root.open
		r.Close()
		if !errors.Is(last, failure) || before != 1 || *root.open != 0 {
			t.Errorf("after %q: error %v, %d files open before Close and %d after", failure, last, before, *root.open)
		}
	}
}

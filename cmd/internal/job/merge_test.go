package job

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

// newJob returns a job with a recording of each size, whose PID is its index.
func newJob(t *testing.T, sizes ...int) *Job {
	j := &Job{Console: console.New("test", io.Discard)}
	for pid, size := range sizes {
		recs := make([]perfdata.Record, size)
		for i := range recs {
			recs[i] = fixture.Sample(uint64(i+1), pid, 0x1000)
		}
		name := filepath.Join(t.TempDir(), strconv.Itoa(pid))
		if err := os.WriteFile(name, fixture.Recording(t, fixture.Info(false), recs...), 0o666); err != nil {
			t.Fatal(err)
		}
		j.Inputs = append(j.Inputs, name)
	}
	return j
}

func TestMergedOrderIgnoresTheNumberOfCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	sizes := []int{5000, 0, turnLen, 3, 2500, 1500}
	j := newJob(t, sizes...)
	var orders [][]int
	for _, procs := range []int{1, 8} {
		runtime.GOMAXPROCS(procs)
		var pids []int
		counts := make([]int, len(sizes))
		err := j.Run(t.Context(), func(src symbolize.Source) error {
			for s, err := src.Next(); !errors.Is(err, io.EOF); s, err = src.Next() {
				if err != nil {
					return err
				}
				pids = append(pids, s.Thread.PID)
				counts[s.Thread.PID]++
			}
			return nil
		})
		if err != nil || !slices.Equal(counts, sizes) {
			t.Fatalf("got %v samples and error %v, want %v", counts, err, sizes)
		}
		orders = append(orders, pids)
	}
	if !slices.Equal(orders[0], orders[1]) {
		t.Error("the order differs between 1 and 8 cores")
	}
}

func TestMergeTakesPassingSamplesInTurn(t *testing.T) {
	j := newJob(t, 5100, 100+turnLen, 110, 100, 3000, 2000)
	if err := j.Filter.Times.Set("0.000000101,"); err != nil { // drops 100 of each
		t.Fatal(err)
	}
	type run struct{ pid, samples int }
	want := []run{
		{0, 1024}, {1, 1024}, {2, 10}, // 3 has none
		{0, 1024}, // 1 has an empty last turn; 2 and 3 give way to 4 and 5
		{0, 1024}, {4, 1024}, {5, 1024},
		{0, 1024}, {4, 1024}, {5, 876},
		{0, 904}, {4, 852},
	}
	var got, wantPIDs []int
	for _, r := range want {
		wantPIDs = append(wantPIDs, slices.Repeat([]int{r.pid}, r.samples)...)
	}
	err := j.Run(t.Context(), func(src symbolize.Source) error {
		return relay.Run(relay.Batches(src), relay.Sink{Use: func(b *batch.Batch) error {
			for _, r := range b.Rows {
				got = append(got, b.Threads[r.Thread].PID)
			}
			return nil
		}})
	})
	if err != nil || !slices.Equal(got, wantPIDs) {
		t.Errorf("got %d samples in the order %v and error %v, want %v", len(got), slices.Compact(got), err, want)
	}
}

func TestAbandonedMergeLeavesNothingOpen(t *testing.T) {
	j := newJob(t, (readAhead+4)*turnLen, 10, 10, 10, 10)
	before := testenv.Descriptors()
	synctest.Test(t, func(t *testing.T) { // fails if a goroutine is left
		err := j.Run(t.Context(), func(src symbolize.Source) error {
			if _, err := src.Next(); err != nil {
				return err
			}
			synctest.Wait() // until the first reader has run out of room
			return io.ErrShortWrite
		})
		if !errors.Is(err, io.ErrShortWrite) {
			t.Errorf("got error %v, want that of the output", err)
		}
	})
	if n := testenv.Descriptors() - before; n > 0 {
		t.Errorf("%d files are left open", n)
	}
}

func TestInterruptedMerge(t *testing.T) {
	const never = time.Hour
	next := nextInterrupt
	defer func() { nextInterrupt = next }()
	nextInterrupt = context.WithCancel
	for name, test := range map[string]struct {
		end  time.Duration // of the pipe; the interrupt comes after a second
		want []int         // samples by input; nil for no result
		err  error
	}{
		"the recorder ends too":     {2 * time.Second, []int{3000, 5, 5, 5, 5, 7}, nil},
		"the pipe stays open":       {never, []int{3000, 5, 5, 5, 5, 7}, Partial{context.Canceled}},
		"the pipe had ended before": {0, nil, context.Canceled},
	} {
		j := newJob(t, 3000, 5, 5, 5, 5, 7)
		piped, err := os.ReadFile(j.Inputs[0])
		if err != nil {
			t.Fatal(err)
		}
		synctest.Test(t, func(t *testing.T) {
			stdin, recorder := io.Pipe()
			defer recorder.Close()
			j.Inputs[0], j.Stdin = "-", stdin
			go recorder.Write(piped) //nolint:errcheck // what was read is checked
			time.AfterFunc(test.end+time.Millisecond, func() { recorder.Close() })
			ctx, interrupt := context.WithTimeout(t.Context(), time.Second)
			defer interrupt()
			var got []int
			err := j.Run(ctx, func(src symbolize.Source) error {
				counts := make([]int, len(j.Inputs))
				for s, err := src.Next(); !errors.Is(err, io.EOF); s, err = src.Next() {
					if err != nil {
						return err
					}
					counts[s.Thread.PID]++
					time.Sleep(time.Millisecond)
				}
				got = counts
				return nil
			})
			if !slices.Equal(got, test.want) || !errors.Is(err, test.err) {
				t.Errorf("%s: got %v samples and error %v, want %v and %v", name, got, err, test.want, test.err)
			}
		})
	}
}

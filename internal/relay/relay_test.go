package relay

import (
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
)

// A counter gives n samples with the times 1 to n, pausing now and then, and
// then its error. It starts a new table every so often, and the thread of each
// sample has the number of its table as its PID.
type counter struct {
	n, given uint64
	pipe     bool
	end      error
	rng      *rand.Rand
	table    *batch.Builder
}

const tableLen = 1500

func (c *counter) Info() *perfdata.Info { return &perfdata.Info{Hostname: "counter", Pipe: c.pipe} }
func (c *counter) Lost() int64          { return 0 }

func (c *counter) Read(b *batch.Batch, n int) error {
	b.Reset()
	if c.given%tableLen == 0 {
		c.table = batch.NewBuilder()
		c.table.Thread(&maps.Thread{PID: int(c.given / tableLen)})
	}
	b.Table = *c.table.Table()
	for !b.Full(n) {
		if c.given == c.n {
			return c.end
		}
		if c.rng.IntN(700) == 0 {
			time.Sleep(patience)
		}
		c.given++
		r := b.Add(nil)
		r.Time, r.Period = c.given, uint64(b.Want)
		if c.given%tableLen == 0 {
			break
		}
	}
	return nil
}

func TestEachSampleArrivesOnceAndInOrder(t *testing.T) {
	const all = poolLen * batch.Len
	cut := fmt.Errorf("fetching the rest: %w", io.EOF)
	for i, n := range []uint64{0, 1, batch.Len - 1, batch.Len, batch.Len + 1, all, all + 2, 3*all + 5} {
		end, want := io.EOF, error(nil)
		if i%2 == 1 {
			end, want = cut, cut
		}
		for _, sinkDelay := range []time.Duration{0, 10 * patience} {
			for _, pipe := range []bool{false, true} {
				synctest.Test(t, func(t *testing.T) {
					var seen uint64
					var host string
					err := Run(&counter{n: n, pipe: pipe, end: end, rng: rand.New(rand.NewPCG(n, 1))}, Sink{
						Want:  batch.Branches,
						Start: func(info *perfdata.Info) { host += info.Hostname },
						Use: func(b *batch.Batch) error {
							time.Sleep(sinkDelay)
							for _, r := range b.Rows {
								table := b.Threads[r.Thread].PID
								if r.Time != seen+1 || table != int(seen/tableLen) || r.Period != uint64(batch.Branches) || host != "counter" {
									return fmt.Errorf("row %d is %+v in table %d, after Start saw %q", seen, r, table, host)
								}
								seen++
							}
							return nil
						},
						Idle: func() error { return nil },
					})
					if !errors.Is(err, want) || seen != n {
						t.Errorf("saw %d of %d samples with error %v, want %v", seen, n, err, want)
					}
				})
			}
		}
	}
}

func TestFailingSinkStopsASourceThatWaitsForRoom(t *testing.T) {
	for _, pipe := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			err := Run(&counter{n: math.MaxUint64, pipe: pipe, rng: rand.New(rand.NewPCG(1, 1))}, Sink{
				Use: func(*batch.Batch) error {
					time.Sleep(time.Hour)
					return io.ErrShortWrite
				},
				Idle: func() error { return nil },
			})
			if !errors.Is(err, io.ErrShortWrite) {
				t.Errorf("got error %v, want that of the sink", err)
			}
		})
	}
}

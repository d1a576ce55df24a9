package relay

import (
	"io"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

// A counter gives n samples with the times 1 to n, pausing now and then.
type counter struct {
	n      uint64
	sample symbolize.Sample
	rng    *rand.Rand
}

func (c *counter) Info() *perfdata.Info { return &perfdata.Info{Hostname: "counter", Pipe: c.n%2 == 1} }

func (c *counter) Next() (*symbolize.Sample, error) {
	if c.sample.Time++; c.sample.Time > c.n {
		return nil, io.EOF
	}
	if c.rng.IntN(700) == 0 {
		time.Sleep(patience)
	}
	return &c.sample, nil
}

func TestEachSampleArrivesOnceAndInOrder(t *testing.T) {
	for _, n := range []uint64{0, 1, batchLen - 1, batchLen, batchLen + 1, ringLen, ringLen + 2, 3*ringLen + 5} {
		for _, sinkDelay := range []time.Duration{0, 10 * patience} {
			synctest.Test(t, func(t *testing.T) {
				var seen uint64
				var host string
				err := Run(&counter{n: n, rng: rand.New(rand.NewPCG(n, 1))}, Sink{
					Start: func(info *perfdata.Info) { host += info.Hostname },
					Use: func(samples []Sample) error {
						time.Sleep(sinkDelay)
						for _, s := range samples {
							if seen++; s.Time != seen || host != "counter" {
								t.Errorf("sample %d has time %d, after Start saw %q", seen, s.Time, host)
								return io.ErrNoProgress
							}
						}
						return nil
					},
					Idle: func() error { return nil },
				})
				if err != nil || seen != n {
					t.Errorf("saw %d of %d samples, with error %v", seen, n, err)
				}
			})
		}
	}
}

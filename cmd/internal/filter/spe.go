package filter

import (
	"errors"
	"io"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/perfdata/armspe"
)

// SPE chooses and weighs the samples of an Arm SPE trace. Unless it is zero,
// no other sample passes.
type SPE struct {
	Events  armspe.Events // if set, a sample must have one of them
	Latency bool          // a sample's period becomes its total latency
}

// AddEvents adds to s.Events those in a list that [armspe.ParseEvents] takes.
func (s *SPE) AddEvents(list string) error {
	events, err := armspe.ParseEvents(list)
	s.Events |= events
	return err
}

type speSource struct {
	batch.Source
	SPE
	seen bool
}

func (s *speSource) Read(b *batch.Batch, n int) error {
	err := s.Source.Read(b, n)
	b.Keep(func(r *batch.Row) bool {
		op := b.Detail(r).SPE
		if op == nil {
			return r.Side()
		}
		s.seen = true
		if s.Latency {
			r.Period = uint64(op.Latency)
		}
		return s.Events == 0 || op.Events&s.Events != 0
	})
	if err == io.EOF && !s.seen {
		return errors.New("no Arm SPE sample to choose or weigh; record with perf record -e arm_spe//")
	}
	return err
}

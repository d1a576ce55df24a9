package filter

import (
	"errors"
	"io"

	"github.com/perfsym/perfsym/perfdata/armspe"
	"github.com/perfsym/perfsym/symbolize"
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
	symbolize.Source
	SPE
	sample symbolize.Sample
	seen   bool
}

func (s *speSource) Next() (*symbolize.Sample, error) {
	for {
		sample, err := s.Source.Next()
		if errors.Is(err, io.EOF) && !s.seen {
			return nil, errors.New("no Arm SPE sample to choose or weigh; record with perf record -e arm_spe//")
		} else if err != nil {
			return nil, err
		}
		op := sample.SPE
		s.seen = s.seen || op != nil
		if op == nil || s.Events != 0 && op.Events&s.Events == 0 {
			continue
		}
		if s.sample = *sample; s.Latency {
			s.sample.Period = uint64(op.Latency)
		}
		return &s.sample, nil
	}
}

package relay

import (
	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/symbolize"
)

// Batches returns the samples of src in batches. For a [*symbolize.Reader], and
// for a result of [Samples], that costs nothing.
func Batches(src symbolize.Source) batch.Source { return batch.FromSamples(src) }

// Samples returns the rows of src one by one. It never reads ahead.
func Samples(src batch.Source) symbolize.Source { return batch.ToSamples(src).(symbolize.Source) }

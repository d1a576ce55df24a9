package relay

import (
	"fmt"
	"io"
	"slices"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/symbolize"
)

// Hooks are the functions by which the caller of an exporter adds labels and
// values to its samples.
type Hooks struct {
	Labels func(*symbolize.Sample) []symbolize.Label
	Values []symbolize.Value
}

// Tags are what [Hooks] gave for one sample.
type Tags struct {
	Labels []symbolize.Label // with distinct keys
	Values []int64           // in the order of Hooks.Values
}

// Empty reports whether h has nothing to call.
func (h Hooks) Empty() bool { return h.Labels == nil && len(h.Values) == 0 }

// Run reads src to its end, all in the calling goroutine. It gives use each
// sample as a batch of one row, with its tags, or whole batches and no tags if h
// is empty. Labels with a key in taken, which are the exporter's, are dropped.
// Only hooks see addresses, so without them frames are [batch.Moved].
func (h Hooks) Run(src batch.Source, taken []string, use func(*batch.Batch, Tags) error) error {
	for i, v := range h.Values {
		if v.Name == "" || v.Of == nil {
			return fmt.Errorf("symbolize: Values[%d] needs both Name and Of", i)
		}
	}
	b := batch.New(batch.Moved)
	next := func() (Tags, error) { return Tags{}, src.Read(b, batch.Len) }
	if !h.Empty() {
		rows := &tap{Source: src, copy: b}
		samples, tags := Samples(rows), Tags{Values: make([]int64, len(h.Values))}
		next = func() (Tags, error) {
			b.Reset()
			s, err := samples.Next()
			if err == nil {
				h.fill(&tags, s, taken)
			}
			return tags, err
		}
	}
	for {
		tags, err := next()
		if len(b.Rows) > 0 {
			if err := use(b, tags); err != nil {
				return err
			}
		}
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (h Hooks) fill(t *Tags, s *symbolize.Sample, taken []string) {
	for i, v := range h.Values {
		t.Values[i] = v.Of(s)
	}
	if h.Labels == nil {
		return
	}
	t.Labels = t.Labels[:0]
	for _, l := range h.Labels(s) {
		sameKey := func(other symbolize.Label) bool { return other.Key == l.Key }
		if l.Key != "" && !slices.Contains(taken, l.Key) && !slices.ContainsFunc(t.Labels, sameKey) {
			t.Labels = append(t.Labels, l)
		}
	}
}

// A tap keeps a copy of the rows that pass through it.
type tap struct {
	batch.Source
	copy *batch.Batch
}

func (t *tap) Read(b *batch.Batch, n int) error {
	err := t.Source.Read(b, n)
	t.copy.Append(b)
	return err
}

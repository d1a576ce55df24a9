package symbolize

import (
	"errors"
	"slices"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/ptrmap"
	"github.com/perfsym/perfsym/perfdata"
)

func init() {
	batch.FromSamples = func(src batch.Described) batch.Source { return toRows(src.(Source)) }
	batch.ToSamples = func(rows batch.Source) batch.Described { return &rowSource{rows: rows} }
}

// toRows returns the samples of src in batches.
//
// It takes the short way only for the very types that have batches inside. A
// caller's filter that embeds one of them would inherit any method, and be
// bypassed.
func toRows(src Source) batch.Source {
	switch src := src.(type) {
	case *Reader:
		return &src.samples
	case *rowSource:
		return src.rows
	}
	return &sourceRows{Source: src}
}

// sourceRows makes batches from the samples of any Source.
type sourceRows struct {
	Source
	table  *batch.Builder
	frames ptrmap.Map[Frame, batch.FrameID]
	stack  []batch.FrameID
}

// Read implements [batch.Source].
func (s *sourceRows) Read(b *batch.Batch, n int) (err error) {
	if s.table == nil || s.table.Full() {
		s.table = batch.NewBuilder()
		s.frames.Clear()
	}
	for b.Reset(); err == nil && !b.Full(n) && !s.table.Full(); {
		var sample *Sample
		sample, err = s.Next()
		if err == nil {
			err = s.add(b, sample)
		}
	}
	b.Table = *s.table.Table()
	return err
}

// Lost implements [batch.Source].
func (s *sourceRows) Lost() int64 {
	if src, ok := s.Source.(interface{ Summary() Summary }); ok {
		return src.Summary().Lost
	}
	return 0
}

func (s *sourceRows) add(b *batch.Batch, sample *Sample) error {
	switch {
	case sample == nil:
		return errors.New("symbolize: the Source gave neither a sample nor an error")
	case sample.Event == nil:
		return errors.New("symbolize: the Source gave a sample with no Event")
	case sample.Thread == nil:
		return errors.New("symbolize: the Source gave a sample with no Thread")
	case sample.Stack == nil || len(sample.Stack.Frames) == 0 || slices.Contains(sample.Stack.Frames, nil):
		return errors.New("symbolize: the Source gave a sample whose Stack is empty or has a nil frame")
	}
	s.stack = s.stack[:0]
	for _, f := range sample.Stack.Frames {
		id, ok := s.frames.Get(f)
		if !ok {
			if f.Map != nil && f.Map.DSO == nil {
				return errors.New("symbolize: the Source gave a frame whose Map has no DSO")
			}
			id = s.table.AddFrame(f.site(), f.Lines)
			s.frames.Put(f, id)
		}
		s.stack = append(s.stack, id)
	}
	b.Add(batch.Row{
		Time: sample.Time, Period: sample.Period, CPU: int32(sample.CPU), Truncated: sample.Stack.Truncated,
		Event: s.table.Event(sample.Event), Thread: s.table.Thread(sample.Thread),
	}, s.stack)
	setDetail(b, sample.Raw, (*batch.SPE)(sample.SPE))
	return nil
}

// site returns all of f but its lines.
func (f *Frame) site() batch.Site {
	return batch.Site{Addr: f.Addr, Map: f.Map, Symbol: f.Symbol, Offset: f.Offset, Mode: f.Mode, Caller: f.Caller, Reason: uint8(f.Reason)}
}

// setDetail gives the last row of b the details of its record or its SPE
// operation, either of which may be nil.
func setDetail(b *batch.Batch, rec *perfdata.Sample, op *batch.SPE) {
	b.Record = rec
	switch {
	case op != nil:
		b.SetDetail(batch.Detail{Addr: op.DataAddr, SPE: op})
	case rec != nil && b.Want != 0:
		if d, ok := b.DetailOf(rec); ok {
			b.SetDetail(d)
		}
	}
}

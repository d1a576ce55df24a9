package symbolize

import (
	"cmp"
	"errors"
	"slices"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/ptrmap"
	"github.com/perfsym/perfsym/perfdata"
)

// toRows returns the samples of src in batches.
//
// It takes the short way only for the very types that have batches inside. A
// caller's filter that embeds one of them would inherit any method, and be
// bypassed.
func toRows(src Source) batch.Source {
	switch src := src.(type) {
	case *Reader:
		if !src.unmade() {
			return &src.samples
		}
	case *Window:
		if src.r != nil {
			return windowRows{&src.r.samples}
		}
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

	// These belong to the sample at hand.
	stack    []batch.FrameID
	printed  []batch.FrameID
	branches []batch.Branch
	invalid  error
}

var noInfo perfdata.Info

// Info implements [batch.Source]. Unlike a caller's, it has no nil in it.
func (s *sourceRows) Info() *perfdata.Info {
	info := cmp.Or(s.Source.Info(), &noInfo)
	if slices.Contains(info.Events, nil) {
		info = new(*info)
		info.Events = slices.DeleteFunc(slices.Clone(info.Events), func(e *perfdata.Event) bool { return e == nil })
	}
	return info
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
	case sample.Stack == nil || len(sample.Stack.Frames) == 0:
		return errors.New("symbolize: the Source gave a sample with no Stack, or an empty one")
	}
	s.stack, s.branches, s.invalid = s.stack[:0], s.branches[:0], nil
	for _, f := range sample.Stack.Frames {
		s.stack = append(s.stack, s.frame(f))
	}
	d := s.detail(b, sample)
	if s.invalid != nil {
		return s.invalid
	}
	r := b.Add(s.stack)
	r.Time, r.Period, r.CPU, r.Truncated, r.Wait = sample.Time, sample.Period, int32(sample.CPU), sample.Stack.Truncated, batch.Wait(sample.Wait)
	r.Event, r.Thread = s.table.Event(sample.Event), s.table.Thread(sample.Thread)
	b.SetDetail(&d)
	b.Record = sample.Raw
	return nil
}

// frame returns the index of f, or notes that it is invalid.
func (s *sourceRows) frame(f *Frame) batch.FrameID {
	if f == nil || f.Map != nil && f.Map.DSO == nil {
		s.invalid = errors.New("symbolize: the Source gave a nil frame, or one whose Map has no DSO")
		return 0
	}
	id, ok := s.frames.Get(f)
	if !ok {
		id = s.table.AddFrame(f.site(), f.Lines)
		s.frames.Put(f, id)
	}
	return id
}

// detail returns those details of a sample that b wants.
func (s *sourceRows) detail(b *batch.Batch, sample *Sample) (d batch.Detail) {
	var recorded []perfdata.Branch
	if sample.Raw != nil {
		b.SetPlain(&d, sample.Raw, sample.Event)
		recorded = sample.Raw.Branches
	}
	d.SPE = (*batch.SPE)(sample.SPE)
	if b.Want&batch.Cgroup != 0 {
		d.Cgroup = sample.Cgroup
	}
	if b.Want&batch.Data != 0 && sample.Data != nil {
		d.Data, d.HasData = s.frame(sample.Data), true
	}
	for i := 0; i < len(sample.Branches) && b.Want&batch.Branches != 0 && s.invalid == nil; i++ {
		in := &sample.Branches[i]
		br := batch.Branch{From: s.frame(in.From), To: s.frame(in.To)}
		if len(recorded) == len(sample.Branches) {
			br.Record = recorded[i]
		}
		if s.invalid == nil {
			br.Record.From, br.Record.To, br.Record.Mispredicted, br.Record.Cycles = in.From.Addr, in.To.Addr, in.Mispredicted, uint16(in.Cycles)
		}
		s.branches = append(s.branches, br)
	}
	d.Branches = s.branches
	if b.Want&batch.Printed != 0 {
		s.printed = s.printed[:0]
		for _, f := range sample.Printed {
			s.printed = append(s.printed, s.frame(f))
		}
		d.Printed = s.printed
	}
	return d
}

// site returns all of f but its lines.
func (f *Frame) site() batch.Site {
	return batch.Site{
		Addr: f.Addr, Map: f.Map, BuildID: f.BuildID, Symbol: f.Symbol, Start: f.Start, Offset: f.Offset,
		Mode: f.Mode, Caller: f.Caller, Reason: uint8(f.Reason),
	}
}

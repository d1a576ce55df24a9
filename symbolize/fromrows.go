package symbolize

import (
	"math/bits"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/objfile"
)

// A rowSource is a Source that makes a Sample from each row of its batches. It
// never reads ahead.
type rowSource struct {
	rows  batch.Source
	batch batch.Batch
	err   error

	frames   batch.Memo[*Frame]
	stacks   stackCache
	found    []*Frame
	slab     []Frame
	printed  []*Frame
	branches []Branch
	sample   Sample

	likely  []batch.FrameID // for expect
	touched byte            // keeps the compiler from dropping its loads
}

// Info implements [Source].
func (s *rowSource) Info() *perfdata.Info { return s.rows.Info() }

// Next implements [Source].
func (s *rowSource) Next() (*Sample, error) {
	b := &s.batch
	b.Want = batch.OfSamples | batch.Printed
	for b.Reset(); len(b.Rows) == 0; {
		if s.err != nil {
			return nil, s.err
		}
		s.err = s.rows.Read(b, 1)
	}
	row := &b.Rows[0]
	stack := s.stack(b, row)
	s.sample = Sample{
		Event: b.Events[row.Event], Thread: b.Threads[row.Thread], CPU: int(row.CPU), Time: row.Time, Period: row.Period,
		Leaf: stack.Frames[0], Stack: stack, Raw: b.Record, Wait: Wait(row.Wait),
	}
	if row.HasDetail() {
		s.addDetail(b, b.Detail(row))
	}
	return &s.sample, nil
}

func (s *rowSource) addDetail(b *batch.Batch, d batch.Detail) {
	s.sample.SPE, s.sample.Cgroup = (*SPE)(d.SPE), d.Cgroup
	if d.HasData {
		s.sample.Data = s.frame(b, d.Data)
	}
	s.printed = s.printed[:0]
	for _, id := range d.Printed {
		s.printed = append(s.printed, s.frame(b, id))
		s.sample.Printed = s.printed
	}
	s.branches = s.branches[:0]
	for _, br := range d.Branches {
		s.branches = append(s.branches, Branch{From: s.frame(b, br.From), To: s.frame(b, br.To), Mispredicted: br.Record.Mispredicted, Cycles: int(br.Record.Cycles)})
		s.sample.Branches = s.branches
	}
}

func (s *rowSource) frame(b *batch.Batch, id batch.FrameID) *Frame {
	known := s.frames.Frames(b)
	if known[id] == nil {
		known[id] = s.newFrame(&b.Table, id)
	}
	return known[id]
}

func (s *rowSource) stack(b *batch.Batch, row *batch.Row) *Stack {
	known, frames := s.frames.Frames(b), s.found[:0]
	var hash uint64
	for _, id := range b.Stack(row) {
		if known[id] == nil {
			known[id] = s.newFrame(&b.Table, id)
		}
		frames = append(frames, known[id])
		hash = bits.RotateLeft64(hash, 23) + uint64(id)
	}
	s.found = frames
	return s.stacks.intern(frames, hash*golden, row.Truncated)
}

// expect fetches the names that some sampled addresses are likely to have, which
// nearly every caller of Next goes on to read; see BenchmarkNext.
func (s *rowSource) expect(index *frameIndex, addrs []uint64) {
	known := s.frames.Frames(&s.batch)
	if len(known) == 0 {
		return
	}
	s.likely = index.guess(s.likely[:0], addrs)
	for _, id := range s.likely {
		if int(id) < len(known) && known[id] != nil && known[id].Name() != "" {
			s.touched += known[id].Name()[0]
		}
	}
}

func (s *rowSource) newFrame(t *batch.Table, id batch.FrameID) *Frame {
	if len(s.slab) == 0 {
		s.slab = make([]Frame, 128)
	}
	f, in := &s.slab[0], t.Frame(id)
	s.slab = s.slab[1:]
	*f = Frame{
		Addr: in.Addr, Map: in.Map, BuildID: in.BuildID, Symbol: in.Symbol, Start: in.Start, Offset: in.Offset,
		Mode: in.Mode, Caller: in.Caller, Reason: Reason(in.Reason),
	}
	if len(in.Lines) > 0 {
		f.Lines = make([]objfile.Line, len(in.Lines))
		for i, l := range in.Lines {
			f.Lines[i] = t.Position(l)
		}
	}
	return f
}

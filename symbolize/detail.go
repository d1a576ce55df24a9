package symbolize

import (
	"cmp"
	"context"
	"debug/elf"
	"slices"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/perfdata/armspe"
	"github.com/perfsym/perfsym/symbolize/internal/callers"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/store"
)

// Frame names an address of code as of the latest sample, in that sample's process
// or in the kernel, such as one in a register or in a tracepoint's field. Before
// the first sample and after Close, no address is mapped.
func (r *Reader) Frame(addr uint64) *Frame {
	p := &r.samples
	if p.latest.thread == nil || r.release == nil {
		return &Frame{Addr: addr, Reason: Unmapped}
	}
	id := p.others(p.moment(), addr)[0]
	return r.one.frame(&batch.Batch{Table: *p.table.Table()}, id)
}

// details is the memory for the details of one sample.
type details struct {
	cgroups  map[uint64]string // their paths
	chain    []callers.PC
	frames   stack
	branches []batch.Branch
	addrs    []uint64
	tracepoints
}

// maxCgroups bounds details.cgroups, which starts afresh when it is full.
const maxCgroups = 1 << 16

func (d *details) addCgroup(rec *perfdata.Cgroup) {
	if d.cgroups == nil || len(d.cgroups) == maxCgroups {
		d.cgroups = make(map[uint64]string)
	}
	d.cgroups[rec.ID] = rec.Path
}

// addDetail gives the last row of b those details of the latest sample that b wants.
func (p *pipeline) addDetail(b *batch.Batch) {
	l := &p.latest
	if s := l.record; len(s.Raw)+len(s.Branches) == 0 && s.Addr|s.Weight|s.DataSrc|s.Cgroup == 0 && !l.traced {
		return // the usual case
	}
	event := p.table.Table().Events[b.Rows[len(b.Rows)-1].Event]
	s, d := l.record, b.PlainDetail(l.record, event)
	if len(d.Raw) > 0 {
		d.Printed = p.printed(s, b.Want&batch.Printed != 0)
	}
	if b.Want&batch.Cgroup != 0 && s.Cgroup != 0 {
		d.Cgroup = p.details.cgroups[s.Cgroup]
	}
	if b.Want&batch.Branches != 0 && len(s.Branches) > 0 {
		d.Branches = p.nameBranches(s.Branches)
	}
	addr := s.Addr
	if l.traced {
		d.SPE = &l.op
		if l.op.Has&armspe.HasDataAddr != 0 {
			addr = l.op.DataAddr
		}
	}
	if b.Want&batch.Data != 0 && addr != 0 {
		at := p.moment()
		d.Data, d.HasData = p.table.dataFrame(p.ctx, at, callers.PC{Addr: addr, Mode: p.modeOf(at, addr)}), true
	}
	b.SetDetail(d)
}

func (p *pipeline) nameBranches(taken []perfdata.Branch) []batch.Branch {
	d := &p.details
	d.addrs, d.branches = d.addrs[:0], d.branches[:0]
	for _, br := range taken {
		d.addrs = append(d.addrs, br.From, br.To)
	}
	frames := p.others(p.moment(), d.addrs...)
	for i, br := range taken {
		d.branches = append(d.branches, batch.Branch{From: frames[2*i], To: frames[2*i+1], Record: br})
	}
	return d.branches
}

// others returns the frames of addresses of code that are not on a stack, valid
// until the next call. The summary does not count them.
func (p *pipeline) others(at moment, addrs ...uint64) []batch.FrameID {
	d := &p.details
	d.chain = d.chain[:0]
	for _, addr := range addrs {
		d.chain = append(d.chain, callers.PC{Addr: addr, Mode: p.modeOf(at, addr)})
	}
	p.table.lookup(p.ctx, &d.frames, at, d.chain)
	return d.frames.frames
}

// modeOf tells whose an address is that came with the latest sample.
func (p *pipeline) modeOf(at moment, addr uint64) perfdata.Mode {
	switch mode := p.latest.mode; {
	case mode != perfdata.ModeUser && mode != perfdata.ModeKernel:
		return mode
	case at.Space.Find(addr).Map != nil:
		return perfdata.ModeUser
	case addr >= 1<<63:
		return perfdata.ModeKernel
	}
	// A 32-bit kernel. One whose addresses are hidden has a map that covers all.
	if m := p.table.native.kernel.Find(p.ctx, addr).Map; m != nil && m.Start != 0 {
		return perfdata.ModeKernel
	}
	return perfdata.ModeUser
}

// asData stands in a frame's key, in place of a reason, for an address of data.
const asData miss.Reason = 31

// dataFrame returns the frame of an address of data. Its symbol is the variable
// that holds the address.
func (t *frameTable) dataFrame(ctx context.Context, at moment, p callers.PC) batch.FrameID {
	span := t.span(ctx, at, p.Mode, p.Addr)
	// The same anonymous memory can follow different programs, so the key has
	// the map of the program's code, if there is one.
	var code *maps.Map
	if p.Mode == perfdata.ModeUser {
		code = codeNear(at.Space, span)
	}
	key := keyOf(t.Map(cmp.Or(code, span.Map)), p, asData)
	if v, ok := t.index.get(p.Addr, key); ok {
		return v.id()
	}
	name := store.Unnamed(miss.NoSymbol)
	switch {
	case p.Mode == perfdata.ModeKernel:
		span.Map, name = t.native.kernel.Variable(ctx, p.Addr)
	case span.Map == nil:
		name.Reason = miss.Unmapped
	case code != nil:
		span.Map, name = t.variable(ctx, at, p.Addr, span.Map, code)
	}
	name.Start = 0
	return t.add(key, p, span.Map, name).id()
}

// variable names an address of data in the map m of a process. File offsets do not
// serve for that: segments can share a page, and .bss is anonymous memory behind
// the file. So the address is related to the code of the same file. For .bss, the
// map that is returned in place of m is one of that file.
func (t *frameTable) variable(ctx context.Context, at moment, addr uint64, m, code *maps.Map) (*maps.Map, store.Name) {
	b := t.native.binary(ctx, at.Thread.PID, code)
	if b == nil {
		if name := t.native.name(ctx, at.Thread.PID, code.Start, at.Space.Find(code.Start)); name.Reason != 0 {
			return m, store.Name{Miss: name.Miss} // why the file cannot be had
		}
		return m, store.Unnamed(miss.NoSymbol)
	}
	segments := b.Segments()
	i := slices.IndexFunc(segments, func(p elf.ProgHeader) bool {
		return p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 && p.Off < code.Offset+code.Size && code.Offset < p.Off+p.Memsz
	})
	if i < 0 {
		return m, store.Unnamed(miss.NoSymbol)
	}
	bias := code.Start - code.Offset + segments[i].Off - segments[i].Vaddr
	for _, p := range segments {
		if m.DSO.Kind == maps.Anon && p.Type == elf.PT_LOAD && addr-bias-p.Vaddr < p.Memsz {
			m = &maps.Map{Start: bias + p.Vaddr, Size: p.Memsz, Offset: p.Off, DSO: code.DSO, Data: true}
		}
	}
	return m, t.native.files.Symbol(ctx, b, addr-bias)
}

// codeNear returns the executable map among the neighbours of span that show the
// same file, or nil. Anonymous memory counts for the file before it.
func codeNear(space *maps.Space, span maps.Span) *maps.Map {
	if span.Map != nil && span.Map.DSO.Kind == maps.Anon {
		span = space.Find(span.First - 1)
	}
	if span.Map == nil || span.Map.DSO.Kind != maps.File {
		return nil
	}
	const maxSteps = 8 // over a file's segments and the gaps between them
	for _, next := range [...]func(maps.Span) uint64{
		func(s maps.Span) uint64 { return s.First - 1 },
		func(s maps.Span) uint64 { return s.Last + 1 },
	} {
		s := span
		for n := 0; n < maxSteps && (s.Map == nil || s.Map.DSO.Path == span.Map.DSO.Path); n++ {
			if s.Map != nil && !s.Map.Data {
				return s.Map
			}
			s = space.Find(next(s))
		}
	}
	return nil
}

// addSideRow adds to b a row that stands for a record that is no sample.
func (p *pipeline) addSideRow(b *batch.Batch, rec perfdata.Record) {
	h := rec.Header()
	if h.Event == nil {
		return // one of perf's own
	}
	thread, _ := p.state.Machine.Thread(h.PID, h.TID)
	b.Add(batch.Row{Time: h.Time, CPU: int32(h.CPU), Event: p.table.Event(h.Event), Thread: p.table.Thread(thread)}, nil)
	b.SetDetail(batch.Detail{Scalars: batch.Scalars{Record: perfdata.Clone(rec)}})
}

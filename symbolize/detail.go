package symbolize

import (
	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/perfdata/armspe"
	"github.com/perfsym/perfsym/symbolize/internal/callers"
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
	s, d := l.record, new(batch.Detail)
	b.SetPlain(d, s, event)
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

// addSideRow adds to b a row that stands for a record that is no sample.
func (p *pipeline) addSideRow(b *batch.Batch, rec perfdata.Record) {
	h := rec.Header()
	if h.Event == nil {
		return // one of perf's own
	}
	thread, _ := p.state.Machine.Thread(h.PID, h.TID)
	r := b.Add(nil)
	r.Time, r.CPU, r.Event, r.Thread = h.Time, int32(h.CPU), p.table.Event(h.Event), p.table.Thread(thread)
	b.SetDetail(&batch.Detail{Scalars: batch.Scalars{Record: perfdata.Clone(rec)}})
}

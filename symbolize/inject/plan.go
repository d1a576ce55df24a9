package inject

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/perfsym/perfsym/internal/interval"
	"github.com/perfsym/perfsym/internal/jit"
	"github.com/perfsym/perfsym/internal/replay"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
)

// A plan lists the changes to a recording.
//
// It is made by replaying the recording beside a model of what perf will
// believe. Wherever perf would name a sampled address otherwise than the
// symbolizer does, a map is added just before the sample. That holds however
// the symbolizer came by its answer, so no rule is repeated here.
type plan struct {
	state *replay.State
	// With either of these, every function is wanted, and is mapped at its load.
	all, stackDumps bool

	functions  []*function
	byCode     map[codeKey]*function
	placements []placement
	dropped    []int // the records to leave out, by number in time order
	ambiguous  bool  // the clocks left some address undecided

	views map[int]*view // by PID
}

// A function is code to be written to a file.
type function struct {
	*jit.Func // at the first address at which it was needed
	file      *file
}

// A codeKey is the same for a function wherever it is moved.
type codeKey struct {
	dump   *maps.DSO
	offset uint64
	exact  bool
}

// A placement is a map to add.
type placement struct {
	time       uint64
	pid        int
	addr, size uint64
	function   *function // nil for anonymous memory that covers a function that is gone
	room       uint64    // the bytes after the function that may be mapped too
}

// A view is what perf believes of one process's JIT code.
type view struct {
	shown interval.Tree[shown]
	loads []jit.Load // those not yet mapped, in time order
}

type shown struct {
	function *function
	addr     uint64
}

func newPlan(state *replay.State, all bool) *plan {
	return &plan{state: state, all: all, byCode: make(map[codeKey]*function), views: make(map[int]*view)}
}

// read makes the plan from a recording.
func (p *plan) read(ctx context.Context, src *perfdata.Reader) error {
	defer p.finish()
	number := 0
	for rec, err := range src.All() {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		h := rec.Header()
		if v := p.views[h.PID]; v != nil && h.Event != nil {
			p.mapLoads(v, h.PID, h.Time)
		}
		switch rec := rec.(type) {
		case *perfdata.Sample:
			p.sample(rec, src.Info)
		case *perfdata.CallchainDeferred:
			p.touchChain(h, perfdata.ModeUser, rec.Callchain)
		case *perfdata.Mmap:
			if rec.Mode == perfdata.ModeUser && rec.Len > 0 && !p.mmap(rec, src.Info()) {
				p.dropped = append(p.dropped, number)
			}
		case *perfdata.Fork:
			p.fork(rec)
		case *perfdata.AuxtraceInfo:
			p.all = true
		default:
			if comm, ok := rec.(*perfdata.Comm); ok && comm.Exec && p.views[h.PID] != nil {
				p.views[h.PID].loads = nil
			}
			p.state.Apply(rec)
		}
		number++
	}
	return nil
}

// finish maps the functions that were loaded after their process's last record.
func (p *plan) finish() {
	for pid, v := range p.views {
		p.mapLoads(v, pid, math.MaxUint64)
	}
	slices.SortStableFunc(p.placements, func(a, b placement) int {
		return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.pid, b.pid))
	})
}

func (p *plan) view(pid int) *view {
	v := p.views[pid]
	if v == nil {
		v = new(view)
		p.views[pid] = v
	}
	return v
}

func (p *plan) fork(rec *perfdata.Fork) {
	if rec.PID != rec.PPID {
		delete(p.views, rec.PID)
		if parent := p.views[rec.PPID]; parent != nil && !rec.Synthesized {
			p.mapLoads(parent, rec.PPID, rec.Time)
			p.views[rec.PID] = &view{shown: parent.shown.Clone()}
		}
	}
	p.state.Apply(rec)
}

// mmap applies a map of a process, and reports whether to keep the record.
func (p *plan) mmap(rec *perfdata.Mmap, info *perfdata.Info) (keep bool) {
	p.state.Apply(rec)
	task := p.state.Task(rec.PID, rec.TID)
	if !task.JIT.HasDump() {
		return true
	}
	v, r := p.view(rec.PID), interval.Sized(rec.Addr, rec.Len)
	switch {
	case jit.IsMarker(rec.Path):
		if p.stackDumps = slices.ContainsFunc(info.Events, hasStackDumps); p.all || p.stackDumps {
			p.queueLoads(v, task, rec.Time)
		}
		return false
	case replay.Kind(rec) == maps.Anon:
		task.JIT.Advance(rec.Time)
		if v.showsAny(r) || hasOverlay(task.Space, r) {
			return false
		}
	}
	v.shown.Clear(r)
	return true
}

func hasStackDumps(e *perfdata.Event) bool { return e.Attr.SampleType&perfdata.SampleStackUser != 0 }

func (v *view) showsAny(r interval.Range) bool {
	found, _, ok := v.shown.Find(r.First)
	return ok || found.Last < r.Last
}

func hasOverlay(s *maps.Space, r interval.Range) bool {
	for span := s.Find(r.First); ; span = s.Find(span.Last + 1) {
		if found := span.Map != nil && span.Map.DSO.Kind == maps.JIT; found || span.Last >= r.Last {
			return found
		}
	}
}

// queueLoads wants every function of the dump that a process has just mapped.
func (p *plan) queueLoads(v *view, task *replay.Task, now uint64) {
	for load := range task.JIT.NewLoads() {
		if p.function(load.Func); load.Placed {
			// The maps that perf makes up on attach, at time 0, must not
			// come after ours.
			load.Time = max(load.Time, now, 1)
			v.loads = append(v.loads, load)
		}
	}
	slices.SortStableFunc(v.loads, func(a, b jit.Load) int { return cmp.Compare(a.Time, b.Time) })
}

func (p *plan) mapLoads(v *view, pid int, until uint64) {
	for ; len(v.loads) > 0 && v.loads[0].Time <= until; v.loads = v.loads[1:] {
		p.show(v, pid, v.loads[0].Time, v.loads[0].Func)
	}
}

func (p *plan) sample(s *perfdata.Sample, info func() *perfdata.Info) {
	if p.views[s.PID] == nil {
		return
	}
	h := &s.RecordHeader
	if s.Mode == perfdata.ModeUser {
		p.touch(h, s.IP)
	}
	p.touchChain(h, s.Mode, s.Callchain)
	for _, b := range s.Branches {
		p.touch(h, b.From)
		p.touch(h, b.To)
	}
	if len(s.UserStack) == 0 || !p.state.Task(s.PID, s.TID).JIT.Untimed() {
		return
	}
	// No load could be mapped at its time, and only perf's unwinder knows
	// which words are return addresses. So any of them may be.
	p.touchChain(h, perfdata.ModeUser, s.UserRegs.Values)
	order := info().ByteOrder
	for b := s.UserStack; len(b) >= 8; b = b[8:] {
		p.touch(h, order.Uint64(b))
	}
}

func (p *plan) touchChain(h *perfdata.RecordHeader, mode perfdata.Mode, chain []uint64) {
	user, first := mode == perfdata.ModeUser, true
	for _, addr := range chain {
		switch {
		case addr >= perfdata.ContextMax:
			user, first = addr == perfdata.ContextUser, true
		case user:
			// perf looks up a return address as it is, and we the byte before.
			if fn := p.touch(h, addr); !first && (fn == nil || fn.Map.Start == addr) {
				p.touch(h, addr-1)
			}
			first = false
		}
	}
}

// touch makes perf see at addr the function that is there, and returns it.
func (p *plan) touch(h *perfdata.RecordHeader, addr uint64) *jit.Func {
	v := p.views[h.PID]
	if v == nil {
		return nil
	}
	task := p.state.Task(h.PID, h.TID)
	task.JIT.Advance(h.Time)
	var fn *jit.Func
	var miss jit.Miss
	m := task.Space.Find(addr).Map
	if m != nil && m.DSO.Kind == maps.JIT {
		fn = task.JIT.Overlay(m)
	} else if m == nil || m.DSO.Kind == maps.Anon || task.JIT.Untimed() {
		fn, miss = task.JIT.FindDump(addr, h.Time, m)
	}
	p.ambiguous = p.ambiguous || miss == jit.Ambiguous

	r, now, ok := v.shown.Find(addr)
	switch {
	case fn != nil && (!ok || now.addr != fn.Map.Start || keyOf(now.function.Func) != keyOf(fn)):
		p.show(v, h.PID, h.Time, fn)
	case fn == nil && ok:
		v.shown.Clear(r)
		p.placements = append(p.placements, placement{time: h.Time, pid: h.PID, addr: r.First, size: r.Last - r.First + 1})
	}
	return fn
}

// show maps a function.
func (p *plan) show(v *view, pid int, time uint64, fn *jit.Func) {
	f, r := p.function(fn), interval.Sized(fn.Map.Start, fn.Map.Size)
	v.shown.Set(r, shown{f, r.First})
	pl := placement{time: time, pid: pid, addr: r.First, size: fn.Map.Size, function: f}
	if p.stackDumps {
		pl.room = p.roomAfter(v, pid, r.Last)
	}
	p.placements = append(p.placements, pl)
}

// roomAfter returns the size of the free anonymous memory that follows last.
func (p *plan) roomAfter(v *view, pid int, last uint64) uint64 {
	if gap, _, taken := v.shown.Find(last + 1); !taken {
		for span := range p.state.Task(pid, pid).Space.Maps(last+1, last+1) {
			if span.Map.DSO.Kind == maps.Anon {
				return min(gap.Last, span.Last) - last
			}
		}
	}
	return 0
}

func keyOf(fn *jit.Func) codeKey { return codeKey{fn.Map.DSO, fn.Map.Offset, fn.Exact()} }

// function returns the function with the code of fn, and wants it written.
func (p *plan) function(fn *jit.Func) *function {
	f := p.byCode[keyOf(fn)]
	if f == nil {
		f = &function{Func: fn}
		p.byCode[keyOf(fn)], p.functions = f, append(p.functions, f)
	}
	return f
}

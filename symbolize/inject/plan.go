package inject

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/perfsym/perfsym/internal/interval"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/jit"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/replay"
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

	views   map[int]*view // by PID
	settled settledCache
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
	shown interval.Tree[*jit.Placed]
	loads []jit.Load // those not yet mapped, in time order

	// What is settled holds for an epoch, which ends with any change to the
	// address space or to shown that is more than an addition.
	epoch     uint64 // 0 if it has ended
	space     *maps.Space
	displaced int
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
		if replay.OfGuest(rec) {
			number++
			continue
		}
		h := rec.Header()
		if v := p.views[h.PID]; v != nil && h.Event != nil {
			p.mapLoads(v, h.PID, h.Time)
		}
		switch rec := rec.(type) {
		case *perfdata.Sample:
			p.sample(rec, src.Info)
		case *perfdata.CallchainDeferred:
			if m, ok := p.moment(h); ok {
				p.touchChain(m, perfdata.ModeUser, rec.Callchain)
			}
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
	if !task.JIT.HasDump() && p.views[rec.PID] == nil {
		return true
	}
	v, r := p.view(rec.PID), interval.Sized(rec.Addr, rec.Len)
	switch {
	case !task.JIT.HasDump(): // it has exec'd, and perf keeps the old maps until they are covered
	case jit.IsMarker(rec.Path):
		p.stackDumps = slices.ContainsFunc(info.Events, hasStackDumps)
		if p.all || p.stackDumps {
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
	v.epoch = 0
	return true
}

func hasStackDumps(e *perfdata.Event) bool { return e.Attr.SampleType&perfdata.SampleStackUser != 0 }

func (v *view) showsAny(r interval.Range) bool {
	found, _, ok := v.shown.Find(r.First)
	return ok || found.Last < r.Last
}

// hasOverlay reports whether JIT code is at any address of r.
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
		p.function(load.Func)
		if load.Known {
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

// A moment is a process at the time of a sample.
type moment struct {
	view *view
	task *replay.Task
	time uint64
}

// moment returns the moment of a record, unless its process has no jitdump.
func (p *plan) moment(h *perfdata.RecordHeader) (moment, bool) {
	v := p.views[h.PID]
	if v == nil {
		return moment{}, false
	}
	task := p.state.Task(h.PID, h.TID)
	task.JIT.Advance(h.Time)
	if n := task.JIT.Displaced(); v.epoch == 0 || v.space != task.Space || v.displaced != n {
		v.epoch, v.space, v.displaced = p.settled.newEpoch(), task.Space, n
	}
	return moment{v, task, h.Time}, true
}

func (p *plan) sample(s *perfdata.Sample, info func() *perfdata.Info) {
	m, ok := p.moment(&s.RecordHeader)
	if !ok {
		return
	}
	if s.Mode == perfdata.ModeUser && !slices.Contains(s.Callchain, s.IP) {
		p.touch(m, s.IP)
	}
	p.touchChain(m, s.Mode, s.Callchain)
	for _, b := range s.Branches {
		p.touch(m, b.From)
		p.touch(m, b.To)
	}
	if len(s.UserStack) == 0 || !m.task.JIT.Untimed() {
		return
	}
	// No load could be mapped at its time, and only perf's unwinder knows
	// which words are return addresses. So any of them may be.
	p.touchChain(m, perfdata.ModeUser, s.UserRegs.Values)
	order := info().ByteOrder
	for b := s.UserStack; len(b) >= 8; b = b[8:] {
		p.touch(m, order.Uint64(b))
	}
}

func (p *plan) touchChain(m moment, mode perfdata.Mode, chain []uint64) {
	user, first := mode == perfdata.ModeUser, true
	for _, addr := range chain {
		switch {
		case addr >= perfdata.ContextMax:
			user, first = addr == perfdata.ContextUser, true
		case user:
			// perf looks up a return address as it is, and we the byte before.
			if edge := p.touch(m, addr); edge && !first {
				p.touch(m, addr-1)
			}
			first = false
		}
	}
}

// touch makes perf see at addr the function that is there. It reports whether
// the byte before may be in another.
func (p *plan) touch(m moment, addr uint64) (edge bool) {
	v, task := m.view, m.task
	if start, ok := p.settled.find(v.epoch, addr); ok {
		return start == addr
	}
	span := task.Space.Find(addr)
	fn, reason := task.JIT.Resolve(addr, m.time, span.Map, jit.CodeOnly)
	p.ambiguous = p.ambiguous || reason == miss.JITClock

	r, now, ok := v.shown.Find(addr)
	switch {
	case fn != nil && (!ok || now != fn.Placed && (*now.Map != *fn.Map || now.Exact() != fn.Exact())):
		p.show(v, task.Thread.PID, m.time, fn)
		r = interval.Sized(fn.Addr, fn.Size)
	case fn == nil && ok:
		v.shown.Clear(r)
		v.epoch = p.settled.newEpoch()
		p.placements = append(p.placements, placement{time: m.time, pid: task.Thread.PID, addr: r.First, size: r.Last - r.First + 1})
	}
	if fn != nil && fn.Map == span.Map {
		p.settled.add(v.epoch, addr, r.Intersect(interval.Range{First: span.First, Last: span.Last}))
	}
	return fn == nil || fn.Addr == addr
}

// show maps a function.
func (p *plan) show(v *view, pid int, time uint64, fn *jit.Func) {
	f, r := p.function(fn), interval.Sized(fn.Map.Start, fn.Map.Size)
	if v.shown.Set(r, fn.Placed) {
		v.epoch = p.settled.newEpoch()
	}
	pl := placement{time: time, pid: pid, addr: r.First, size: fn.Map.Size, function: f}
	if p.stackDumps {
		pl.room = p.roomAfter(v, pid, r.Last)
	}
	p.placements = append(p.placements, pl)
}

// roomAfter returns the size of the free anonymous memory that follows last.
func (p *plan) roomAfter(v *view, pid int, last uint64) uint64 {
	if gap, _, taken := v.shown.Find(last + 1); !taken {
		_, space := p.state.Machine.Thread(pid, pid)
		for span := range space.Maps(last+1, last+1) {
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

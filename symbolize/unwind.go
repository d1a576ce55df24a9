package symbolize

import (
	"fmt"
	"slices"

	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/replay"
	"github.com/perfsym/perfsym/symbolize/internal/stream"
	"github.com/perfsym/perfsym/symbolize/internal/unwind"
)

// userStacks supplies the user frames that a call chain lacks, from a sample's
// registers, its copy of the stack or its branch records.
type userStacks struct {
	arch    *unwind.Arch // nil if it is not yet known, or cannot be unwound
	tables  unwindTables
	walkers []*walker // the first serves the Reader's own goroutine
	batch   lookahead
	frames  []unwind.Frame

	branchDepth int // 0 until first needed

	total       int64 // samples that needed unwinding
	shortDumps  int64 // those that filled a dump which could be larger
	dumpSize    uint32
	noTables    int64
	unsupported int64
	undelivered int64 // deferred chains that never came
}

// maxDumpSize is the most stack that perf copies for a sample.
const maxDumpSize = 65528

// init returns the records of src, looked ahead in as stacks need it.
func (u *userStacks) init(r *Reader, src recordSource, live bool) recordSource {
	if live {
		return src // a batch would hold samples back until more came
	}
	u.batch = lookahead{r: r, src: src}
	return &u.batch
}

// hasDump reports whether s comes with a host process's registers and stack.
func hasDump(s *perfdata.Sample) bool {
	return s.UserRegs.ABI != perfdata.RegsNone && s.Event.Attr.SampleType&perfdata.SampleStackUser != 0 && onHost(s)
}

func onHost(s *perfdata.Sample) bool {
	return s.Mode != perfdata.ModeGuestKernel && s.Mode != perfdata.ModeGuestUser
}

// addUserStack completes the chain of s, and reports whether it is now whole.
func (r *Reader) addUserStack(task *replay.Task, s *perfdata.Sample, chain []pc) (_ []pc, whole bool) {
	switch {
	case hasDump(s):
		return r.addUnwound(task, s, chain)
	case len(s.Branches) > 0 && s.Event.Attr.BranchSampleType&perfdata.BranchCallStack != 0 && onHost(s):
		if r.user.branchDepth == 0 {
			r.user.branchDepth = branchDepth(r.Info())
		}
		return addBranchCalls(chain, s.Branches), len(s.Branches) < r.user.branchDepth
	case stream.IsDeferred(s):
		r.user.undelivered++
		return chain, false
	case s.UserRegs.ABI == perfdata.Regs64:
		return r.addLeafCaller(task, s, chain), true
	}
	return chain, true
}

// userStart returns the index of the first user address of chain, or its length.
func userStart(chain []pc) int {
	if i := slices.IndexFunc(chain, func(p pc) bool { return p.mode == perfdata.ModeUser }); i >= 0 {
		return i
	}
	return len(chain)
}

// unwindArch returns the architecture of the registers of s, or nil if it
// cannot be unwound.
func (r *Reader) unwindArch(s *perfdata.Sample) *unwind.Arch {
	if s.UserRegs.ABI != perfdata.Regs64 {
		return nil
	}
	if r.user.arch == nil {
		// A killed recorder leaves no header, but perf asks for all registers.
		const amd64Regs, arm64Regs = 0xff0fff, 1<<33 - 1
		switch name, mask := r.Info().Arch, s.Event.Attr.SampleRegsUser; {
		case name == "x86_64", name == "" && mask == amd64Regs:
			r.user.arch = unwind.AMD64
		case name == "aarch64", name == "arm64", name == "" && mask&arm64Regs == arm64Regs:
			r.user.arch = unwind.ARM64
		}
	}
	return r.user.arch
}

// addUnwound replaces the user part of chain with the frames in the dump of s.
func (r *Reader) addUnwound(task *replay.Task, s *perfdata.Sample, chain []pc) (_ []pc, whole bool) {
	u := &r.user
	start := userStart(chain)
	if u.total++; r.unwindArch(s) == nil {
		if len(chain) > start+1 {
			return chain, true
		}
		u.unsupported++
		return chain, false
	}
	frames, end, ok := u.batch.result(s)
	if !ok {
		u.frames, end = r.ownWalker().unwind(u.frames[:0], task, s)
		frames = u.frames
	}
	u.batch.note(len(frames))
	if end != unwind.Complete && len(frames) < len(chain)-start {
		return chain, true // the kernel got further with frame pointers
	}
	if start == 0 && len(frames) > 0 {
		start, frames = 1, frames[1:] // a precise event knows the leaf best
	}
	chain = chain[:max(start, 1)]
	for _, f := range frames {
		chain = append(chain, pc{f.PC, perfdata.ModeUser, f.Return})
	}

	// The kernel copies less if the stack ends or is paged out.
	switch size := s.Event.Attr.SampleStackUser; {
	case end == unwind.ShortDump && len(s.UserStack) >= int(size):
		u.shortDumps, u.dumpSize = u.shortDumps+1, size
	case len(s.UserStack) == 0, task.Before != nil: // the program is gone, by exit or exec
	case end == unwind.NoTable, end == unwind.BadTable:
		u.noTables++
	}
	return chain, end == unwind.Complete
}

// addLeafCaller inserts the caller of an arm64 function that has no frame
// record. perf samples the link register for this.
func (r *Reader) addLeafCaller(task *replay.Task, s *perfdata.Sample, chain []pc) []pc {
	leaf := userStart(chain)
	if leaf == len(chain) || !slices.Contains(s.Callchain, perfdata.ContextUser) || r.unwindArch(s) != unwind.ARM64 {
		return chain
	}
	regs := unwind.ARM64.Regs(s.Event.Attr.SampleRegsUser, s.UserRegs.Values)
	w := r.ownWalker()
	w.enter(task, s.Time)
	caller, ok := w.LeafCaller(w, chain[leaf].addr, &regs)
	// A table may note the prologue only at its end, when the record is there.
	if !ok || leaf+1 < len(chain) && chain[leaf+1].addr == caller {
		return chain
	}
	return slices.Insert(chain, leaf+1, pc{caller, perfdata.ModeUser, true})
}

// finish explains the stacks that ended early.
func (u *userStacks) finish(w *warner) {
	if u.shortDumps > 0 {
		advice := fmt.Sprintf("record with --call-graph dwarf,%d", min(2*max(uint64(u.dumpSize), 4096), maxDumpSize))
		if u.dumpSize >= maxDumpSize {
			advice = "perf can copy no more, so build with frame pointers and record with --call-graph fp"
		}
		w.add(WarnStack, "", fmt.Errorf("%d of %d stacks end early because only %d bytes of stack were recorded; %s", u.shortDumps, u.total, u.dumpSize, advice))
	}
	// A few such stacks are in every recording, as from the start of a thread.
	if u.noTables > u.total/100 {
		w.add(WarnStack, "", fmt.Errorf("%d of %d stacks end early in code that has neither a sound unwind table nor frame pointers; if its file is missing, try --symfs", u.noTables, u.total))
	}
	if u.unsupported > 0 {
		w.add(WarnStack, "", fmt.Errorf("%d stacks were not unwound, which works only for 64-bit code on x86-64 and arm64; record with --call-graph fp", u.unsupported))
	}
	if u.undelivered > 0 {
		w.add(WarnStack, "", fmt.Errorf("%d stacks lack their user frames, because the deferred record with them was lost or came too late", u.undelivered))
	}
}

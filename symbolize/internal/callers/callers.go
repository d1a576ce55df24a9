// Package callers finds the addresses of a sample's stack: in its call chain, by
// unwinding its copy of the stack, or in its branch records.
package callers

import (
	"context"
	"fmt"
	"slices"

	"github.com/perfsym/perfsym/internal/elf/object"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/replay"
	"github.com/perfsym/perfsym/symbolize/internal/stream"
	"github.com/perfsym/perfsym/symbolize/internal/unwind"
)

// Config configures a [Finder].
type Config struct {
	Info  func() *perfdata.Info
	Files Files
	Code  Code
	Warn  miss.Warn
	// MemoryLimit, if positive, bounds the bytes in the files that unwind
	// tables keep alive.
	MemoryLimit int64
}

// Files returns the file behind a map of the process pid, with its debug file, or nil.
type Files func(ctx context.Context, pid int, m *maps.Map) *object.File

// A Finder finds the addresses of the samples of one recording. It serves one
// goroutine.
type Finder struct {
	Config
	arch    *unwind.Arch // nil if it is not yet known, or cannot be unwound
	tables  tables
	walkers []*walker // the first serves the Finder's own goroutine
	ahead   ahead
	frames  []unwind.Frame
	chain   []PC

	quirks      *quirks // nil until the first sample
	branchDepth int     // 0 until first needed
	short       shortStacks
}

// shortStacks counts the stacks that ended early, by cause.
type shortStacks struct {
	total       int64 // samples that needed unwinding
	shortDumps  int64 // those that filled a dump which could be larger
	dumpSize    uint32
	noTables    int64
	unsupported int64
	undelivered int64 // deferred chains that never came
}

// maxDumpSize is the most stack that perf copies for a sample.
const maxDumpSize = 65528

// Find returns the addresses of s, which was taken in task: the sampled one, then
// its callers. They are valid until the next call. If the stack is known to have
// had more, whole is false.
func (f *Finder) Find(ctx context.Context, task *replay.Task, s *perfdata.Sample) (chain []PC, whole bool) {
	chain, whole = appendChain(f.chain[:0], s)
	if f.quirks == nil || *f.quirks != (quirks{}) {
		chain = f.mend(ctx, task, s, chain)
	}
	if whole {
		chain, whole = f.addUserStack(ctx, task, s, chain)
	} else {
		f.Warn(miss.WarnStack, "", errJunkChain)
	}
	f.chain = chain
	return chain, whole
}

// hasDump reports whether s comes with a host process's registers and stack.
func hasDump(s *perfdata.Sample) bool {
	return s.UserRegs.ABI != perfdata.RegsNone && s.Event.Attr.SampleType&perfdata.SampleStackUser != 0 && onHost(s)
}

func onHost(s *perfdata.Sample) bool {
	return s.Mode != perfdata.ModeGuestKernel && s.Mode != perfdata.ModeGuestUser
}

// addUserStack completes the chain of s, and reports whether it is now whole.
func (f *Finder) addUserStack(ctx context.Context, task *replay.Task, s *perfdata.Sample, chain []PC) (_ []PC, whole bool) {
	switch {
	case hasDump(s):
		return f.addUnwound(ctx, task, s, chain)
	case len(s.Branches) > 0 && s.Event.Attr.BranchSampleType&perfdata.BranchCallStack != 0 && onHost(s):
		if f.branchDepth == 0 {
			f.branchDepth = branchDepth(f.Info())
		}
		return addBranchCalls(chain, s.Branches), len(s.Branches) < f.branchDepth
	case stream.IsDeferred(s):
		f.short.undelivered++
		return chain, false
	case s.UserRegs.ABI == perfdata.Regs64:
		return f.addLeafCaller(ctx, task, s, chain), true
	}
	return chain, true
}

// userStart returns the index of the first user address of chain, or its length.
func userStart(chain []PC) int {
	if i := slices.IndexFunc(chain, func(p PC) bool { return p.Mode == perfdata.ModeUser }); i >= 0 {
		return i
	}
	return len(chain)
}

// unwindArch returns the architecture of the registers of s, or nil if it
// cannot be unwound.
func (f *Finder) unwindArch(s *perfdata.Sample) *unwind.Arch {
	if s.UserRegs.ABI != perfdata.Regs64 {
		return nil
	}
	if f.arch == nil {
		// A killed recorder leaves no header, but perf asks for all registers.
		const amd64Regs, arm64Regs = 0xff0fff, 1<<33 - 1
		switch name, mask := f.Info().Arch, s.Event.Attr.SampleRegsUser; {
		case name == "x86_64", name == "" && mask == amd64Regs:
			f.arch = unwind.AMD64
		case name == "aarch64", name == "arm64", name == "" && mask&arm64Regs == arm64Regs:
			f.arch = unwind.ARM64
		}
	}
	return f.arch
}

// addUnwound replaces the user part of chain with the frames in the dump of s.
func (f *Finder) addUnwound(ctx context.Context, task *replay.Task, s *perfdata.Sample, chain []PC) (_ []PC, whole bool) {
	start := userStart(chain)
	f.short.total++
	if f.unwindArch(s) == nil {
		if len(chain) > start+1 {
			return chain, true
		}
		f.short.unsupported++
		return chain, false
	}
	frames, end, ok := f.ahead.result(s)
	if !ok {
		f.frames, end = f.ownWalker(ctx).unwind(f.frames[:0], task, s)
		frames = f.frames
	}
	f.ahead.note(len(frames))
	if end != unwind.Complete && len(frames) < len(chain)-start {
		return chain, true // the kernel got further with frame pointers
	}
	if start == 0 && len(frames) > 0 {
		start, frames = 1, frames[1:] // a precise event knows the leaf best
	}
	chain = chain[:max(start, 1)]
	for _, frame := range frames {
		chain = append(chain, PC{Addr: frame.PC, Mode: perfdata.ModeUser, Caller: frame.Return, Unwound: true})
	}

	// The kernel copies less if the stack ends or is paged out.
	switch size := s.Event.Attr.SampleStackUser; {
	case end == unwind.ShortDump && len(s.UserStack) >= int(size):
		f.short.shortDumps, f.short.dumpSize = f.short.shortDumps+1, size
	case len(s.UserStack) == 0, task.Before != nil: // the program is gone, by exit or exec
	case end == unwind.NoTable, end == unwind.BadTable:
		f.short.noTables++
	}
	return chain, end == unwind.Complete
}

// addLeafCaller inserts the caller of an arm64 function that has no frame
// record. perf samples the link register for this.
func (f *Finder) addLeafCaller(ctx context.Context, task *replay.Task, s *perfdata.Sample, chain []PC) []PC {
	leaf := userStart(chain)
	if leaf == len(chain) || !slices.Contains(s.Callchain, perfdata.ContextUser) || f.unwindArch(s) != unwind.ARM64 {
		return chain
	}
	regs := unwind.ARM64.Regs(s.Event.Attr.SampleRegsUser, s.UserRegs.Values)
	w := f.ownWalker(ctx)
	w.enter(task, s.Time)
	caller, ok := w.LeafCaller(w, chain[leaf].Addr, &regs)
	// A table may note the prologue only at its end, when the record is there.
	if !ok || leaf+1 < len(chain) && chain[leaf+1].Addr == caller {
		return chain
	}
	return slices.Insert(chain, leaf+1, PC{Addr: caller, Mode: perfdata.ModeUser, Caller: true})
}

// Finish explains the stacks that ended early.
func (f *Finder) Finish() {
	u := &f.short
	if u.shortDumps > 0 {
		advice := fmt.Sprintf("record with --call-graph dwarf,%d", min(2*max(uint64(u.dumpSize), 4096), maxDumpSize))
		if u.dumpSize >= maxDumpSize {
			advice = "perf can copy no more, so build with frame pointers and record with --call-graph fp"
		}
		f.Warn(miss.WarnStack, "", fmt.Errorf("%d of %d stacks end early because only %d bytes of stack were recorded; %s", u.shortDumps, u.total, u.dumpSize, advice))
	}
	// A few such stacks are in every recording, as from the start of a thread.
	if u.noTables > u.total/100 {
		f.Warn(miss.WarnStack, "", fmt.Errorf("%d of %d stacks end early in code that has neither a sound unwind table nor frame pointers; "+
			"build it with -fasynchronous-unwind-tables or, if its file is missing, try Options.Root", u.noTables, u.total))
	}
	if u.unsupported > 0 {
		f.Warn(miss.WarnStack, "", fmt.Errorf("%d stacks were not unwound, which works only for 64-bit code on x86-64 and arm64; record with --call-graph fp", u.unsupported))
	}
	if u.undelivered > 0 {
		f.Warn(miss.WarnStack, "", fmt.Errorf("%d stacks lack their user frames, because the deferred record with them was lost or came too late", u.undelivered))
	}
}

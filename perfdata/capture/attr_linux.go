package capture

import (
	"cmp"
	"runtime"

	"github.com/perfsym/perfsym/perfdata"
)

const (
	defaultFrequency = 4000
	defaultStackSize = 8192
)

// unwindRegs has the registers that unwinding needs, numbered as in each
// architecture's asm/perf_regs.h.
var unwindRegs = map[string]uint64{
	"amd64":   0xff0fff, // all but DS, ES, FS and GS, which the kernel refuses
	"386":     1<<16 - 1,
	"arm":     1<<16 - 1,
	"arm64":   1<<33 - 1,
	"riscv64": 1<<32 - 1,
}

// inherits reports whether new threads and children are sampled.
func (o *Options) inherits() bool { return !o.NoInherit && len(o.TIDs) == 0 }

func (o *Options) recordsSwitches() bool { return o.SwitchEvents || o.OffCPU }

// mapsData reports whether mappings that cannot run are recorded. perf's
// unwinders read them.
func (o *Options) mapsData() bool { return o.CallGraph == DWARF || o.Fields&perfdata.SampleAddr != 0 }

// attr returns what to ask of the kernel.
func (v *variant) attr(o *Options, l layout) perfdata.Attr {
	a := perfdata.Attr{
		Type: v.pmu, Config: v.config[0], Config1: v.config[1], Config2: v.config[2],
		SamplePeriod: v.period,
		SampleType:   perfdata.SampleIP | perfdata.SampleTID | perfdata.SampleTime | perfdata.SampleCPU | o.Fields,
		ReadFormat:   perfdata.FormatID,
		Flags:        perfdata.AttrDisabled | perfdata.AttrSampleIDAll,
		PreciseIP:    uint8(v.precise),
	}
	set := func(flags perfdata.AttrFlags, on bool) {
		if on {
			a.Flags |= flags
		}
	}
	has := func(x extras) bool { return v.extras&x != 0 }

	// A command gets its events only by inheriting them.
	set(perfdata.AttrInherit, o.launches() || o.attaches() && (o.inherits() || v.background))
	set(perfdata.AttrEnableOnExec, o.launches() && (o.Delay == 0 || v.background))
	set(perfdata.AttrContextSwitch, v.switches)
	set(perfdata.AttrPinned, v.pinned)
	set(perfdata.AttrExcludeIdle, v.noIdle)
	if !v.anyLevel() {
		set(perfdata.AttrExcludeUser, !v.user)
		set(perfdata.AttrExcludeKernel, !v.kernel)
		set(perfdata.AttrExcludeHV, !v.hypervisor)
	}
	if v.virtual {
		set(perfdata.AttrExcludeGuest, !v.guest)
		set(perfdata.AttrExcludeHost, v.guest && !v.host)
	}
	if v.tracks {
		set(perfdata.AttrMmap|perfdata.AttrComm|perfdata.AttrTask, true)
		set(perfdata.AttrMmapData, o.mapsData())
		set(perfdata.AttrMmap2, has(extraMmap2))
		set(perfdata.AttrBuildID, has(extraMmap2) && has(extraBuildID))
		set(perfdata.AttrCommExec, has(extraCommExec))
		set(perfdata.AttrKsymbol, has(extraKsymbol))
	}
	if has(extraClock) {
		a.Flags |= perfdata.AttrUseClockID
		a.ClockID = clockIDs[o.Clock]
	}
	if has(extraLostCount) {
		a.ReadFormat |= perfdata.FormatLost
	}
	if l.id {
		a.SampleType |= perfdata.SampleID
	}
	if v.period == 0 && !v.countsOnly {
		a.Flags |= perfdata.AttrFreq
		a.SamplePeriod = v.frequency
	}
	// With SamplePeriod and a fixed period, the kernel would sample every
	// single software event. Some tracepoints count more than 1 each time.
	if v.period == 0 || v.period == 1 && v.pmu == perfdata.EventTracepoint {
		a.SampleType |= perfdata.SamplePeriod
	}
	if v.pmu == perfdata.EventTracepoint && !v.countsOnly {
		a.SampleType |= perfdata.SampleRaw
	}
	if v.reads && !v.countsOnly {
		a.SampleType |= perfdata.SampleRead
	}
	if v.readsGroup() {
		a.ReadFormat |= perfdata.FormatGroup
	}
	if v.branches {
		a.SampleType |= perfdata.SampleBranchStack
		a.BranchSampleType = o.Branches
	}

	if o.CallGraph != NoCallGraph || o.OffCPU {
		a.SampleType |= perfdata.SampleCallchain
		// Newer kernels want privileges for their own frames, even if the
		// event excludes them.
		set(perfdata.AttrExcludeCallchainKernel, a.Flags&perfdata.AttrExcludeKernel != 0)
		set(perfdata.AttrExcludeCallchainKernel, o.StackMode == perfdata.ModeUser || o.Mode == perfdata.ModeUser)
		set(perfdata.AttrExcludeCallchainUser, o.StackMode == perfdata.ModeKernel)
	}
	if o.CallGraph == DWARF && o.StackMode != perfdata.ModeKernel {
		a.Flags |= perfdata.AttrExcludeCallchainUser
		a.SampleType |= perfdata.SampleRegsUser | perfdata.SampleStackUser
		a.SampleRegsUser = unwindRegs[runtime.GOARCH]
		a.SampleStackUser = uint32(cmp.Or(o.StackSize, defaultStackSize)+7) &^ 7
	}
	return a
}

// readsGroup reports whether e is a leader whose samples carry all the counts.
func (e *event) readsGroup() bool { return e.reads && e.group != nil && !e.member }

package capture

import (
	"cmp"
	"runtime"

	"golang.org/x/sys/unix"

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

// launches reports whether the command is the target, and not just a timer.
func (o *Options) launches() bool { return len(o.PIDs) == 0 && !o.cpuWide() }

// attr returns what to ask of the kernel. With several events, records must
// carry an ID.
func (v *variant) attr(o *Options, several bool) perfdata.Attr {
	a := perfdata.Attr{
		Type: v.pmu, Config: v.config[0], Config1: v.config[1], Config2: v.config[2],
		SamplePeriod: v.period,
		SampleType:   perfdata.SampleIP | perfdata.SampleTID | perfdata.SampleTime | perfdata.SampleCPU,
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

	set(perfdata.AttrInherit, !o.cpuWide())
	set(perfdata.AttrEnableOnExec, o.launches())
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
		set(perfdata.AttrMmapData, o.CallGraph == DWARF) // perf's unwinders read data mappings
		set(perfdata.AttrMmap2, has(extraMmap2))
		set(perfdata.AttrBuildID, has(extraMmap2) && has(extraBuildID))
		set(perfdata.AttrCommExec, has(extraCommExec))
		set(perfdata.AttrKsymbol, has(extraKsymbol))
	}
	if has(extraClock) {
		a.Flags |= perfdata.AttrUseClockID
		a.ClockID = unix.CLOCK_MONOTONIC
	}
	if has(extraLostCount) {
		a.ReadFormat |= perfdata.FormatLost
	}
	if several {
		a.SampleType |= perfdata.SampleID
	}
	// With SamplePeriod and a fixed period, the kernel would sample every
	// single software event.
	if v.period == 0 {
		a.Flags |= perfdata.AttrFreq
		a.SamplePeriod = v.frequency
		a.SampleType |= perfdata.SamplePeriod
	}

	if o.CallGraph != NoCallGraph {
		a.SampleType |= perfdata.SampleCallchain
		// Newer kernels want privileges for their own frames, even if the
		// event excludes them.
		set(perfdata.AttrExcludeCallchainKernel, a.Flags&perfdata.AttrExcludeKernel != 0)
	}
	if o.CallGraph == DWARF {
		a.Flags |= perfdata.AttrExcludeCallchainUser
		a.SampleType |= perfdata.SampleRegsUser | perfdata.SampleStackUser
		a.SampleRegsUser = unwindRegs[runtime.GOARCH]
		a.SampleStackUser = uint32(cmp.Or(o.StackSize, defaultStackSize)+7) &^ 7
	}
	return a
}

package perfdata

import (
	"fmt"
	"math/bits"
	"strings"
)

// Attr is a struct perf_event_attr: what an event counts and what its records
// hold. Fields that the recording's version of the struct lacks are zero.
type Attr struct {
	Type             EventType
	Config           uint64
	SamplePeriod     uint64 // with AttrFreq, samples per second
	SampleType       SampleType
	ReadFormat       ReadFormat
	Flags            AttrFlags
	PreciseIP        uint8  // 0 to 3
	Wakeup           uint32 // in events, or with AttrWatermark in bytes
	BPType           uint32
	Config1          uint64 // also bp_addr
	Config2          uint64 // also bp_len
	BranchSampleType BranchSampleType
	SampleRegsUser   uint64 // the registers in Sample.UserRegs, one bit each
	SampleStackUser  uint32
	ClockID          int32  // valid with AttrUseClockID
	SampleRegsIntr   uint64 // the registers in Sample.IntrRegs, one bit each
	AuxWatermark     uint32
	SampleMaxStack   uint16
	AuxSampleSize    uint32
	AuxAction        uint32
	SigData          uint64
	Config3          uint64
	Tail             string // the bytes of newer fields, in the recording's byte order
}

// An EventType is a perf_type_id, or the number of a PMU in [Info.PMUs].
type EventType uint32

// The fixed event types, PERF_TYPE_*.
const (
	EventHardware EventType = iota
	EventSoftware
	EventTracepoint
	EventHWCache
	EventRaw
	EventBreakpoint
)

// Values of [Attr.Config] for [EventSoftware], PERF_COUNT_SW_*.
const (
	SoftwareCPUClock  = 0
	SoftwareTaskClock = 1
	SoftwareDummy     = 9 // counts nothing and carries side-band records
)

// SampleType says which fields an event's samples hold.
type SampleType uint64

// The sample fields, PERF_SAMPLE_*.
const (
	SampleIP SampleType = 1 << iota
	SampleTID
	SampleTime
	SampleAddr
	SampleRead
	SampleCallchain
	SampleID
	SampleCPU
	SamplePeriod
	SampleStreamID
	SampleRaw
	SampleBranchStack
	SampleRegsUser
	SampleStackUser
	SampleWeight
	SampleDataSrc
	SampleIdentifier
	SampleTransaction
	SampleRegsIntr
	SamplePhysAddr
	SampleAux
	SampleCgroup
	SampleDataPageSize
	SampleCodePageSize
	SampleWeightStruct
)

// String returns the kernel's names of the bits, such as "IP|TID".
func (t SampleType) String() string {
	return bitNames(uint64(t), `IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW
		BRANCH_STACK REGS_USER STACK_USER WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR
		PHYS_ADDR AUX CGROUP DATA_PAGE_SIZE CODE_PAGE_SIZE WEIGHT_STRUCT`)
}

// ReadFormat says which fields of [ReadValues] an event records.
type ReadFormat uint64

// The read formats, PERF_FORMAT_*.
const (
	FormatTimeEnabled ReadFormat = 1 << iota
	FormatTimeRunning
	FormatID
	FormatGroup
	FormatLost
)

// AttrFlags holds the one-bit fields of perf_event_attr, numbered as on a
// little-endian machine.
type AttrFlags uint64

// The attribute flags.
const (
	AttrDisabled AttrFlags = 1 << iota
	AttrInherit
	AttrPinned
	AttrExclusive
	AttrExcludeUser
	AttrExcludeKernel
	AttrExcludeHV
	AttrExcludeIdle
	AttrMmap
	AttrComm
	AttrFreq
	AttrInheritStat
	AttrEnableOnExec
	AttrTask
	AttrWatermark
	_ // precise_ip, two bits
	_
	AttrMmapData
	AttrSampleIDAll
	AttrExcludeHost
	AttrExcludeGuest
	AttrExcludeCallchainKernel
	AttrExcludeCallchainUser
	AttrMmap2
	AttrCommExec
	AttrUseClockID
	AttrContextSwitch
	AttrWriteBackward
	AttrNamespaces
	AttrKsymbol
	AttrBPFEvent
	AttrAuxOutput
	AttrCgroup
	AttrTextPoke
	AttrBuildID
	AttrInheritThread
	AttrRemoveOnExec
	AttrSigtrap
	AttrDeferCallchain
	AttrDeferOutput
)

// String returns the kernel's names of the flags, such as "inherit|mmap".
func (f AttrFlags) String() string {
	return bitNames(uint64(f), `disabled inherit pinned exclusive exclude_user exclude_kernel
		exclude_hv exclude_idle mmap comm freq inherit_stat enable_on_exec task watermark
		precise_ip precise_ip mmap_data sample_id_all exclude_host exclude_guest
		exclude_callchain_kernel exclude_callchain_user mmap2 comm_exec use_clockid
		context_switch write_backward namespaces ksymbol bpf_event aux_output cgroup text_poke
		build_id inherit_thread remove_on_exec sigtrap defer_callchain defer_output`)
}

// BranchSampleType says which branches an event records, and how.
type BranchSampleType uint64

// The branch filters and options, PERF_SAMPLE_BRANCH_*.
const (
	BranchUser BranchSampleType = 1 << iota
	BranchKernel
	BranchHV
	BranchAny
	BranchAnyCall
	BranchAnyReturn
	BranchIndCall
	BranchAbortTx
	BranchInTx
	BranchNoTx
	BranchCond
	BranchCallStack
	BranchIndJump
	BranchCall
	BranchNoFlags
	BranchNoCycles
	BranchTypeSave
	BranchHWIndex
	BranchPrivSave
	BranchCounters
)

// bitNames spells v with the space-separated names of its bits.
func bitNames(v uint64, names string) string {
	var set []string
	for i, name := range strings.Fields(names) {
		if v&(1<<i) != 0 {
			set = append(set, name)
			v &^= 1 << i
		}
	}
	if v != 0 || set == nil {
		set = append(set, fmt.Sprintf("%#x", v))
	}
	return strings.Join(set, "|")
}

const (
	minAttrSize   = 64  // PERF_ATTR_SIZE_VER0
	knownAttrSize = 136 // PERF_ATTR_SIZE_VER8
	maxAttrSize   = 4096
	preciseShift  = 15
)

// swapAttrFlags converts the flag word between the two bit orders. A
// big-endian compiler fills bit fields from the top, but the bits within
// precise_ip keep their order.
func swapAttrFlags(v uint64, toBig bool) uint64 {
	if !toBig {
		v = bits.Reverse64(v)
	}
	if p := v >> preciseShift & 3; p == 1 || p == 2 {
		v ^= 3 << preciseShift
	}
	if toBig {
		v = bits.Reverse64(v)
	}
	return v
}

// decodeAttr decodes an attribute of len(b) bytes.
func decodeAttr(b []byte, o order) Attr {
	var known [knownAttrSize]byte
	n := copy(known[:], b)
	c := cursor{b: known[:], order: o}
	a := Attr{Type: EventType(c.u32()), Tail: strings.TrimRight(string(b[n:]), "\x00")}
	c.u32() // size
	a.Config = c.u64()
	a.SamplePeriod = c.u64()
	a.SampleType = SampleType(c.u64())
	a.ReadFormat = ReadFormat(c.u64())
	flags := c.u64()
	a.Wakeup = c.u32()
	a.BPType = c.u32()
	a.Config1 = c.u64()
	a.Config2 = c.u64()
	a.BranchSampleType = BranchSampleType(c.u64())
	a.SampleRegsUser = c.u64()
	a.SampleStackUser = c.u32()
	a.ClockID = int32(c.u32())
	a.SampleRegsIntr = c.u64()
	a.AuxWatermark = c.u32()
	a.SampleMaxStack = c.u16()
	c.u16()
	a.AuxSampleSize = c.u32()
	a.AuxAction = c.u32()
	a.SigData = c.u64()
	a.Config3 = c.u64()
	if o.big {
		flags = swapAttrFlags(flags, false)
		a.AuxAction = bits.Reverse32(a.AuxAction)
	}
	a.Flags = AttrFlags(flags &^ (3 << preciseShift))
	a.PreciseIP = uint8(flags >> preciseShift & 3)
	return a
}

// size returns the smallest published size that holds the fields in use,
// since perf refuses an attribute larger than its own.
func (a *Attr) size() int {
	switch {
	case a.Tail != "":
		return knownAttrSize + (len(a.Tail)+7)&^7
	case a.Config3 != 0:
		return 136
	case a.SigData != 0:
		return 128
	case a.AuxSampleSize != 0 || a.AuxAction != 0:
		return 120
	case a.AuxWatermark != 0 || a.SampleMaxStack != 0:
		return 112
	case a.SampleRegsIntr != 0:
		return 104
	case a.SampleRegsUser != 0 || a.SampleStackUser != 0 || a.ClockID != 0:
		return 96
	case a.BranchSampleType != 0:
		return 80
	case a.Config2 != 0:
		return 72
	}
	return minAttrSize
}

// encode appends the attribute in size bytes, which is at least a.size().
func (a *Attr) encode(e *encoder, size int) {
	flags := uint64(a.Flags) | uint64(a.PreciseIP&3)<<preciseShift
	action := a.AuxAction
	if e.big {
		flags = swapAttrFlags(flags, true)
		action = bits.Reverse32(action)
	}
	end := len(e.b) + size
	e.u32(uint32(a.Type), uint32(size))
	e.u64(a.Config, a.SamplePeriod, uint64(a.SampleType), uint64(a.ReadFormat), flags)
	e.u32(a.Wakeup, a.BPType)
	e.u64(a.Config1, a.Config2, uint64(a.BranchSampleType), a.SampleRegsUser)
	e.u32(a.SampleStackUser, uint32(a.ClockID))
	e.u64(a.SampleRegsIntr)
	e.u32(a.AuxWatermark)
	e.u16(a.SampleMaxStack, 0)
	e.u32(a.AuxSampleSize, action)
	e.u64(a.SigData, a.Config3)
	e.b = append(e.b, a.Tail...)
	e.zeros(max(0, end-len(e.b)))
	e.b = e.b[:end]
}

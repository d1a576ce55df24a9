package perfdata

import "math/bits"

// Auxtrace is a PERF_RECORD_AUXTRACE record: a piece of a hardware trace. The
// header's TID and CPU say whose buffer it came from; either may be -1. It has
// no time, so a [Reader] delivers it as soon as it reads it.
type Auxtrace struct {
	_ [0]func()
	RecordHeader
	AuxOffset uint64 // the place of Data in its buffer's stream
	Reference uint64
	Index     int    // the number of the buffer
	Data      []byte // the trace, padded with zeros to whole words
}

func (r *Auxtrace) decode(c *cursor, d *decoder) {
	c.u64() // the size of the payload
	r.AuxOffset, r.Reference = c.u64(), c.u64()
	r.Index, r.TID, r.CPU = c.id(), c.id(), c.id()
	r.Data = d.payload
}

// encode leaves out Data, which is not part of the record's size.
func (r *Auxtrace) encode(e *encoder, _ *layout) (Type, uint16) {
	e.u64(uint64(len(r.Data)+7)&^7, r.AuxOffset, r.Reference)
	e.ids(r.Index, r.TID, r.CPU, 0)
	return TypeAuxtrace, 0
}

// AuxtraceInfo is a PERF_RECORD_AUXTRACE_INFO record. It describes the
// [Auxtrace] records that follow.
type AuxtraceInfo struct {
	_ [0]func()
	RecordHeader
	Kind AuxtraceKind
	Priv []uint64 // their meaning depends on Kind
}

// An AuxtraceKind is a format of hardware trace.
type AuxtraceKind uint32

// The trace formats, PERF_AUXTRACE_*.
const (
	AuxtraceUnknown AuxtraceKind = iota
	AuxtraceIntelPT
	AuxtraceIntelBTS
	AuxtraceCoreSight
	AuxtraceArmSPE
	AuxtraceS390CPUMSF
	AuxtraceHisiPTT
)

func (r *AuxtraceInfo) decode(c *cursor, _ *decoder) {
	r.Kind = AuxtraceKind(c.u32())
	c.u32()
	r.Priv = c.words(uint64(c.left()/8), new([]uint64))
}

func (r *AuxtraceInfo) encode(e *encoder, _ *layout) (Type, uint16) {
	e.u32(uint32(r.Kind), 0)
	e.u64(r.Priv...)
	return TypeAuxtraceInfo, 0
}

// Aux is a PERF_RECORD_AUX record: new data has landed in a trace buffer.
type Aux struct {
	_ [0]func()
	RecordHeader
	AuxOffset, Size uint64
	Flags           uint64 // PERF_AUX_FLAG_*: 1 truncated, 2 overwritten, 4 partial, 8 collided
}

func (r *Aux) decode(c *cursor, _ *decoder) {
	r.AuxOffset, r.Size, r.Flags = c.u64(), c.u64(), c.u64()
}

func (r *Aux) encode(e *encoder, _ *layout) (Type, uint16) {
	e.u64(r.AuxOffset, r.Size, r.Flags)
	return TypeAux, 0
}

// ItraceStart is a PERF_RECORD_ITRACE_START record: tracing starts in the
// header's thread.
type ItraceStart struct {
	_ [0]func()
	RecordHeader
}

func (r *ItraceStart) decode(c *cursor, _ *decoder) { r.PID, r.TID = c.id(), c.id() }

func (r *ItraceStart) encode(e *encoder, _ *layout) (Type, uint16) {
	e.ids(r.PID, r.TID)
	return TypeItraceStart, 0
}

// AuxOutputHWID is a PERF_RECORD_AUX_OUTPUT_HW_ID record: the number by which
// a hardware trace refers to the header's event.
type AuxOutputHWID struct {
	_ [0]func()
	RecordHeader
	HWID uint64
}

func (r *AuxOutputHWID) decode(c *cursor, _ *decoder) { r.HWID = c.u64() }

func (r *AuxOutputHWID) encode(e *encoder, _ *layout) (Type, uint16) {
	e.u64(r.HWID)
	return TypeAuxOutputHWID, 0
}

// TimeConv is a PERF_RECORD_TIME_CONV record. It relates the ticks of the
// CPU's counter to the times in the recording.
type TimeConv struct {
	_ [0]func()
	RecordHeader
	Shift, Mult, Zero uint64
	Cycles, Mask      uint64 // valid with Short
	HasZero           bool   // cap_user_time_zero; assumed for old records, which lack it
	Short             bool   // cap_user_time_short: the counter has fewer than 64 bits
}

// Nanoseconds converts a counter value to the recording's time.
func (r *TimeConv) Nanoseconds(ticks uint64) uint64 {
	if r.Short {
		ticks = r.Cycles + (ticks-r.Cycles)&r.Mask
	}
	hi, lo := bits.Mul64(ticks, r.Mult)
	if r.Shift >= 64 {
		return r.Zero + hi>>(r.Shift-64)
	}
	return r.Zero + (hi<<(64-r.Shift) | lo>>r.Shift)
}

func (r *TimeConv) decode(c *cursor, _ *decoder) {
	r.Shift, r.Mult, r.Zero = c.u64(), c.u64(), c.u64()
	r.HasZero = true
	if c.left() >= 24 {
		r.Cycles, r.Mask = c.u64(), c.u64()
		caps := c.bytes(2)
		r.HasZero, r.Short = caps[0] != 0, caps[1] != 0
	}
}

func (r *TimeConv) encode(e *encoder, _ *layout) (Type, uint16) {
	e.u64(r.Shift, r.Mult, r.Zero, r.Cycles, r.Mask)
	e.padded([]byte{byte(bit[uint16](r.HasZero, 1)), byte(bit[uint16](r.Short, 1))}, 0)
	return TypeTimeConv, 0
}

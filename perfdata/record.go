package perfdata

import (
	"fmt"
	"reflect"
	"slices"
)

// A Record is one record of a recording: a [*Sample], [*Mmap], [*Comm] and so
// on. A record that is an [*Unknown] today may gain a type of its own.
type Record interface {
	// Header returns the fields that all records share.
	Header() *RecordHeader

	// decode fills in the record from its body. The header and what the
	// trailer gives are already set.
	decode(c *cursor, d *decoder)

	// encode appends the body, without the trailer, and returns the type and
	// the bits that the record's fields add to misc.
	encode(e *encoder, l *layout) (Type, uint16)
}

// RecordHeader holds the fields that all records share. They come from the
// record's own fields or from its sample_id trailer.
type RecordHeader struct {
	Type Type
	Mode Mode
	Misc uint16 // the bits of misc that neither Mode nor a field of the record holds

	Event    *Event // nil for perf's own records, those of type 64 and up
	PID, TID int    // the thread that the record is about, or -1
	CPU      int    // -1 if not recorded
	Time     uint64 // 0 if not recorded
	EventID  uint64 // one of Event.IDs, or 0 if not recorded
	StreamID uint64

	// Offset is the place of the record in its file or stream, or that of the
	// compressed record in which it ends.
	Offset int64
}

// Header returns h.
func (h *RecordHeader) Header() *RecordHeader { return h }

// takeMisc moves a bit out of Misc and reports whether it was set.
func (h *RecordHeader) takeMisc(mask uint16) bool {
	set := h.Misc&mask != 0
	h.Misc &^= mask
	return set
}

const (
	recordHeaderSize = 8
	maxRecordSize    = 1<<16 - 1

	miscMode = 7
	// The meaning of these bits depends on the record's type.
	misc13 = 1 << 13
	misc14 = 1 << 14
	misc15 = 1 << 15
)

// A Mode is the privilege level that a record belongs to, perf's cpumode.
type Mode uint8

// The modes, PERF_RECORD_MISC_*.
const (
	ModeUnknown Mode = iota
	ModeKernel
	ModeUser
	ModeHypervisor
	ModeGuestKernel
	ModeGuestUser
)

// String returns a lower-case name, such as "guest-kernel".
func (m Mode) String() string {
	names := [...]string{"unknown", "kernel", "user", "hypervisor", "guest-kernel", "guest-user"}
	if int(m) < len(names) {
		return names[m]
	}
	return fmt.Sprintf("mode-%d", uint8(m))
}

// A Type is the number of a record type.
type Type uint32

// The kernel's record types, PERF_RECORD_*.
const (
	TypeMmap Type = iota + 1
	TypeLost
	TypeComm
	TypeExit
	TypeThrottle
	TypeUnthrottle
	TypeFork
	TypeRead
	TypeSample
	TypeMmap2
	TypeAux
	TypeItraceStart
	TypeLostSamples
	TypeSwitch
	TypeSwitchCPUWide
	TypeNamespaces
	TypeKsymbol
	TypeBPFEvent
	TypeCgroup
	TypeTextPoke
	TypeAuxOutputHWID
	TypeCallchainDeferred
)

// The record types that perf adds, PERF_RECORD_*.
const (
	TypeHeaderAttr Type = iota + 64
	TypeHeaderEventType
	TypeHeaderTracingData
	TypeHeaderBuildID
	TypeFinishedRound
	TypeIDIndex
	TypeAuxtraceInfo
	TypeAuxtrace
	TypeAuxtraceError
	TypeThreadMap
	TypeCPUMap
	TypeStatConfig
	TypeStat
	TypeStatRound
	TypeEventUpdate
	TypeTimeConv
	TypeHeaderFeature
	TypeCompressed
	TypeFinishedInit
	TypeCompressed2
)

var typeNames = [...]string{
	TypeMmap: "MMAP", "LOST", "COMM", "EXIT", "THROTTLE", "UNTHROTTLE", "FORK", "READ", "SAMPLE",
	"MMAP2", "AUX", "ITRACE_START", "LOST_SAMPLES", "SWITCH", "SWITCH_CPU_WIDE", "NAMESPACES",
	"KSYMBOL", "BPF_EVENT", "CGROUP", "TEXT_POKE", "AUX_OUTPUT_HW_ID", "CALLCHAIN_DEFERRED",
	TypeHeaderAttr: "HEADER_ATTR", "HEADER_EVENT_TYPE", "HEADER_TRACING_DATA", "HEADER_BUILD_ID",
	"FINISHED_ROUND", "ID_INDEX", "AUXTRACE_INFO", "AUXTRACE", "AUXTRACE_ERROR", "THREAD_MAP",
	"CPU_MAP", "STAT_CONFIG", "STAT", "STAT_ROUND", "EVENT_UPDATE", "TIME_CONV", "HEADER_FEATURE",
	"COMPRESSED", "FINISHED_INIT", "COMPRESSED2", "BPF_METADATA", "SCHEDSTAT_CPU", "SCHEDSTAT_DOMAIN",
}

// String returns the C name without PERF_RECORD_, such as "MMAP2".
func (t Type) String() string {
	if t.known() {
		return typeNames[t]
	}
	return fmt.Sprintf("TYPE_%d", uint32(t))
}

func (t Type) known() bool { return t < Type(len(typeNames)) && typeNames[t] != "" }

// fromKernel reports whether records of this type belong to an event.
func (t Type) fromKernel() bool { return t < TypeHeaderAttr }

// Unknown is a record that this package does not decode: one whose type it
// does not know or need, or a damaged one.
type Unknown struct {
	_ [0]func()
	RecordHeader
	Data []byte // all that follows the 8-byte header, any trailer included
}

func (r *Unknown) decode(c *cursor, _ *decoder) { r.Data = c.rest() }

func (r *Unknown) encode(e *encoder, _ *layout) (Type, uint16) {
	e.check(r.Type != 0, "an Unknown record needs a Type")
	e.b = append(e.b, r.Data...)
	return r.Type, 0
}

// Clone returns a copy of rec that stays valid after the next call of
// [Reader.Next]. The copy shares the Event, which does not change.
func Clone[R Record](rec R) R {
	src := reflect.ValueOf(rec)
	if !src.IsValid() || src.Kind() != reflect.Pointer || src.IsNil() {
		return rec
	}
	if s, ok := any(rec).(*Sample); ok {
		dst := new(Sample)
		dst.set(s)
		return any(dst).(R)
	}
	dst := reflect.New(src.Type().Elem())
	dst.Elem().Set(src.Elem())
	switch r := dst.Interface().(type) {
	case *Read:
		unshare(&r.Values.Counters)
	case *CallchainDeferred:
		unshare(&r.Callchain)
	case *Namespaces:
		unshare(&r.Links)
	case *TextPoke:
		unshare(&r.Old, &r.New)
	case *IDIndex:
		unshare(&r.Entries)
	case *AuxtraceInfo:
		unshare(&r.Priv)
	case *Auxtrace:
		unshare(&r.Data)
	case *Unknown:
		unshare(&r.Data)
	}
	return dst.Interface().(R)
}

func unshare[T any](fields ...*[]T) {
	for _, f := range fields {
		*f = slices.Clone(*f)
	}
}

// set makes s a copy of src, in the memory that the slices of s have.
func (s *Sample) set(src *Sample) {
	old := *s
	*s = *src
	s.Read.Counters = refill(old.Read.Counters, src.Read.Counters)
	s.Callchain = refill(old.Callchain, src.Callchain)
	s.Raw = refill(old.Raw, src.Raw)
	s.Branches = refill(old.Branches, src.Branches)
	s.UserRegs.Values = refill(old.UserRegs.Values, src.UserRegs.Values)
	s.UserStack = refill(old.UserStack, src.UserStack)
	s.IntrRegs.Values = refill(old.IntrRegs.Values, src.IntrRegs.Values)
	s.Aux = refill(old.Aux, src.Aux)
}

func refill[T any](dst, src []T) []T {
	if dst == nil {
		return slices.Clone(src)
	}
	return append(dst[:0], src...)
}

package armspe

import "fmt"

// A Record describes one sampled operation. A field is zero unless its bit is
// set in Has.
type Record struct {
	Offset int64 // of the first packet in the trace
	Has    Fields

	PC uint64 // the address of the instruction
	EL int    // its exception level: 0 is user code; valid with HasPC

	Op       Op
	Subclass uint8 // the payload of the operation packet; valid with HasOp
	Events   Events

	Target     uint64 // where a branch goes
	PrevTarget uint64 // where the last taken branch before it went
	DataAddr   uint64 // the virtual address of a load or store, without its tag
	PhysAddr   uint64
	Source     Source

	// Latencies are in cycles. Latency runs from dispatch to completion and
	// includes the other two.
	Latency, IssueLatency, TranslationLatency int

	// Context is the value of CONTEXTIDR, where Linux may keep the thread ID.
	// It is zero if the kernel has not written the register. Of two context
	// packets, that of EL2 counts unless it holds zero.
	Context uint32

	Ticks uint64 // the generic timer's count
}

// Fields is a set of the fields of a [Record].
type Fields uint16

// The fields, each named for the packet that fills it.
const (
	HasPC Fields = 1 << iota
	HasOp
	HasEvents
	HasTarget
	HasPrevTarget
	HasDataAddr
	HasPhysAddr
	HasSource
	HasLatency
	HasIssueLatency
	HasTranslationLatency
	HasContext
	HasTicks
)

// add stores a packet's payload. It ignores indexes that it does not know.
func (r *Record) add(p Packet) {
	v := p.Payload
	switch p.Kind {
	case PacketTimestamp:
		r.Ticks, r.Has = v, r.Has|HasTicks
	case PacketEvents:
		r.Events, r.Has = Events(v), r.Has|HasEvents
	case PacketSource:
		r.Source, r.Has = Source(v), r.Has|HasSource
	case PacketOp:
		r.Op, r.Subclass, r.Has = opOf(p.Index, uint8(v)), uint8(v), r.Has|HasOp
	case PacketContext:
		if p.Index == contextEL1 && r.Context == 0 || p.Index == contextEL2 && (v != 0 || r.Context == 0) {
			r.Context, r.Has = uint32(v), r.Has|HasContext
		}
	case PacketAddress:
		switch p.Index {
		case addressPC:
			r.PC, r.EL, r.Has = codeAddr(v), level(v), r.Has|HasPC
		case addressTarget:
			r.Target, r.Has = codeAddr(v), r.Has|HasTarget
		case addressPrevTarget:
			r.PrevTarget, r.Has = codeAddr(v), r.Has|HasPrevTarget
		case addressData:
			r.DataAddr, r.Has = dataAddr(v), r.Has|HasDataAddr
		case addressPhys:
			r.PhysAddr, r.Has = v&addrBits, r.Has|HasPhysAddr
		}
	case PacketCounter:
		switch p.Index {
		case counterTotal:
			r.Latency, r.Has = int(v), r.Has|HasLatency
		case counterIssue:
			r.IssueLatency, r.Has = int(v), r.Has|HasIssueLatency
		case counterTranslation:
			r.TranslationLatency, r.Has = int(v), r.Has|HasTranslationLatency
		}
	}
}

// An address packet has room for only 56 bits of the address.
const addrBits uint64 = 1<<56 - 1

func level(payload uint64) int { return int(payload >> 61 & 3) }

// codeAddr restores the top byte, which is all ones in Linux's kernel: at EL1
// or EL2 in the non-secure state.
func codeAddr(payload uint64) uint64 {
	if el := level(payload); payload>>63 == 1 && (el == 1 || el == 2) {
		return payload | ^addrBits
	}
	return payload & addrBits
}

// dataAddr replaces the tag with the top byte that the address implies.
func dataAddr(payload uint64) uint64 {
	if payload>>52&0xf == 0xf {
		return payload | ^addrBits
	}
	return payload & addrBits
}

// An Op is a kind of operation.
type Op uint8

// The kinds of operation.
const (
	OpUnknown Op = iota
	OpOther      // neither a memory access nor a branch
	OpLoad
	OpStore
	OpBranch // also a return from an exception
)

func opOf(class int, subclass uint8) Op {
	switch class {
	case classOther:
		return OpOther
	case classMemory:
		return OpLoad + Op(subclass&1)
	case classBranch:
		return OpBranch
	}
	return OpUnknown
}

// String returns "other", "load", "store", "branch" or "unknown".
func (o Op) String() string {
	names := [...]string{"unknown", "other", "load", "store", "branch"}
	if int(o) < len(names) {
		return names[o]
	}
	return fmt.Sprintf("Op(%d)", o)
}

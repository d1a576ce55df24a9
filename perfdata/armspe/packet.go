package armspe

import (
	"encoding/binary"
	"fmt"
	"strings"
)

// A Packet is the smallest unit of a trace.
type Packet struct {
	Offset int64 // in the trace
	Size   int   // in bytes, with the header
	Kind   PacketKind

	// Index tells which address, counter or context register the packet holds,
	// or the class of an operation.
	Index   int
	Payload uint64 // for PacketBad, the byte itself
}

// A PacketKind says what a packet holds.
type PacketKind uint8

// The kinds of packet.
const (
	PacketBad     PacketKind = iota // a byte that starts no packet
	PacketPadding                   // zero bytes, or an alignment packet
	PacketEnd
	PacketTimestamp
	PacketAddress
	PacketCounter
	PacketContext
	PacketOp
	PacketEvents
	PacketSource
)

// Indexes of address, counter, context and operation packets.
const (
	addressPC, addressTarget, addressData, addressPhys, addressPrevTarget = 0, 1, 2, 3, 4

	counterTotal, counterIssue, counterTranslation = 0, 1, 2

	contextEL1, contextEL2 = 0, 1

	classOther, classMemory, classBranch = 0, 1, 2
)

// A header is what the last byte of a packet's header says.
type header struct {
	kind    PacketKind
	index   uint8
	payload uint8 // its size in bytes
}

var headers = func() (table [256]header) {
	for b := range uint8(0xc0) {
		h := header{payload: 1 << (b >> 4 & 3)}
		switch {
		case b == 0x00:
			h = header{kind: PacketPadding}
		case b == 0x01:
			h = header{kind: PacketEnd}
		case b == 0x71:
			h.kind = PacketTimestamp
		case b&0xcf == 0x42:
			h.kind = PacketEvents
		case b&0xcf == 0x43:
			h.kind = PacketSource
		case b&0xfc == 0x64:
			h.kind, h.index = PacketContext, b&3
		case b&0xfc == 0x48:
			h.kind, h.index = PacketOp, b&3
		case b&0xf8 == 0xb0:
			h.kind, h.index = PacketAddress, b&7
		case b&0xf8 == 0x98:
			h.kind, h.index = PacketCounter, b&7
		default:
			continue
		}
		table[b] = h
	}
	return table
}()

// parsePacket decodes the packet at the start of b, which is at off in its
// trace. The size of the result is 0 if b does not hold all of the packet.
func parsePacket(b []byte, off int64) Packet {
	if len(b) == 0 {
		return Packet{}
	}
	h, start := headers[b[0]], 1
	if b[0]&0xfc == 0x20 { // the first byte of an extended header
		if len(b) < 2 {
			return Packet{}
		}
		switch next := headers[b[1]]; next.kind {
		case PacketAddress, PacketCounter:
			h, start = next, 2
			h.index |= b[0] & 3 << 3
		case PacketPadding:
			align := int64(2) << (b[0] & 3)
			if size := int(align - off%align); size <= len(b) {
				return Packet{Offset: off, Size: size, Kind: PacketPadding}
			}
			return Packet{}
		}
	}
	p := Packet{Offset: off, Size: start + int(h.payload), Kind: h.kind, Index: int(h.index)}
	if p.Size > len(b) {
		return Packet{}
	}
	switch payload := b[start:p.Size]; {
	case len(payload) == 8:
		p.Payload = binary.LittleEndian.Uint64(payload)
	case h.kind == PacketBad:
		p.Payload = uint64(b[0])
	case h.kind == PacketPadding:
		for p.Size < len(b) && b[p.Size] == 0 {
			p.Size++
		}
	default:
		for i, c := range payload {
			p.Payload |= uint64(c) << (8 * i)
		}
	}
	return p
}

// String describes the packet in one line, such as "issue-latency 4".
func (p Packet) String() string {
	switch p.Kind {
	case PacketPadding:
		return "padding"
	case PacketEnd:
		return "end"
	case PacketTimestamp:
		return fmt.Sprintf("timestamp %d", p.Payload)
	case PacketAddress:
		return describeAddress(p.Index, p.Payload)
	case PacketCounter:
		names := [...]string{counterTotal: "total", counterIssue: "issue", counterTranslation: "translation"}
		if uint(p.Index) < uint(len(names)) {
			return fmt.Sprintf("%s-latency %d", names[p.Index], p.Payload)
		}
		return fmt.Sprintf("counter[%d] %d", p.Index, p.Payload)
	case PacketContext:
		if p.Index == contextEL1 || p.Index == contextEL2 {
			return fmt.Sprintf("context %d el%d", p.Payload, p.Index+1)
		}
		return fmt.Sprintf("context[%d] %d", p.Index, p.Payload)
	case PacketOp:
		return describeOp(p.Index, uint8(p.Payload))
	case PacketEvents:
		return "events " + Events(p.Payload).String()
	case PacketSource:
		return fmt.Sprintf("source %d", p.Payload)
	}
	return fmt.Sprintf("bad byte %#02x", p.Payload)
}

func describeAddress(index int, v uint64) string {
	code := func(name string) string {
		return fmt.Sprintf("%s %#x el%d ns=%d", name, codeAddr(v), level(v), v>>63)
	}
	switch index {
	case addressPC:
		return code("pc")
	case addressTarget:
		return code("target")
	case addressPrevTarget:
		return code("previous-target")
	case addressData:
		return fmt.Sprintf("data %#x tag=%#x", dataAddr(v), v>>56)
	case addressPhys:
		return fmt.Sprintf("physical %#x ns=%d checked=%d tag=%#x", v&addrBits, v>>63, v>>62&1, v>>56&15)
	}
	return fmt.Sprintf("address[%d] %#x", index, v)
}

// An opTrait is a property of the operations of one class whose subclass byte
// has the given bits.
type opTrait struct {
	class      int
	mask, bits uint8
	name       string
}

var opTraits = []opTrait{
	{classOther, 0x01, 0x01, "conditional"},
	{classOther, 0x89, 0x08, "sve"},
	{classOther, 0x8b, 0x0a, "floating-point"},
	{classOther, 0x8d, 0x0c, "predicated"},

	{classMemory, 0xfe, 0x00, "general-register"},
	{classMemory, 0xfe, 0x04, "simd"},
	{classMemory, 0xfe, 0x10, "unspecified-register"},
	{classMemory, 0xfe, 0x14, "memory-tag"},
	{classMemory, 0xfe, 0x20, "memcpy"},
	{classMemory, 0xff, 0x25, "memset"},
	{classMemory, 0xfe, 0x30, "system-register"},
	{classMemory, 0xe6, 0x06, "atomic"},
	{classMemory, 0xea, 0x0a, "exclusive"},
	{classMemory, 0xf2, 0x12, "acquire-release"},
	{classMemory, 0x0a, 0x08, "sve"},
	{classMemory, 0x0e, 0x0c, "predicated"},
	{classMemory, 0x8a, 0x88, "scatter-gather"},

	{classBranch, 0x01, 0x01, "conditional"},
	{classBranch, 0x02, 0x02, "indirect"},
	{classBranch, 0x04, 0x04, "guarded-stack"},
	{classBranch, 0x18, 0x08, "call"},
	{classBranch, 0x18, 0x10, "return"},
}

func describeOp(class int, subclass uint8) string {
	op := opOf(class, subclass)
	if op == OpUnknown {
		return fmt.Sprintf("op[%d] %#x", class, subclass)
	}
	words := []string{"op", op.String()}
	for _, t := range opTraits {
		if t.class != class || subclass&t.mask != t.bits {
			continue
		}
		words = append(words, t.name)
		if t.name == "sve" {
			words = append(words, fmt.Sprintf("%d-bit", 32<<(subclass>>4&7)))
		}
	}
	return strings.Join(words, " ")
}

package printfmt

import (
	"encoding/binary"
	"net/netip"
	"strconv"
	"strings"
)

// pointer returns what %p and its extensions make of x, or nil.
func (p *Program) pointer(v *verb, x *expr) text {
	switch ext := v.conversion[1:]; ext {
	case "", "x", "K":
		return v.padded(plainPointer(x.number))
	case "s", "f":
		return v.padded(p.symbol(x.number, false))
	case "S", "F", "B", "SR":
		return v.padded(p.symbol(x.number, true))
	case "h", "hC", "hD", "hN":
		length := constant(cInt, 1)
		if v.width != nil {
			length.number = v.width
		}
		return printHex(x, length, map[string]string{"h": " ", "hC": ":", "hD": "-"}[ext])
	default:
		size, show := p.shapeOf(ext)
		if show == nil || x.memory == nil {
			return nil
		}
		return v.padded(func(e *env, b []byte) []byte {
			data := x.memory(e)
			if len(data) < size {
				e.failed = true
				return b
			}
			return show(b, data)
		})
	}
}

func plainPointer(x number) text {
	if x == nil {
		return nil
	}
	return func(e *env, b []byte) []byte {
		addr := x(e)
		if addr == 0 {
			return append(b, "(nil)"...)
		}
		return appendHex(b, addr)
	}
}

func (p *Program) symbol(x number, withOffset bool) text {
	if x == nil {
		return nil
	}
	p.named = append(p.named, x)
	return func(e *env, b []byte) []byte {
		addr := x(e)
		name, offset := e.names(addr)
		switch {
		case name == "":
			return appendHex(b, addr)
		case withOffset:
			return appendHex(append(append(b, name...), '+'), offset)
		}
		return append(b, name...)
	}
}

// shapeOf returns how an extension shows what a pointer points at, and the least
// size of that. The function is nil for an unknown extension.
func (p *Program) shapeOf(ext string) (size int, show func(b, data []byte) []byte) {
	switch ext {
	case "M":
		return 6, func(b, data []byte) []byte { return appendBytes(b, data[:6], 1, ":") }
	case "m":
		return 6, func(b, data []byte) []byte { return appendBytes(b, data[:6], 1, "") }
	case "I4":
		return 4, func(b, data []byte) []byte { return netip.AddrFrom4([4]byte(data)).AppendTo(b) }
	case "I6":
		return 16, func(b, data []byte) []byte { return appendBytes(b, data[:16], 2, ":") }
	case "I6c":
		return 16, func(b, data []byte) []byte { return netip.AddrFrom16([16]byte(data)).AppendTo(b) }
	case "U", "Ub":
		return 16, appendUUID
	case "IS", "ISc", "ISp", "ISpc", "IScp":
		port, compressed := strings.Contains(ext, "p"), strings.Contains(ext, "c")
		return 8, func(b, data []byte) []byte { return p.appendSockaddr(b, data, port, compressed) }
	}
	return 0, nil
}

func appendUUID(b, data []byte) []byte {
	b = append(appendBytes(b, data[:4], 4, ""), '-')
	b = append(appendBytes(b, data[4:10], 2, "-"), '-')
	return appendBytes(b, data[10:16], 6, "")
}

// appendSockaddr appends a struct sockaddr_in or sockaddr_in6.
func (p *Program) appendSockaddr(b, data []byte, port, compressed bool) []byte {
	const inet, inet6 = 2, 10
	switch family := p.format.ByteOrder.Uint16(data); {
	case family == inet:
		b = netip.AddrFrom4([4]byte(data[4:])).AppendTo(b)
	case family == inet6 && len(data) >= 24:
		if port {
			b = append(b, '[')
		}
		if compressed {
			b = netip.AddrFrom16([16]byte(data[8:])).AppendTo(b)
		} else {
			b = appendBytes(b, data[8:24], 2, ":")
		}
		if port {
			b = append(b, ']')
		}
	default:
		return append(b, "(einval)"...) // as the kernel has it
	}
	if port {
		b = strconv.AppendUint(append(b, ':'), uint64(binary.BigEndian.Uint16(data[2:])), 10)
	}
	return b
}

// word returns the number in b, which has 1, 2, 4 or 8 bytes.
func word(b []byte, order binary.ByteOrder) uint64 {
	switch len(b) {
	case 2:
		return uint64(order.Uint16(b))
	case 4:
		return uint64(order.Uint32(b))
	case 8:
		return order.Uint64(b)
	}
	return uint64(b[0])
}

package capture

import (
	"encoding/binary"

	"github.com/perfsym/perfsym/perfdata"
)

// A layout finds the fields that all records of a recording have, so that they
// can be passed on without being decoded.
//
//	a sample:   header | IP | thread | time | [addr] | [ID] | CPU | ...
//	any other:  header | ... | thread | time | [ID] | CPU
type layout struct{ addr, id bool }

func typeOf(record []byte) perfdata.Type { return perfdata.Type(binary.NativeEndian.Uint32(record)) }

// fromThread returns the part of a record that starts with its thread.
func (l layout) fromThread(record []byte) []byte {
	switch {
	case typeOf(record) == perfdata.TypeSample:
		return record[recordHeaderSize+8:]
	case l.id:
		return record[len(record)-4*8:]
	}
	return record[len(record)-3*8:]
}

func (l layout) thread(record []byte) (pid, tid int) {
	b := l.fromThread(record)
	return int(binary.NativeEndian.Uint32(b)), int(binary.NativeEndian.Uint32(b[4:]))
}

func (l layout) time(record []byte) uint64 {
	return binary.NativeEndian.Uint64(l.fromThread(record)[8:])
}

// fromID returns the part of a record that starts with its event's ID.
func (l layout) fromID(record []byte) []byte {
	if l.addr && typeOf(record) == perfdata.TypeSample {
		return l.fromThread(record)[3*8:]
	}
	return l.fromThread(record)[2*8:]
}

// forked decodes the body of a FORK record.
func forked(record []byte) (pid, parent, tid int) {
	order, body := binary.NativeEndian, record[recordHeaderSize:]
	return int(order.Uint32(body)), int(order.Uint32(body[4:])), int(order.Uint32(body[8:]))
}

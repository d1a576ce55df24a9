package capture

import (
	"encoding/binary"
	"slices"

	"github.com/perfsym/perfsym/perfdata"
)

// maxIDs is about how many IDs fit in the record that describes an event in the
// pipe form. An event has one for each thread and CPU, which can be more.
const maxIDs = 8000

// aliases make records carry the first ID of their event, so that the stream
// need not list the others.
type aliases struct {
	first  map[uint64]uint64 // nil if the stream can list them all
	record []byte
}

// init shortens the events' lists of IDs, if it must. A lone event's records
// have no ID.
func (a *aliases) init(events []*perfdata.Event) {
	if len(events) == 1 || !slices.ContainsFunc(events, func(e *perfdata.Event) bool { return len(e.IDs) > maxIDs }) {
		return
	}
	a.first = make(map[uint64]uint64)
	for _, e := range events {
		for _, id := range e.IDs {
			a.first[id] = e.IDs[0]
		}
		e.IDs = e.IDs[:1]
	}
}

// apply returns a record of the kernel with an ID that the stream lists. The
// result is valid until the next call.
func (a *aliases) apply(record []byte) []byte {
	if a.first == nil {
		return record
	}
	order := binary.NativeEndian
	a.record = append(a.record[:0], record...)
	id := a.record[len(record)-2*8:] // a trailer ends with the ID and the CPU
	if perfdata.Type(order.Uint32(record)) == perfdata.TypeSample {
		id = a.record[recordHeaderSize+3*8:] // after the IP, the thread and the time
	}
	order.PutUint64(id, a.first[order.Uint64(id)])
	return a.record
}

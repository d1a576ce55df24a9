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

// init shortens the events' lists of IDs, if it must and can. A lone event needs
// no list, and the counts in samples need their own IDs.
func (a *aliases) init(events []*perfdata.Event) {
	if len(events) == 1 || !slices.ContainsFunc(events, func(e *perfdata.Event) bool { return len(e.IDs) > maxIDs }) {
		return
	}
	if slices.ContainsFunc(events, func(e *perfdata.Event) bool { return e.Attr.SampleType&perfdata.SampleRead != 0 }) {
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
func (a *aliases) apply(l layout, record []byte) []byte {
	if a.first == nil {
		return record
	}
	order := binary.NativeEndian
	a.record = append(a.record[:0], record...)
	id := l.fromID(a.record)
	order.PutUint64(id, a.first[order.Uint64(id)])
	return a.record
}

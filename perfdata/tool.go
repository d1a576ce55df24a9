package perfdata

import "github.com/perfsym/perfsym/buildid"

// FinishedRound is a PERF_RECORD_FINISHED_ROUND record: the recorder has been
// through all its ring buffers once more. No later record is older than any
// record before the previous FinishedRound.
type FinishedRound struct {
	_ [0]func()
	RecordHeader
}

func (*FinishedRound) decode(*cursor, *decoder) {}

func (*FinishedRound) encode(*encoder, *layout) (Type, uint16) { return TypeFinishedRound, 0 }

// FinishedInit is a PERF_RECORD_FINISHED_INIT record. It ends the records that
// describe the state before the recording began.
type FinishedInit struct {
	_ [0]func()
	RecordHeader
}

func (*FinishedInit) decode(*cursor, *decoder) {}

func (*FinishedInit) encode(*encoder, *layout) (Type, uint16) { return TypeFinishedInit, 0 }

// BuildIDRecord is a PERF_RECORD_HEADER_BUILD_ID record: a [BuildID] that
// arrives among the other records. A [Reader] also adds it to its [Info].
type BuildIDRecord struct {
	_ [0]func()
	RecordHeader
	ID   buildid.ID
	Path string
}

func (r *BuildIDRecord) decode(c *cursor, _ *decoder) {
	sized := r.takeMisc(misc15)
	r.PID = c.id()
	if b := c.bytes(buildIDSize + 4); b != nil {
		n := byte(buildIDSize)
		if sized {
			n = min(n, b[buildIDSize])
		}
		r.ID = buildid.ID(b[:n])
	}
	r.Path = c.name()
}

func (r *BuildIDRecord) encode(e *encoder, _ *layout) (Type, uint16) {
	id, n := paddedID(r.ID)
	e.ids(r.PID)
	e.b = append(append(e.b, id[:]...), n, 0, 0, 0)
	e.name(r.Path)
	e.zeros(4) // keeps the records after it aligned
	// A 20-byte ID may be a padded shorter one, so it does not state its size.
	return TypeHeaderBuildID, bit[uint16](n != buildIDSize, misc15)
}

func (r *BuildIDRecord) entry() BuildID {
	return BuildID{Mode: r.Mode, PID: r.PID, ID: r.ID, Path: r.Path}
}

// IDIndex is a PERF_RECORD_ID_INDEX record. It says where each of the events'
// IDs was opened.
type IDIndex struct {
	_ [0]func()
	RecordHeader
	Entries []IDIndexEntry
}

// An IDIndexEntry describes one of an event's IDs.
type IDIndexEntry struct {
	ID       uint64
	Index    int // the number of the ring buffer
	CPU, TID int

	// For an event of a guest, the PID of its machine and the virtual CPU.
	MachinePID, VCPU int
}

func (r *IDIndex) decode(c *cursor, _ *decoder) {
	num := func() int { return int(int32(c.u64())) }
	for range c.count(c.u64(), 32) {
		r.Entries = append(r.Entries, IDIndexEntry{ID: c.u64(), Index: num(), CPU: num(), TID: num()})
	}
	if c.left() >= 16*len(r.Entries) {
		for i := range r.Entries {
			r.Entries[i].MachinePID, r.Entries[i].VCPU = num(), num()
		}
	}
}

func (r *IDIndex) encode(e *encoder, _ *layout) (Type, uint16) {
	guest := false
	e.u64(uint64(len(r.Entries)))
	for _, x := range r.Entries {
		e.u64(x.ID, uint64(x.Index), uint64(x.CPU), uint64(x.TID))
		guest = guest || x.MachinePID != 0 || x.VCPU != 0
	}
	if guest {
		for _, x := range r.Entries {
			e.u64(uint64(x.MachinePID), uint64(x.VCPU))
		}
	}
	return TypeIDIndex, 0
}

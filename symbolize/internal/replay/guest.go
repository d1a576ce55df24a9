package replay

import (
	"strconv"

	"github.com/perfsym/perfsym/internal/records"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
)

// OfGuest reports whether a record is about a virtual machine, whose process IDs
// and addresses are not those of the host.
func OfGuest(rec perfdata.Record) bool { return records.IsGuest(rec.Header().Mode) }

// TaskOf is [State.Task] for the thread of a sample.
//
// A guest's sample has the IDs of the host's thread that ran it or, after "perf
// inject --guest-data", the guest's own. So it may be of a known thread, but it
// never adds or replaces one.
func (s *State) TaskOf(h *perfdata.RecordHeader) *Task {
	if !records.IsGuest(h.Mode) || s.Machine.Has(h.PID, h.TID) {
		return s.Task(h.PID, h.TID)
	}
	if s.guest.Thread == nil || s.guest.Thread.PID != h.PID || s.guest.Thread.TID != h.TID {
		space := new(maps.Space)
		thread := &maps.Thread{PID: h.PID, TID: h.TID, Comm: ":" + strconv.Itoa(h.TID)}
		s.guest = Task{Thread: thread, Space: space, JIT: s.JIT.Untracked(h.PID, space)}
	}
	return &s.guest
}

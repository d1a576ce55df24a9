package waits

import (
	"encoding/binary"

	"github.com/perfsym/perfsym/perfdata"
)

// SummedTime is the least of the made-up times that "perf record --off-cpu" gives
// the waits that it has summed up, to put them after all other records.
const SummedTime = 0xffffffff << 32

// Unpack fills in a sample of "perf record --off-cpu" from its raw bytes, where
// perf has put everything since version 6.16:
//
//	pid, tid (u32)   nanoseconds   count   call chain   cgroup
//
// It leaves alone a sample of the older layout, which has ordinary fields, and
// reports false if the bytes are too few.
func Unpack(s *perfdata.Sample, order binary.ByteOrder) bool {
	if s.Event.Attr.SampleType&perfdata.SampleRaw == 0 {
		return true
	}
	const header = 24
	raw := s.Raw
	if len(raw) < header || order.Uint64(raw[16:]) > uint64(len(raw)-header)/8 {
		return false
	}
	s.PID, s.TID, s.Period = int(int32(order.Uint32(raw))), int(int32(order.Uint32(raw[4:]))), order.Uint64(raw[8:])
	count := order.Uint64(raw[16:])
	s.Mode, s.IP, s.Raw, s.Callchain = perfdata.ModeUser, 0, s.Raw[:0], s.Callchain[:0]
	for raw = raw[header:]; count > 0; raw, count = raw[8:], count-1 {
		addr := order.Uint64(raw)
		s.Callchain = append(s.Callchain, addr)
		if s.IP == 0 && addr < perfdata.ContextMax {
			s.IP = addr
		}
	}
	if len(raw) >= 8 {
		s.Cgroup = order.Uint64(raw)
	}
	return true
}

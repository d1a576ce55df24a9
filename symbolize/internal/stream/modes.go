package stream

import "github.com/perfsym/perfsym/perfdata"

// modes mends the maps that "perf inject --mmap2-buildids" writes. In version 6.12
// it gives the mode of a guest to a host's map that it first meets in the call chain
// of a kernel sample.
type modes struct {
	injected bool // the kernel's map has the form that perf inject gives it
	guests   bool // some other record shows that the recording has a guest
}

// mend is given the records that are no samples, in order.
func (m *modes) mend(rec perfdata.Record) {
	h := rec.Header()
	mmap, isMap := rec.(*perfdata.Mmap)
	switch {
	case isMap && h.Mode == perfdata.ModeKernel:
		m.injected = m.injected || mmap.Path == "[kernel.kallsyms]" && mmap.PgOff == 0 && mmap.Addr != 0
	case isMap && h.Mode == perfdata.ModeGuestUser && m.injected && !m.guests:
		h.Mode = perfdata.ModeUser
	case h.Mode == perfdata.ModeGuestUser, h.Mode == perfdata.ModeGuestKernel:
		m.guests = true
	}
}

package capture

import (
	"encoding/binary"
	"time"

	"golang.org/x/sys/unix"

	"github.com/perfsym/perfsym/perfdata"
)

// forward writes one record of the kernel, and decodes no more than it must.
func (r *recorder) forward(record []byte) error {
	if !r.wants(record) {
		return nil
	}
	if r.keeper != nil {
		r.keeper.note(r.layout, record)
	}
	order, body := binary.NativeEndian, record[recordHeaderSize:]
	switch typeOf(record) {
	case perfdata.TypeSample:
		r.stream.samples.Add(1)
	case perfdata.TypeLost:
		r.stream.lost.Add(int64(order.Uint64(body[8:])))
	case perfdata.TypeLostSamples:
		r.stream.lost.Add(int64(order.Uint64(body)))
	case perfdata.TypeMmap, perfdata.TypeMmap2:
		var err error
		if record, err = r.identify(record); err != nil {
			return err
		}
	}
	return r.out.WriteRaw(r.aliases.apply(r.layout, record))
}

func (r *recorder) wants(record []byte) bool {
	if typ := typeOf(record); r.sampled != nil && (typ == perfdata.TypeSample || typ == perfdata.TypeSwitch) {
		if _, tid := r.layout.thread(record); !r.sampled(tid) {
			return false
		}
	}
	return r.doubles == nil || !r.doubles.repeats(r.layout, record)
}

// identify returns the record of a mapping with the build ID of its code, if
// there is one. An old record has no room for it, so it goes to the header.
func (r *recorder) identify(record []byte) (_ []byte, err error) {
	m := decodeMmap(record)
	if !m.Data && m.BuildID == "" {
		r.ids.complete(&m, r.wallTime(record))
		switch {
		case m.BuildID == "":
		case typeOf(record) == perfdata.TypeMmap2:
			record = withBuildID(record, m.BuildID)
		case isFile(m.Path) && r.ids.firstAt(m.Path):
			err = r.out.AddBuildID(perfdata.BuildID{Mode: perfdata.ModeUser, PID: -1, ID: m.BuildID, Path: m.Path})
		}
	}
	if r.keeper != nil {
		r.keeper.noteMapping(&m)
	}
	return record, err
}

// wallTime returns when a record was written, or failing that the present.
func (r *recorder) wallTime(record []byte) time.Time {
	var age time.Duration
	if now, ok := r.now(); ok {
		age = time.Duration(now - r.layout.time(record))
	}
	return time.Now().Add(-age)
}

// isExec reports whether a COMM record is that of an exec.
func isExec(record []byte) bool {
	return binary.NativeEndian.Uint16(record[miscAt:])&unix.PERF_RECORD_MISC_COMM_EXEC != 0
}

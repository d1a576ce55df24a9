package replay

import (
	"context"
	"sync"

	"github.com/perfsym/perfsym/internal/records"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/jit"
)

// Survey returns a function for [jit.Config.Survey] that reads the recording
// which open gives.
func Survey(open func() (*perfdata.Reader, error)) func() *jit.Survey {
	return func() *jit.Survey {
		r, err := open()
		if err != nil {
			return nil
		}
		defer r.Close()
		s := new(jit.Survey)
		for rec, err := range r.All() {
			if err != nil {
				break // the main reading reports it
			}
			switch rec := rec.(type) {
			case *perfdata.Mmap:
				if Kind(rec) == maps.Anon {
					s.Add(rec.PID, rec.Addr, rec.Len)
				}
			case *perfdata.Fork:
				s.Fork(rec.PID, rec.PPID)
			}
		}
		return s
	}
}

// Scan returns a function for the field Scan of an evidence.Recording that reads the recording
// which open gives, once.
func Scan(ctx context.Context, open func(*perfdata.Options) (*perfdata.Reader, error)) func() uint64 {
	return sync.OnceValue(func() (last uint64) {
		r, err := open(&perfdata.Options{FileOrder: true})
		if err != nil {
			return 0
		}
		defer r.Close()
		for rec, err := range r.All() {
			if err != nil || ctx.Err() != nil {
				break // the main reading reports it, and an earlier sample gives a bound too
			}
			if s, ok := rec.(*perfdata.Sample); ok && s.Time < records.MaxTime {
				last = max(last, s.Time)
			}
		}
		return last
	})
}

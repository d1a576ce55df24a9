package replay

import (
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

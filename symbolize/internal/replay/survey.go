package replay

import (
	"context"
	"iter"
	"sync"

	"github.com/perfsym/perfsym/internal/records"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/jit"
)

// A Reopener opens a recording once more, to learn what lies ahead in it.
type Reopener func(*perfdata.Options) (*perfdata.Reader, error)

// all yields the records that can be read. The main reading reports any error.
func (open Reopener) all(ctx context.Context, o *perfdata.Options) iter.Seq[perfdata.Record] {
	return func(yield func(perfdata.Record) bool) {
		r, err := open(o)
		if err != nil {
			return
		}
		defer r.Close()
		for rec, err := range r.All() {
			if err != nil || ctx.Err() != nil || !yield(rec) {
				return
			}
		}
	}
}

// Survey returns a function for [jit.Config.Survey].
func (open Reopener) Survey(ctx context.Context) func() *jit.Survey {
	return func() *jit.Survey {
		s := new(jit.Survey)
		for rec := range open.all(ctx, nil) {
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

// Scan returns a function for the field Scan of an evidence.Recording. It reads once.
func (open Reopener) Scan(ctx context.Context) func() uint64 {
	return sync.OnceValue(func() (last uint64) {
		for rec := range open.all(ctx, &perfdata.Options{FileOrder: true}) {
			if s, ok := rec.(*perfdata.Sample); ok && s.Time < records.MaxTime {
				last = max(last, s.Time)
			}
		}
		return last
	})
}

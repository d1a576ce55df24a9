package inject

import (
	"context"
	"errors"
	"io"
	"math"

	"github.com/perfsym/perfsym/internal/recording"
	"github.com/perfsym/perfsym/perfdata"
)

// rewrite copies a recording to dst with the plan's changes.
func (p *plan) rewrite(ctx context.Context, dst io.Writer, in *recording.Input) error {
	src, err := in.Records(nil)
	if err != nil {
		return err
	}
	defer src.Close()
	w, err := perfdata.NewWriter(dst, src.Info(), nil)
	if err != nil {
		return err
	}
	placements, dropped, number := p.placements, p.dropped, -1
	var rec perfdata.Mmap
	// add writes the placements up to the given time.
	add := func(until uint64) error {
		for ; len(placements) > 0 && placements[0].time <= until; placements = placements[1:] {
			rec = placements[0].record()
			if err := w.Write(&rec); err != nil {
				return err
			}
		}
		return nil
	}
	err = w.Copy(src, func(rec perfdata.Record) (keep bool, err error) {
		number++
		keep = len(dropped) == 0 || dropped[0] != number
		if !keep {
			dropped = dropped[1:]
		}
		// Of records with one time, a sample must see the added maps, and the
		// added maps must not come before the maps and forks that they follow.
		switch h := rec.Header(); {
		case h.Type == perfdata.TypeSample:
			err = add(h.Time)
		case h.Time != 0 && h.Time != math.MaxUint64:
			err = add(h.Time - 1)
		}
		return keep, errors.Join(err, ctx.Err())
	})
	if err != nil && !in.Survives(err) { // making the plan warned of it
		return err
	}
	return errors.Join(add(math.MaxUint64), w.Close())
}

// Arguments of mmap(2).
const (
	protReadExec = 0x5
	mapPrivate   = 0x2
)

// record returns the MMAP2 for pl. It maps just one function, even of a file
// with many, so it can cover nothing else.
func (pl *placement) record() perfdata.Mmap {
	m := perfdata.Mmap{Addr: pl.addr, Len: pl.size, Path: "//anon", Prot: protReadExec, Flags: mapPrivate}
	m.RecordHeader = perfdata.RecordHeader{Type: perfdata.TypeMmap2, Mode: perfdata.ModeUser, PID: pl.pid, TID: pl.pid, Time: pl.time}
	fn := pl.function
	if fn == nil {
		return m
	}
	f := fn.file
	m.Path, m.BuildID, m.PgOff = f.recorded, f.layout.BuildID, f.layout.Offset(fn.Map.Start)
	if fn == f.functions[len(f.functions)-1] {
		// perf's libunwind reads the tables, which follow the code, through
		// the maps.
		m.Len += min(f.layout.UnwindSize, pl.room)
	}
	return m
}

package symbolize_test

import (
	"bytes"
	"fmt"
	"io"
	"testing"
	"testing/fstest"

	"github.com/perfsym/perfsym/internal/batch"
	fx "github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

func TestStreamKeepsTheFramesThatProcessesShare(t *testing.T) {
	const processes, each = 200, 100 // samples, all at different offsets
	lib := makeELF(t, idOf("l"), "f", "g", "h", "i", "j")
	for _, programs := range []int{1, processes} {
		var stream bytes.Buffer
		w := testenv.Must(perfdata.NewWriter(&stream, fx.Info(true), &perfdata.WriterOptions{Pipe: true}))
		root := fstest.MapFS{}
		for pid := 1; pid <= processes; pid++ {
			name, time := fmt.Sprint("lib", pid%programs), uint64(pid)*1e9
			root[name] = &fstest.MapFile{Data: lib.data}
			m := lib.mapped(uint64(pid)<<32, "/"+name, "")
			m.PID, m.TID, m.Time = pid, pid, time
			records := []perfdata.Record{m}
			for i := range uint64(each) {
				records = append(records, fx.Sample(time+1, pid, m.Addr+uint64(pid-1)*each+i))
			}
			for _, rec := range append(records, fx.Exit(time+2, pid), new(perfdata.FinishedRound)) {
				testenv.Check(t, w.Write(rec))
			}
		}
		testenv.Check(t, w.Close())
		r, err := symbolize.NewReader(t.Context(), &stream, &symbolize.Options{Root: root})
		testenv.Check(t, err)
		defer r.Close()
		var tables int
		var last batch.Table
		for src, b := relay.Batches(r), batch.New(batch.Moved); err == nil; last = b.Table {
			if err = src.Read(b, batch.Len); !b.Continues(&last) {
				tables++
			}
		}
		if s := r.Summary(); err != io.EOF || s.Named != processes*each || (tables == 1) != (programs == 1) {
			t.Errorf("%d programs took %d tables for %d names, and ended with %v", programs, tables, s.Named, err)
		}
	}
}

package symbolize_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"testing"
	"testing/fstest"

	"github.com/perfsym/perfsym/internal/batch"
	fx "github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/relay"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

// BenchmarkRead reads samples at so many addresses that the frame index does not
// fit the processor's cache. It shows what places and frameIndex.expect gain.
func BenchmarkRead(b *testing.B) {
	const samples, addresses, text = 1_000_000, 200_000, 0xffffffff81000000
	kernel := fx.Mmap(0, -1, text, 4*addresses, "[kernel.kallsyms]_text")
	kernel.Mode = perfdata.ModeKernel
	records, random := []perfdata.Record{kernel}, rand.New(rand.NewPCG(1, 1))
	for i := range uint64(samples) {
		s := fx.Sample(1+i, 7, text+4*random.Uint64N(addresses))
		s.Mode, s.Callchain = perfdata.ModeKernel, []uint64{perfdata.ContextKernel, s.IP}
		for depth := range uint64(12) { // the nearer the root, the fewer
			s.Callchain = append(s.Callchain, text+1+4*random.Uint64N(addresses/8>>depth))
		}
		records = append(records, s)
		if i%4096 == 0 {
			records = append(records, &perfdata.FinishedRound{})
		}
	}
	data := fx.Recording(b, fx.Info(true), records...)
	for b.Loop() {
		r, err := symbolize.NewReader(b.Context(), bytes.NewReader(data), &symbolize.Options{Root: fstest.MapFS{}})
		if err != nil {
			b.Fatal(err)
		}
		for src, rows := relay.Batches(r), batch.New(0); err == nil; {
			err = src.Read(rows, batch.Len)
		}
		if err != io.EOF {
			b.Fatal(err)
		}
		r.Close()
	}
}

package symbolize_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
	"testing/fstest"

	"github.com/perfsym/perfsym/internal/batch"
	fx "github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/fixture/samples"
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
		readBatches(b, data, &symbolize.Options{Root: fstest.MapFS{}}, 0)
	}
}

func readBatches(b *testing.B, data []byte, o *symbolize.Options, want batch.Details) {
	r, err := symbolize.NewReader(b.Context(), bytes.NewReader(data), o)
	if err != nil {
		b.Fatal(err)
	}
	defer r.Close()
	for src, rows := relay.Batches(r), batch.New(want); err == nil; {
		err = src.Read(rows, batch.Len)
	}
	if err != io.EOF {
		b.Fatal(err)
	}
}

// manyFunctions returns a recording of processes that each have one library at a
// place of their own, and take turns to be sampled in it.
func manyFunctions(b *testing.B, functions, processes int) ([]byte, *symbolize.Options) {
	const count = 500_000
	names := make([]string, functions)
	for i := range names {
		names[i] = fmt.Sprint("function", i)
	}
	lib, random := makeELF(b, idOf("l"), names...), rand.New(rand.NewPCG(1, 1))
	var records []perfdata.Record
	for i := range count {
		pid := 1 + i*processes/count
		base := uint64(pid) << 32
		if i%(count/processes) == 0 {
			m := fx.Mmap(uint64(i+1), pid, base, uint64(functions)*funcSize, "/lib.so")
			m.PgOff = lib.text
			records = append(records, m, &perfdata.FinishedRound{})
		}
		records = append(records, fx.Sample(uint64(i+1), pid, base+uint64(random.IntN(functions))*funcSize))
	}
	return fx.Recording(b, fx.Info(true), records...), &symbolize.Options{Root: fstest.MapFS{"lib.so": {Data: lib.data}}, NoLines: true}
}

// BenchmarkProcesses shows what twins gain, when frames are copied and when they are shared.
func BenchmarkProcesses(b *testing.B) {
	data, o := manyFunctions(b, 5000, 10_000)
	for name, want := range map[string]batch.Details{"copied": 0, "shared": batch.Moved} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				readBatches(b, data, o, want)
			}
		})
	}
}

// BenchmarkNext reads the names of more functions than fit the processor's cache. It
// shows what rowSource.expect gains.
func BenchmarkNext(b *testing.B) {
	data, o := manyFunctions(b, 100_000, 1)
	for b.Loop() {
		counts := make(map[string]int)
		for s := range samples.All(b, samples.NewReader(b, data, o)) {
			counts[s.Leaf.Name()]++
		}
	}
}

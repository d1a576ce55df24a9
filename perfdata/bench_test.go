package perfdata_test

import (
	"bytes"
	"io"
	"runtime"
	"testing"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
)

// manySamples returns a recording of n samples with short call chains.
func manySamples(t testing.TB, o *perfdata.WriterOptions, n, cpus int) []byte {
	var f memFile
	w, err := perfdata.NewWriter(&f, nil, o)
	testenv.Check(t, err)
	g, s := newGenerator(1), sample(0, 0)
	chain := g.words(24)
	const round = 4096
	for i := range n {
		perRing := round / cpus
		s.Time = uint64(1 + i/round*round + i%perRing*cpus + i%round/perRing)
		s.Callchain = chain[g.IntN(len(chain)):]
		testenv.Check(t, w.Write(s))
		if i%round == round-1 {
			testenv.Check(t, w.Write(new(perfdata.FinishedRound)))
		}
	}
	testenv.Check(t, w.Close())
	return f.b
}

func TestSamplesDoNotAllocate(t *testing.T) {
	const n = 100000
	for _, form := range []string{"file", "zstd-pipe"} {
		r := open(t, bytes.NewReader(manySamples(t, forms[form], n, 4)), nil)
		w, err := perfdata.NewWriter(io.Discard, r.Info(), nil)
		testenv.Check(t, err)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for rec, err := range r.All() {
			if err == nil {
				err = w.Write(rec)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		runtime.ReadMemStats(&after)
		// Buffers are allocated until enough are in circulation.
		if allocs := after.Mallocs - before.Mallocs; allocs > n/50 {
			t.Errorf("%s: %d allocations to read and write %d samples", form, allocs, n)
		}
	}
}

// BenchmarkRead reads 256k samples. The case "copy" only moves their bytes,
// which is the floor for the others.
func BenchmarkRead(b *testing.B) {
	const n = 256 << 10
	plain := manySamples(b, nil, n, 2)
	b.Run("copy", func(b *testing.B) {
		b.SetBytes(int64(len(plain)))
		buf := make([]byte, 256<<10)
		for b.Loop() {
			_, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, unseekable(plain), buf)
			testenv.Check(b, err)
		}
	})
	for _, bb := range []struct {
		name string
		data []byte
		o    *perfdata.Options
	}{
		{"file-order", plain, fileOrder},
		{"2-cpus", plain, nil},
		{"256-cpus", manySamples(b, nil, n, 256), nil},
		{"spilled", plain, &perfdata.Options{SortBuffer: 512 << 10}},
		{"zstd", manySamples(b, forms["zstd-file"], n, 2), nil},
	} {
		b.Run(bb.name, func(b *testing.B) {
			b.SetBytes(int64(len(plain)))
			b.ReportAllocs()
			for b.Loop() {
				r, err := perfdata.NewReader(bytes.NewReader(bb.data), bb.o)
				testenv.Check(b, err)
				for _, err := range r.All() {
					if err != nil {
						b.Fatal(err)
					}
				}
				r.Close()
			}
		})
	}
}

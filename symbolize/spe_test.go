package symbolize_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

// speReader reads a constructed recording with an SPE trace.
func speReader(tb testing.TB, records ...perfdata.Record) *symbolize.Reader {
	data := fixture.Recording(tb, fixture.SPEInfo(), append(fixture.SPEStart(), records...)...)
	r, err := symbolize.NewReader(tb.Context(), bytes.NewReader(data), &symbolize.Options{Root: fstest.MapFS{}})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { r.Close() })
	return r
}

func TestSPESamplesGetThreadsAndMaps(t *testing.T) {
	untimed := fixture.Trace(-1, 0, fixture.SPERecord(0, 0x1010))
	untimed.Index, untimed.TID = 1, 11
	r := speReader(t,
		fixture.Exec(1, 10, "a"), fixture.Mmap(2, 10, 0x1000, 0x1000, "/bin/a"),
		&perfdata.Fork{RecordHeader: perfdata.RecordHeader{Time: 2, PID: 10, TID: 11}, PPID: 10, PTID: 10},
		fixture.Sample(3, 10, 0x1000), fixture.Sample(5, 10, 0x3000),
		fixture.Trace(0, 0, fixture.SPERecord(4, 0xffff800008000010, 0x43, 14)), untimed)
	var got []string
	for s, err := range r.All() {
		if err != nil {
			t.Fatal(err)
		}
		line := fmt.Sprintf("%d %d/%d %#x %v raw=%v", s.Time, s.Thread.PID, s.Thread.TID, s.Leaf.Addr, s.Leaf.Mode, s.Raw != nil)
		if s.Leaf.Mode == perfdata.ModeUser && s.Leaf.Map != nil {
			line += " " + s.Leaf.Map.DSO.Path
		}
		if s.SPE != nil {
			line += fmt.Sprintf(" spe=%#x %q", s.SPE.PC, s.SPE.SourceName)
		}
		got = append(got, line)
	}
	want := []string{
		`3 10/10 0x1000 user raw=true /bin/a`,
		`4 -1/-1 0xffff800008000010 kernel raw=false spe=0xffff800008000010 "dram"`,
		`5 10/10 0x3000 user raw=true`,
		`0 10/11 0x1010 user raw=false /bin/a spe=0x1010 ""`,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func speLoop(tb testing.TB, n int) *symbolize.Reader {
	var traces [2][]byte
	for i := range n {
		packets := slices.Concat(fixture.SPEContext(10), []byte{0x49, 0, 0x52, 0x16, 0, 0x98, 9, 0, 0x43, 8})
		traces[i%2] = append(traces[i%2], fixture.SPERecord(uint64(10+i), 0x1000+uint64(i%8), packets...)...)
	}
	return speReader(tb, fixture.Exec(1, 10, "a"), fixture.Trace(0, 0, traces[0]), fixture.Trace(1, 0, traces[1]))
}

func TestSPESampleAllocatesNothing(t *testing.T) {
	r := speLoop(t, 3000)
	allocs := testing.AllocsPerRun(2000, func() {
		if _, err := r.Next(); err != nil {
			t.Fatal(err)
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations for each sample, want 0", allocs)
	}
}

func BenchmarkSPE(b *testing.B) {
	r := speLoop(b, b.N)
	b.ReportAllocs()
	b.ResetTimer()
	for range b.N {
		if _, err := r.Next(); err != nil {
			b.Fatal(err)
		}
	}
}

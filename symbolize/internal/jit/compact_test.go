package jit

import (
	"testing"
	"testing/fstest"

	fx "github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/jitdump"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// A live runtime reloads one address again and again, and leaves another alone.
func TestIndexFollowsWhatIsAlive(t *testing.T) {
	const loads, steps, sole, reused = 100_000, 50, 0x1000, 0x2000
	recs := []jitdump.Record{fx.Load(1, sole, 8, "sole"), fx.Load(1, reused, 8, "old")}
	for i := range uint64(loads) {
		recs = append(recs, fx.Load(2+i, reused, 8, "new"))
	}
	data := fx.Dump(t, jitdump.Header{PID: 7}, recs...)
	for timed, atReused := range map[bool]string{true: "new", false: "jit-clock"} {
		file := new(fstest.MapFile)
		tracker := NewTracker(Config{Root: fstest.MapFS{"jit-7.dump": file}, Live: true, Monotonic: func() bool { return timed }, Warn: miss.Ignore})
		defer tracker.Close()
		p := tracker.Process(7, new(maps.Space))
		p.Mmap(&maps.Map{Start: 0x9000, Size: 1, DSO: &maps.DSO{Path: "/jit-7.dump"}}, false, 0)
		var now uint64
		for i := range steps {
			file.Data, now = data[:len(data)*(i+1)/steps], now+1e9
			p.Advance(now)
			if n := len(p.dumps[0].entries); n > 2*minCompacted {
				t.Fatalf("timed=%v: %d entries for two addresses", timed, n)
			}
		}
		for addr, want := range map[uint64]string{sole: "sole", reused: atReused} {
			f, reason := p.Resolve(addr, now, p.space.Find(addr).Map, 0)
			got := reason.String()
			if f != nil {
				got = f.Name
			}
			if got != want {
				t.Errorf("timed=%v: got %q at %#x, want %q", timed, got, addr, want)
			}
		}
	}
}

// An address that is asked about as of now cannot wait for the dump.
func TestBufferedDumpAsOfNow(t *testing.T) {
	for _, tt := range []struct {
		second        uint64 // the address of the second function
		perfMap, want string
		warnings      int
	}{
		{0x2000, "", "f", 1},
		{0x1000, "", "jit-behind", 0},
		{0x1000, "1000 8 listed\n", "listed", 0},
	} {
		data := fx.Dump(t, jitdump.Header{PID: 7}, fx.Load(1, 0x1000, 8, "f"), fx.Load(2, tt.second, 8, "g"), fx.Load(3, 0x1000, 8, "cut"))
		root := fstest.MapFS{"jit-7.dump": {Data: data[:len(data)-5]}, "tmp/perf-7.map": {Data: []byte(tt.perfMap)}}
		var warnings int
		tracker := NewTracker(Config{Root: root, Live: true, Now: true, Monotonic: func() bool { return true }, Warn: func(miss.Kind, string, error) { warnings++ }})
		defer tracker.Close()
		p := tracker.Process(7, new(maps.Space))
		p.Mmap(&maps.Map{Start: 0x9000, Size: 1, DSO: &maps.DSO{Path: "/jit-7.dump"}}, false, 0)
		p.Advance(10)
		f, reason := p.Resolve(0x1000, 10, p.space.Find(0x1000).Map, Unnamed)
		got := reason.String()
		if f != nil {
			got = f.Name
		}
		if got != tt.want || warnings != tt.warnings {
			t.Errorf("got %q and %d warnings, want %q and %d", got, warnings, tt.want, tt.warnings)
		}
	}
}

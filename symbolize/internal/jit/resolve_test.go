package jit_test

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/fstest"

	fx "github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/jitdump"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/symbolize/internal/jit"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// Where a process has anonymous memory, a library, and nothing.
const anon, lib, nowhere = 0x100000, 0x200000, 0x300000

type process struct {
	*jit.Process
	space *maps.Space
}

// start returns process 7, with a jitdump and a perf map if they are not empty.
func start(t *testing.T, c jit.Config, timed bool, perfMap string, dump ...jitdump.Record) process {
	root := fstest.MapFS{}
	if c.Root == nil {
		c.Root, c.Warn = root, miss.Ignore
	}
	c.Monotonic = func() bool { return timed }
	tracker := jit.NewTracker(c)
	t.Cleanup(tracker.Close)
	space := new(maps.Space)
	p := process{tracker.Process(7, space), space}
	mmap := func(addr uint64, path string) {
		m := &maps.Map{Start: addr, Size: 0x100000, DSO: &maps.DSO{Path: path, Kind: maps.KindOf(path)}}
		p.Mmap(m, false, 0)
		space.Mmap(m)
	}
	mmap(anon, "//anon")
	mmap(lib, "/lib.so")
	if perfMap != "" {
		root["tmp/perf-7.map"] = &fstest.MapFile{Data: []byte(perfMap)}
	}
	if dump != nil {
		root["jit-7.dump"] = &fstest.MapFile{Data: fx.Dump(t, jitdump.Header{PID: 7}, dump...)}
		mmap(0x900000, "/jit-7.dump")
	}
	return p
}

func (p process) resolve(addr, time uint64, ask jit.Ask) (*jit.Func, miss.Reason) {
	p.Advance(time)
	return p.Resolve(addr, time, p.space.Find(addr).Map, ask)
}

func TestResolveRules(t *testing.T) {
	const now = 1e9
	// Each region has the same functions, by offset.
	const both, mapOnly, late, reused, neither = 0x00, 0x10, 0x20, 0x30, 0x40
	var dump []jitdump.Record
	var perfMap string
	for _, base := range []uint64{anon, lib, nowhere} {
		dump = append(dump, fx.Load(1, base+both, 16, "dump"), fx.Load(now+fx.Milli, base+late, 16, "late"),
			fx.Load(1, base+reused, 16, "old"), fx.Load(2, base+reused, 16, "new"))
		perfMap += fmt.Sprintf("%x 40 map\n", base)
	}
	sources := map[string]func() process{
		"none":    func() process { return start(t, jit.Config{}, true, "") },
		"map":     func() process { return start(t, jit.Config{}, true, perfMap) },
		"timed":   func() process { return start(t, jit.Config{}, true, perfMap, dump...) },
		"untimed": func() process { return start(t, jit.Config{}, false, perfMap, dump...) },
	}
	const noFile, noSymbol, clock, file = "no-jit-file", "no-jit-symbol", "jit-clock", "file"
	asks := [...]jit.Ask{0, jit.Unnamed, jit.CodeOnly}
	for _, tt := range []struct {
		sources string
		addr    uint64
		want    [len(asks)]string
	}{
		{"none", anon, [...]string{noFile, noFile, noFile}},
		{"none", lib, [...]string{file, file, file}},
		{"map", anon, [...]string{"map", "map", noFile}},
		{"map", anon + neither, [...]string{noSymbol, noSymbol, noFile}},
		{"map", nowhere, [...]string{"map", "map", noFile}},
		{"map", lib, [...]string{file, "map", file}},
		{"timed", anon + both, [...]string{"dump", "dump", "dump"}},
		{"timed", anon + mapOnly, [...]string{"map", "map", noSymbol}},
		{"timed", anon + late, [...]string{"late", "late", "late"}},
		{"timed", anon + reused, [...]string{"new", "new", "new"}},
		{"timed", anon + neither, [...]string{noSymbol, noSymbol, noSymbol}},
		{"timed", lib + both, [...]string{"dump", "dump", "dump"}},
		{"timed", lib + mapOnly, [...]string{file, "map", file}},
		{"timed", lib + late, [...]string{file, "late", file}},
		{"timed", lib + neither, [...]string{file, file, file}},
		{"untimed", anon + both, [...]string{"dump", "dump", "dump"}},
		{"untimed", anon + reused, [...]string{clock, clock, clock}},
		{"untimed", nowhere + both, [...]string{"dump", "dump", "dump"}},
		{"untimed", lib + both, [...]string{"dump", "dump", "dump"}},
		{"untimed", lib + mapOnly, [...]string{file, "map", file}},
		{"untimed", lib + reused, [...]string{file, file, clock}},
	} {
		for i, ask := range asks {
			fn, reason := sources[tt.sources]().resolve(tt.addr+4, now, ask)
			got := reason.String()
			if fn != nil {
				got += fn.Name
			}
			if got = cmp.Or(got, file); got != tt.want[i] {
				t.Errorf("%s, %#x, ask %d: got %q, want %q", tt.sources, tt.addr, ask, got, tt.want[i])
			}
		}
	}
}

func TestOverlayOfAnotherProgramHasNoName(t *testing.T) {
	old := start(t, jit.Config{}, true, "", fx.Load(1, anon, 16, "old"))
	old.Advance(2)
	p := start(t, jit.Config{}, true, "100000 10 new\n")
	if fn, reason := p.Resolve(anon, 2, old.space.Find(anon).Map, 0); fn != nil || reason != miss.NoJITSymbol {
		t.Errorf("got %v, %v", fn, reason)
	}
}

// Functions of any size are loaded and moved, each time to a new address. Each
// overlay leads to one Func with its name, even after it has left the space.
func TestEveryOverlayKeepsItsFunc(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var dump []jitdump.Record
	var loads []*jitdump.Load
	var at []uint64 // where each of loads is
	var want []string
	addr := func(i int) uint64 { return nowhere + uint64(i)<<12 }
	for i := range 500 {
		n := rng.IntN(3*len(loads) + 1)
		if n < len(loads) {
			dump = append(dump, fx.Move(uint64(i+1), uint64(n+1), at[n], addr(i), uint64(len(loads[n].Code))))
			at[n] = addr(i)
		} else {
			n = len(loads)
			loads, at = append(loads, fx.Load(uint64(i+1), addr(i), 1<<rng.IntN(12), fmt.Sprint("f", n))), append(at, addr(i))
			dump = append(dump, loads[n])
		}
		want = append(want, loads[n].Name)
	}
	p := start(t, jit.Config{}, true, "", dump...)
	var overlays []*maps.Map
	for i := range dump {
		p.Advance(uint64(i + 1))
		overlays = append(overlays, p.space.Find(addr(i)).Map)
	}
	for _, i := range rng.Perm(len(dump)) {
		fn, _ := p.Resolve(addr(i), uint64(i+1), overlays[i], 0)
		again, _ := p.Resolve(addr(i), uint64(i+1), overlays[i], 0)
		if fn == nil || fn != again || fn.Map != overlays[i] || fn.Name != want[i] || fn.Addr != addr(i) {
			t.Fatalf("record %d: got %+v and %+v, want %s at %#x", i, fn, again, want[i], addr(i))
		}
		if there := p.space.Find(addr(i)).Map != nil; there != slices.Contains(at, addr(i)) {
			t.Errorf("record %d: in the space at the end: %v", i, there)
		}
	}
}

// A brokenFS has files whose reads end in an error that wraps io.EOF.
type brokenFS struct{ fstest.MapFS }

type brokenFile struct{ fs.File }

func (b brokenFS) Open(name string) (fs.File, error) {
	f, err := b.MapFS.Open(name)
	if err != nil {
		return nil, err
	}
	return brokenFile{f}, nil
}

func (f brokenFile) ReadAt(b []byte, off int64) (int, error) {
	n, err := f.File.(io.ReaderAt).ReadAt(b, off)
	if err != nil {
		err = fmt.Errorf("connection lost: %w", err)
	}
	return n, err
}

func TestWrappedEOFIsDamage(t *testing.T) {
	var warnings []string
	p := start(t, jit.Config{
		Root: brokenFS{fstest.MapFS{"tmp/perf-7.map": {Data: []byte("100000 10 f\n")}}},
		Warn: func(kind miss.Kind, path string, err error) {
			warnings = append(warnings, fmt.Sprint(kind == miss.WarnDamage, " ", path, ": ", err))
		},
	}, true, "")
	fn, _ := p.resolve(anon, 1, 0)
	if want := []string{"true /tmp/perf-7.map: perf map line 2: connection lost: EOF"}; fn == nil || !slices.Equal(warnings, want) {
		t.Errorf("got %v and the warnings %q, want f and %q", fn, warnings, want)
	}
}

func TestLinesAreTheSameKeptOrReadAgain(t *testing.T) {
	for _, noLines := range []bool{false, true} {
		p := start(t, jit.Config{NoLines: noLines}, true, "",
			fx.Lines(anon, "a.js", 0, 8), fx.Load(1, anon, 16, "f"), fx.Load(1, anon+16, 16, "bare"), fx.Move(2, 1, anon, anon+64, 16))
		for addr, want := range map[uint64]int{anon + 64: 1, anon + 72: 2, anon + 16: 0} {
			fn, _ := p.resolve(addr, 3, 0)
			if row, _ := fn.Line(addr); row.Line != want {
				t.Errorf("NoLines=%v: %#x is at line %d, want %d", noLines, addr, row.Line, want)
			}
		}
	}
}

// The first questions are answered without the index of ranges, and the later ones with it.
func TestAnswerDoesNotChangeWhenAskedOften(t *testing.T) {
	p := start(t, jit.Config{}, false, "", fx.Load(1, anon+8, 16, "f"), fx.Load(1, anon, 32, "f"))
	for i := range 100 {
		if fn, why := p.resolve(anon+12, 5, 0); fn == nil || fn.Addr != anon+8 {
			t.Fatalf("answer %d is %+v, %v; want the function that was loaded first", i, fn, why)
		}
	}
}

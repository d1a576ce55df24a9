package symbolize_test

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/perfsym/perfsym/elfgen"
	fx "github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/jitdump"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

const (
	ms       = fx.Milli
	jitPID   = 7
	dumpPath = "/run/jit-7.dump"
	mapPath  = "/tmp/perf-7.map"
	arena    = 0x10000 // the start of 64 KiB of JIT memory
)

// jitRun returns the records of a process that maps JIT memory and a jitdump
// at 1 ms, then recs.
func jitRun(recs ...perfdata.Record) []perfdata.Record {
	return mapRun(append([]perfdata.Record{fx.Marker(1*ms, jitPID, dumpPath)}, recs...)...)
}

// mapRun is like jitRun, with no jitdump.
func mapRun(recs ...perfdata.Record) []perfdata.Record {
	return append([]perfdata.Record{fx.Exec(1*ms, jitPID, "vm"), fx.Mmap(1*ms, jitPID, arena, 0x10000, "//anon")}, recs...)
}

func dumpFile(t *testing.T, recs ...jitdump.Record) map[string][]byte {
	return map[string][]byte{dumpPath: fx.Dump(t, jitdump.Header{PID: jitPID}, recs...)}
}

func hit(time, addr uint64, callers ...uint64) *perfdata.Sample {
	return fx.Sample(time, jitPID, addr, callers...)
}

var anonNames = []string{
	"//anon", "/memfd:doublemapper (deleted)", "[anon:dalvik-jit-code-cache]", "/dev/zero (deleted)",
	"/anon_hugepage (deleted)", "/SYSV00000000 (deleted)", "[heap]", "[stack]",
}

func TestAnonymousMapNeverHidesJITCode(t *testing.T) {
	hugeTLB := fx.Mmap(3*ms, jitPID, arena, 0x10000, "/mnt/huge/code")
	hugeTLB.Flags |= 0x40000
	again := []*perfdata.Mmap{hugeTLB}
	for _, name := range anonNames {
		again = append(again, fx.Mmap(3*ms, jitPID, arena, 0x10000, name))
	}
	for _, m := range again {
		m.PgOff = 0x5000
		t.Run(m.Path, func(t *testing.T) {
			files := dumpFile(t, fx.Load(2*ms, arena, 16, "dumped"))
			files[mapPath] = []byte("10100 10 listed\n")
			scene{
				files:   files,
				records: jitRun(m, hit(4*ms, arena), hit(5*ms, arena+0x100)),
				want:    []string{"dumped", "listed"},
			}.check(t)
		})
	}
}

func TestFileMapEndsJITCode(t *testing.T) {
	for _, mono := range []bool{true, false} {
		files := dumpFile(t, fx.Load(2*ms, arena, 16, "old"))
		files[mapPath] = []byte("10000 10 old\n")
		scene{
			info: fx.Info(mono), files: files,
			records:  jitRun(hit(3*ms, arena), fx.Mmap(4*ms, jitPID, arena, 0x1000, "/lib.so"), hit(5*ms, arena)),
			want:     []string{"old", "?no-file"},
			warnings: []string{"/lib.so"},
		}.check(t)
	}
}

func TestExecEndsJITCode(t *testing.T) {
	scene{
		files:   dumpFile(t, fx.Load(2*ms, arena, 16, "old")),
		records: jitRun(hit(3*ms, arena), fx.Exec(4*ms, jitPID, "sh"), hit(5*ms, arena)),
		want:    []string{"old", "?unmapped"},
	}.check(t)
}

func TestIdenticalCodeKeepsItsNames(t *testing.T) {
	var loads []jitdump.Record
	sc := scene{records: jitRun()}
	for i := range uint64(100) {
		name := fmt.Sprint("py::f", i)
		loads = append(loads, fx.Load(2*ms, arena+8*i, 8, name))
		sc.records, sc.want = append(sc.records, hit(3*ms+i, arena+8*i+4)), append(sc.want, name)
	}
	sc.files = dumpFile(t, loads...)
	sc.check(t)
}

func TestMmapV1FindsPerfMap(t *testing.T) {
	v1 := fx.Mmap(1*ms, jitPID, arena, 0x1000, "//anon")
	v1.Type, v1.Prot, v1.Flags = perfdata.TypeMmap, 0, 0
	info := fx.Info(false)
	info.Events[0].Attr.Flags &^= perfdata.AttrMmap2
	scene{
		info: info, files: map[string][]byte{mapPath: []byte("10000 20 hot loop\n")},
		records: []perfdata.Record{v1, hit(2*ms, arena+4)},
		want:    []string{"hot loop"},
	}.check(t)
}

func TestMovesAndReusedAddresses(t *testing.T) {
	const b, c = arena + 0x100, arena + 0x200
	scene{
		files: dumpFile(t,
			fx.Lines(arena, "a.js", 0, 8), fx.Load(2*ms, arena, 16, "first"),
			fx.Move(4*ms, 1, arena, b, 16),
			fx.Move(8*ms, 1, b, c, 16),
			fx.Load(6*ms, arena, 16, "second"), // written out of order
		),
		records: jitRun(hit(3*ms, arena), hit(5*ms, b+8), hit(5*ms, arena), hit(7*ms, arena), hit(9*ms, c), hit(9*ms, b)),
		want:    []string{"first@a.js:1", "first@a.js:2", "?no-jit-symbol", "second", "first@a.js:1", "?no-jit-symbol"},
	}.check(t)
}

func TestMoveOfOneOfTwoFunctionsWithOneIndex(t *testing.T) {
	f, g := fx.Load(2*ms, arena, 16, "f"), fx.Load(3*ms, arena+0x100, 16, "g")
	f.Index, g.Index = 5, 5
	scene{
		files:   dumpFile(t, f, g, fx.Move(4*ms, 5, arena, arena+0x200, 16)),
		records: jitRun(hit(5*ms, arena+0x200), hit(6*ms, arena+0x100)),
		want:    []string{"f", "g"},
	}.check(t)
}

func TestChildDoesNotSeeVacatedAddress(t *testing.T) {
	scene{
		files:   dumpFile(t, fx.Load(2*ms, arena, 16, "f"), fx.Move(4*ms, 1, arena, arena+0x200, 16)),
		records: jitRun(fx.Fork(3*ms, 8, jitPID), fx.Fork(5*ms, 9, jitPID), fx.Sample(6*ms, 8, arena), fx.Sample(6*ms, 9, arena)),
		want:    []string{"f", "?no-jit-symbol"},
	}.check(t)
}

func TestOneNameLoadedAgainHasNoLinesWithoutClock(t *testing.T) {
	scene{
		info: fx.Info(false),
		files: dumpFile(t,
			fx.Lines(arena, "old.js", 0), fx.Load(2*ms, arena, 16, "f"), fx.Lines(arena, "new.js", 0), fx.Load(3*ms, arena, 16, "f")),
		records: jitRun(hit(4*ms, arena), hit(900*ms, arena)),
		want:    []string{"f", "f@new.js:1"},
	}.check(t)
}

func TestJitdumpWinsAndMapFillsIn(t *testing.T) {
	for _, mono := range []bool{true, false} {
		files := dumpFile(t, fx.Load(2*ms, arena, 16, "dumped"))
		files[mapPath] = []byte("10000 10 $dumped\n0x10100 10 listed\n")
		scene{
			info: fx.Info(mono), files: files,
			records: jitRun(hit(3*ms, arena), hit(4*ms, arena+0x100), hit(5*ms, arena+0x200)),
			want:    []string{"dumped", "listed", "?no-jit-symbol"},
		}.check(t)
	}
}

func TestJITCodeInsideFileMap(t *testing.T) {
	const dll = 0x400000
	for _, mono := range []bool{true, false} {
		files := dumpFile(t, fx.Load(3*ms, dll+0x10, 16, "precompiled"))
		files[mapPath] = []byte("400100 10 builtin\n400ff0 100 sticks out\n")
		scene{
			info: fx.Info(mono), files: files,
			records: jitRun(
				fx.Mmap(2*ms, jitPID, dll, 0x1000, "/app.dll"), fx.Mmap(4*ms, jitPID, dll, 0x1000, "/app.dll"),
				hit(5*ms, dll+0x10), hit(6*ms, dll+0x100), hit(7*ms, dll+0xff8)),
			want:     []string{"precompiled", "builtin", "?no-file"},
			warnings: []string{"/app.dll"},
		}.check(t)
	}
}

// Processes of one program share its frames, but not what their perf maps add.
func TestPerfMapNamesCallersThatAreKnownAsUnnamed(t *testing.T) {
	const dll = 0x400000
	stack := func(time uint64, pid int) *perfdata.Sample {
		return fx.Sample(time, pid, dll+0x10, dll+0x20, dll+0x108, dll+0x30)
	}
	const unnamed = "?no-file ?no-file ?no-file ?no-file"
	scene{
		files: map[string][]byte{mapPath: []byte("400100 10 builtin\n")},
		records: mapRun(
			fx.Mmap(2*ms, jitPID, dll, 0x1000, "/app.dll"), fx.Mmap(2*ms, 9, dll, 0x1000, "/app.dll"), fx.Fork(3*ms, 8, jitPID),
			stack(4*ms, 9), stack(5*ms, 9), stack(6*ms, jitPID), stack(7*ms, 8), stack(8*ms, 9)),
		want:     []string{unnamed, unnamed, "?no-file ?no-file builtin ?no-file", "?no-file ?no-file builtin ?no-file", unnamed},
		warnings: []string{"/app.dll"},
	}.check(t)
}

func TestLoadIntoFileMapThatWasJustSampled(t *testing.T) {
	const dll = 0x400000
	scene{
		files:    dumpFile(t, fx.Load(4*ms, dll+0x10, 16, "patched")),
		records:  jitRun(fx.Mmap(2*ms, jitPID, dll, 0x1000, "/app.dll"), hit(3*ms, dll+0x80), hit(5*ms, dll+0x10)),
		want:     []string{"?no-file", "patched"},
		warnings: []string{"/app.dll"},
	}.check(t)
}

func TestLateStampedLoad(t *testing.T) {
	const b, c = arena + 0x100, arena + 0x200
	scene{
		files: dumpFile(t,
			fx.Load(12*ms, arena, 16, "late"),
			fx.Load(12*ms, b, 16, "late too"), fx.Load(900*ms, b, 16, "but not alone"),
			fx.Load(5000*ms, c, 16, "far too late"),
		),
		records: jitRun(hit(10*ms, arena), hit(10*ms, b), hit(10*ms, c)),
		want:    []string{"late", "?no-jit-symbol", "?no-jit-symbol"},
	}.check(t)
}

func TestNoSharedClock(t *testing.T) {
	const sole, reused = arena, arena + 0x100
	for _, skew := range []uint64{0, 3600_000 * ms} {
		loads := func() []jitdump.Record {
			return []jitdump.Record{
				fx.Load(skew+2*ms, sole, 16, "sole"), fx.Load(skew+2*ms, reused, 16, "first"),
				fx.Load(skew+500*ms, reused, 16, "second"), fx.Load(skew+900*ms, reused, 16, "third"),
			}
		}
		samples := []perfdata.Record{hit(3*ms, sole), hit(250*ms, reused), hit(502*ms, reused), hit(700*ms, reused), hit(2000*ms, reused)}
		// The marker precedes the first load, and a sample follows its load.
		scene{
			info: fx.Info(false), files: dumpFile(t, loads()...), records: jitRun(samples...),
			want:     []string{"sole", "first", "?jit-clock", "second", "third"},
			warnings: []string{"-k mono"},
		}.check(t)
		// After an attach the marker has no time, so there are no bounds.
		attach := []perfdata.Record{fx.Mmap(0, jitPID, arena, 0x10000, "//anon"), fx.Marker(0, jitPID, dumpPath)}
		scene{
			info: fx.Info(false), files: dumpFile(t, loads()...), records: append(attach, samples...),
			want:     []string{"sole", "?jit-clock", "?jit-clock", "?jit-clock", "?jit-clock"},
			warnings: []string{"-k mono"},
		}.check(t)
	}
}

func TestCounterTicks(t *testing.T) {
	files := map[string][]byte{dumpPath: fx.Dump(t, jitdump.Header{PID: jitPID, Ticks: true},
		fx.Load(8*ms, arena, 16, "sole"), fx.Load(8*ms, arena+0x100, 16, "first"), fx.Load(2000*ms, arena+0x100, 16, "second"))}
	records := jitRun(hit(3*ms, arena), hit(400*ms, arena+0x100), hit(600*ms, arena+0x100))
	scene{
		info: fx.Info(false), files: files, records: records,
		want: []string{"sole", "?jit-clock", "?jit-clock"}, warnings: []string{"-k mono"},
	}.check(t)
	fourPerNano := &perfdata.TimeConv{Shift: 2, Mult: 1, HasZero: true}
	scene{
		info: fx.Info(false), files: files, records: slices.Insert(records, 0, perfdata.Record(fourPerNano)),
		want: []string{"sole", "first", "second"},
	}.check(t)
}

func TestLoadsOlderThanTheirProcess(t *testing.T) {
	const start = 3600_000 * ms // a time namespace hides this hour
	scene{
		files: dumpFile(t, fx.Load(2*ms, arena, 16, "first"), fx.Load(500*ms, arena, 16, "second")),
		records: []perfdata.Record{
			fx.Exec(start, jitPID, "vm"), fx.Mmap(start, jitPID, arena, 0x1000, "//anon"), fx.Marker(start+ms, jitPID, dumpPath),
			hit(start+3*ms, arena), hit(start+900*ms, arena),
		},
		want: []string{"first", "second"}, warnings: []string{"its clock is not the recording's"},
	}.check(t)
}

func TestLineBias(t *testing.T) {
	const b = arena + 0x1000
	for name, tt := range map[string]struct {
		first, second []int // the offsets of the rows of two functions of 0x100 bytes
		want          string
	}{
		"rows past the end":           {[]int{0x48, 0x88, 0x130}, []int{0x50}, "f@f.js:2"},
		"all tables start at 0x40":    {[]int{0x40, 0x80}, []int{0x40}, "f@f.js:2"},
		"a row below 0x40":            {[]int{0x40, 0x80, 0x130}, []int{0x10}, "f@f.js:1"},
		"tables after long prologues": {[]int{0x48, 0x88}, []int{0x40}, "f@f.js:1"},
		"before the first row":        {[]int{0x60}, []int{0x10}, "f"},
		"a row before the function":   {[]int{-8, 0x60}, []int{0}, "f@f.js:1"},
	} {
		t.Run(name, func(t *testing.T) {
			scene{
				files: dumpFile(t,
					fx.Lines(arena, "f.js", tt.first...), fx.Load(2*ms, arena, 0x100, "f"),
					fx.Lines(b, "g.js", tt.second...), fx.Load(2*ms, b, 0x100, "g")),
				records: jitRun(hit(3*ms, arena+0x50)),
				want:    []string{tt.want},
			}.check(t)
		})
	}
}

func TestLineTableGoesToItsOwnFunction(t *testing.T) {
	const b = arena + 0x100
	scene{
		files:   dumpFile(t, fx.Lines(b, "g.js", 0), fx.Load(2*ms, arena, 16, "f"), fx.Load(2*ms, b, 16, "g"), fx.Load(4*ms, b, 16, "h")),
		records: jitRun(hit(3*ms, arena), hit(3*ms, b), hit(5*ms, b)),
		want:    []string{"f", "g@g.js:1", "h"},
	}.check(t)
}

func TestBrokenLineTableKeepsFunction(t *testing.T) {
	files := dumpFile(t, fx.Lines(arena, "f.js", 0, 8), fx.Load(2*ms, arena, 16, "f"))
	files[dumpPath][40+24] = 200 // the count of rows
	scene{files: files, records: jitRun(hit(3*ms, arena)), want: []string{"f"}, warnings: []string{"the line table at offset 0x28 is broken"}}.check(t)
}

func TestCallersAreNamedByTheCall(t *testing.T) {
	scene{
		files: dumpFile(t,
			fx.Lines(arena, "f.js", 0, 8), fx.Load(2*ms, arena, 16, "f"), fx.Load(2*ms, arena+16, 16, "exit")),
		records: jitRun(hit(3*ms, arena+8, arena+8, arena+16, arena+16)),
		// The outermost address was pushed by hand, not by a call in f.
		want: []string{"f@f.js:2 f@f.js:1 f@f.js:2 exit"},
	}.check(t)
}

func TestForkInheritsAsOfTheFork(t *testing.T) {
	const b, c = arena + 0x100, arena + 0x200
	for _, mono := range []bool{true, false} {
		files := dumpFile(t,
			fx.Load(2*ms, arena, 16, "before"),
			fx.Load(400*ms, arena, 16, "parent's new"), fx.Load(400*ms, b, 16, "parent's"), fx.Load(400*ms, c, 16, "parent's too"))
		files["/run/jit-8.dump"] = fx.Dump(t, jitdump.Header{PID: 8}, fx.Load(300*ms, b, 16, "child's"))
		scene{
			info: fx.Info(mono), files: files,
			records: jitRun(
				hit(3*ms, arena), fx.Fork(100*ms, 8, jitPID), fx.Marker(299*ms, 8, "/run/jit-8.dump"), fx.Fork(600*ms, 9, 8),
				fx.Sample(700*ms, 9, arena), fx.Sample(700*ms, 9, b), fx.Sample(700*ms, 9, c), hit(700*ms, b)),
			want: []string{"before", "before", "child's", "?no-jit-symbol", "parent's"},
		}.check(t)
	}
}

func TestChildWritesToItsParentsDump(t *testing.T) {
	for flags, inParent := range map[uint32]string{1: "trace", 2: "?no-jit-symbol"} { // MAP_SHARED, MAP_PRIVATE
		memory := fx.Mmap(1*ms, jitPID, arena, 0x10000, "/dev/zero (deleted)")
		memory.Flags = flags
		load := fx.Load(3*ms, arena, 16, "trace")
		load.PID = 8
		scene{
			files:   dumpFile(t, load),
			records: jitRun(memory, fx.Fork(2*ms, 8, jitPID), fx.Sample(4*ms, 8, arena), hit(5*ms, arena)),
			want:    []string{"trace", inParent},
		}.check(t)
	}
}

func TestForkInheritsPerfMaps(t *testing.T) {
	scene{
		files: map[string][]byte{
			mapPath:           []byte("10000 10 inherited\n10100 10 parent's\n"),
			"/tmp/perf-8.map": []byte("10100 10 child's\n"),
		},
		records: mapRun(fx.Fork(2*ms, 8, jitPID), fx.Sample(3*ms, 8, arena), fx.Sample(3*ms, 8, arena+0x100), hit(3*ms, arena+0x100)),
		want:    []string{"inherited", "child's", "parent's"},
	}.check(t)
}

func TestParentsPerfMapDoesNotNameNewMemory(t *testing.T) {
	const later = 0x50000
	scene{
		files: map[string][]byte{mapPath: []byte("50000 10 parent's\n")},
		records: mapRun(
			fx.Fork(2*ms, 8, jitPID), fx.Mmap(3*ms, jitPID, later, 0x1000, "//anon"), fx.Mmap(3*ms, 8, later, 0x1000, "//anon"),
			hit(4*ms, later), fx.Sample(4*ms, 8, later)),
		want: []string{"parent's", "?no-jit-symbol"},
	}.check(t)
}

func TestJITMemoryInPlaceOfUnloadedLibrary(t *testing.T) {
	const huge = 2 << 20 // so that it looks like text that was moved to huge pages
	var lib bytes.Buffer
	if _, err := elfgen.Write(&lib, &elfgen.File{Machine: elf.EM_X86_64, Funcs: []elfgen.Func{{Name: "unloaded", Code: make([]byte, 3*huge)}}}); err != nil {
		t.Fatal(err)
	}
	scene{
		files:   map[string][]byte{"/lib.so": lib.Bytes(), mapPath: []byte("400100 10 f\n")},
		records: mapRun(fx.Mmap(2*ms, jitPID, huge, 3*huge, "/lib.so"), fx.Mmap(3*ms, jitPID, 2*huge, huge, "//anon"), hit(4*ms, 0x400100)),
		want:    []string{"f"},
	}.check(t)
}

func TestJitdumpBelongsToWhoMappedIt(t *testing.T) {
	scene{
		files: map[string][]byte{"/tmp/jit-1.dump": fx.Dump(t, jitdump.Header{PID: 1}, fx.Load(2*ms, arena, 16, "inner"))},
		records: mapRun(
			fx.Marker(1*ms, jitPID, "/tmp/jit-1.dump"), fx.Mmap(1*ms, 1, arena, 0x1000, "//anon"),
			hit(3*ms, arena), fx.Sample(3*ms, 1, arena)),
		want:     []string{"inner", "?no-jit-file"},
		warnings: []string{"there is no /tmp/perf-1.map; see whether"},
	}.check(t)
}

func TestPerfMapUnderInnerPID(t *testing.T) {
	fitting := []byte("10000 10 inner\n50000 10 in memory that is mapped later\n")
	records := mapRun(hit(2*ms, arena), fx.Mmap(3*ms, jitPID, 0x50000, 0x1000, "//anon"), fx.Mmap(4*ms, 9, arena, 0x1000, "//anon"))
	for name, tt := range map[string]struct {
		files         map[string][]byte
		want, warning string
	}{
		"the one candidate":      {map[string][]byte{"/tmp/perf-1.map": fitting}, "inner", "only candidate"},
		"beside another's map":   {map[string][]byte{"/tmp/perf-1.map": fitting, "/tmp/perf-9.map": fitting}, "inner", "only candidate"},
		"two candidates":         {map[string][]byte{"/tmp/perf-1.map": fitting, "/tmp/perf-2.map": fitting}, "?no-jit-file", mapPath},
		"ranges that do not fit": {map[string][]byte{"/tmp/perf-1.map": []byte("10000 10 inner\n90000 10 elsewhere\n")}, "?no-jit-file", mapPath},
		"only another's map":     {map[string][]byte{"/tmp/perf-9.map": fitting}, "?no-jit-file", mapPath},
	} {
		t.Run(name, func(t *testing.T) {
			scene{files: tt.files, records: records, want: []string{tt.want}, warnings: []string{tt.warning}}.check(t)
		})
	}
}

func TestPerfMapTrouble(t *testing.T) {
	pad := fmt.Sprintf("20000 10 %0490d\n", 0) // 500 bytes
	for name, tt := range map[string]struct{ text, want, warning string }{
		"a reused address":     {"10000 10 old\n10000 10 new\n", "new", "several functions"},
		"a malformed line":     {"junk\n10000 10 f\n", "f", "line 1"},
		"no last newline":      {"10000 10 f", "f", "no newline"},
		"a cut at a block end": {pad + "10000 10 cut", "?no-jit-symbol", "no newline"},
	} {
		t.Run(name, func(t *testing.T) {
			scene{
				files: map[string][]byte{mapPath: []byte(tt.text)}, records: mapRun(hit(2*ms, arena)),
				want: []string{tt.want}, warnings: []string{tt.warning},
			}.check(t)
		})
	}
}

func TestDamagedJitdumpGivesOneWarning(t *testing.T) {
	one := func(addr uint64, name string) []byte { return dumpFile(t, fx.Load(2*ms, addr, 64, name))[dumpPath] }
	const header = 40
	data := slices.Concat(one(arena, "before"), one(arena+0x100, "torn")[header:header+30],
		one(arena+0x200, "after")[header:], one(arena+0x300, "and after")[header:], one(arena+0x400, "cut")[header:header+70])
	scene{
		files:    map[string][]byte{dumpPath: data},
		records:  jitRun(hit(3*ms, arena), hit(3*ms, arena+0x100), hit(3*ms, arena+0x200), hit(3*ms, arena+0x400)),
		want:     []string{"before", "?no-jit-symbol", "after", "?no-jit-symbol"},
		warnings: []string{"torn"},
	}.check(t)
}

func TestOddJitdumpHeaders(t *testing.T) {
	for name, patch := range map[string]map[int]byte{
		"version 2, size 8": {4: 2, 8: 8},
		"flags 0xa70000ff":  {32: 0xff, 35: 0xa7},
	} {
		files := dumpFile(t, fx.Load(2*ms, arena, 16, "first"), fx.Load(4*ms, arena, 16, "second"))
		for offset, b := range patch {
			files[dumpPath][offset] = b
		}
		scene{
			files: files, records: jitRun(hit(3*ms, arena), hit(5*ms, arena)),
			want: []string{"first", "second"}, warnings: []string{name},
		}.check(t)
	}
}

func TestJITDirFindsMovedFiles(t *testing.T) {
	records := jitRun(hit(3*ms, arena), hit(3*ms, arena+0x100))
	scene{records: records, want: []string{"?no-jit-file", "?no-jit-file"}, warnings: []string{dumpPath + ": process 7 mapped this jitdump"}}.check(t)

	dir := t.TempDir()
	files := dumpFile(t, fx.Load(2*ms, arena, 16, "dumped"))
	files[mapPath] = []byte("10100 10 listed\n")
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(dir, filepath.Base(name)), data, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	scene{opts: symbolize.Options{JITDirs: []string{dir}}, records: records, want: []string{"dumped", "listed"}}.check(t)
}

func TestMergeTiers(t *testing.T) {
	for name, merged := range map[string]string{
		"JS:~f a.js:1:2": "JS:f a.js:1:2", "JS:^f a.js:1:2": "JS:f a.js:1:2", "JS:*'f a.js:1:2": "JS:f a.js:1:2",
		"JS:o+f a.js:1:2": "JS:f a.js:1:2", "JS:open a.js:1:2": "JS:open a.js:1:2", "JS:add-3-liftoff": "JS:add-3",
		"void [A] T::F(int32[])[OptimizedTier1OSR]": "void [A] T::F(int32[])", "void [A] T::F()[QuickJitted]": "void [A] T::F()",
		"RegExp:^a*": "RegExp:^a*", "F(x)[T]": "F(x)[T]",
	} {
		sc := scene{files: dumpFile(t, fx.Load(2*ms, arena, 16, name)), records: jitRun(hit(3*ms, arena)), want: []string{name}}
		sc.check(t)
		sc.opts.MergeTiers, sc.want = true, []string{merged}
		sc.check(t)
	}
}

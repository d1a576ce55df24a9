package symbolize_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"
	"weak"

	fx "github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/jitdump"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

// A liveRun is a recording that is read while the test makes it. It runs in a
// synctest bubble, where waiting takes no real time.
type liveRun struct {
	*testing.T
	*symbolize.Reader
	dir      string
	rounds   chan []perfdata.Record
	warnings []string
}

// runLive calls test with a stream that starts with recs.
func runLive(t *testing.T, info *perfdata.Info, recs []perfdata.Record, test func(*liveRun)) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		l := &liveRun{T: t, dir: dir, rounds: make(chan []perfdata.Record, 100)}
		pr, pw := io.Pipe()
		go func() {
			w, err := perfdata.NewWriter(pw, info, &perfdata.WriterOptions{Pipe: true})
			for round := range l.rounds {
				for _, rec := range append(round, &perfdata.FinishedRound{}, &perfdata.FinishedRound{}) {
					if err == nil {
						err = w.Write(rec)
					}
				}
				if err == nil {
					err = w.Flush()
				}
			}
			pw.CloseWithError(err)
		}()
		l.send(recs...)
		var err error
		l.Reader, err = symbolize.NewReader(t.Context(), pr, &symbolize.Options{
			Root: fstest.MapFS{}, JITDirs: []string{dir},
			Warn: func(w symbolize.Warning) { l.warnings = append(l.warnings, w.String()) },
		})
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		defer pr.Close()
		defer close(l.rounds)
		test(l)
	})
}

func (l *liveRun) send(recs ...perfdata.Record) { l.rounds <- slices.Clip(recs) }

// write gives a file new contents. One that grows is at no time empty.
func (l *liveRun) write(name string, data []byte) {
	f, err := os.OpenFile(filepath.Join(l.dir, filepath.Base(name)), os.O_WRONLY|os.O_CREATE, 0o666)
	if err == nil {
		_, err = f.Write(data)
		err = errors.Join(err, f.Truncate(int64(len(data))), f.Close())
	}
	if err != nil {
		l.Error(err)
	}
}

// expect checks the next sample, and how long it took to come, to a tenth of a second.
func (l *liveRun) expect(want string, after time.Duration) {
	l.Helper()
	start := time.Now()
	s, err := l.Next()
	if err != nil {
		l.Fatal(err)
	}
	if got, took := stackText(s.Stack), time.Since(start).Truncate(100*time.Millisecond); got != want || took != after.Truncate(100*time.Millisecond) {
		l.Errorf("got %q after %v, want %q after %v", got, took, want, after)
	}
}

func (l *liveRun) expectWarnings(parts ...string) {
	l.Helper()
	if !slices.EqualFunc(l.warnings, parts, strings.Contains) {
		l.Errorf("got the warnings %q, want %q", l.warnings, parts)
	}
}

// reloaded returns a jitdump whose second function replaces the first at 150 ms,
// and the sizes at which the first and the second end.
func reloaded(t *testing.T) (dump []byte, first, second int) {
	loads := []jitdump.Record{fx.Load(2*ms, arena, 64, "first"), fx.Load(150*ms, arena, 64, "second"), fx.Load(900*ms, arena+0x800, 64, "third")}
	size := func(n int) int { return len(dumpFile(t, loads[:n]...)[dumpPath]) }
	return dumpFile(t, loads...)[dumpPath], size(1), size(2)
}

func TestSampleWaitsForItsLoad(t *testing.T) {
	dump, first, second := reloaded(t)
	const soon, never = 1510 * time.Millisecond, time.Hour
	python := fx.Mmap(1*ms, jitPID, 0x400000, 0x1000, "/usr/bin/python3.15")
	for name, tt := range map[string]struct {
		size    int           // of the file at first
		flush   time.Duration // when the rest is written
		before  []perfdata.Record
		after   []perfdata.Record
		want    string
		waits   time.Duration
		warning []string
	}{
		"caught up":                    {size: len(dump), flush: never, want: "second"},
		"cut in a record":              {size: first + 30, flush: soon, want: "second", waits: soon},
		"cut between records":          {size: first, flush: soon, want: "second", waits: soon},
		"never flushed":                {size: first + 30, flush: never, want: "?jit-behind", waits: 10 * time.Second, warning: []string{"did not catch up"}},
		"a writer with no buffer":      {size: second, flush: never, want: "second", waits: 2 * time.Second},
		"the process exits":            {size: second, flush: never, after: []perfdata.Record{fx.Exit(300*ms, jitPID)}, want: "second"},
		"a runtime that frees no code": {size: second + 30, flush: never, before: []perfdata.Record{python}, want: "second", waits: 10 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			runLive(t, fx.Info(true), jitRun(tt.before...), func(l *liveRun) {
				l.write(dumpPath, dump[:tt.size])
				defer time.AfterFunc(tt.flush, func() { l.write(dumpPath, dump) }).Stop()
				l.send(append([]perfdata.Record{hit(200*ms, arena)}, tt.after...)...)
				l.expect(tt.want, tt.waits)
				l.expectWarnings(tt.warning...)
			})
		})
	}
}

func TestForkWaitsForItsParentsLoad(t *testing.T) {
	dump, first, _ := reloaded(t)
	runLive(t, fx.Info(true), jitRun(fx.Fork(200*ms, 8, jitPID), fx.Sample(201*ms, 8, arena)), func(l *liveRun) {
		l.write(dumpPath, dump[:first+30])
		time.AfterFunc(1010*time.Millisecond, func() { l.write(dumpPath, dump) })
		l.expect("second", time.Second)
	})
}

func TestWaitingWithoutASharedClock(t *testing.T) {
	dump, first, second := reloaded(t)
	runLive(t, fx.Info(false), jitRun(hit(3*ms, arena), hit(400*ms, arena)), func(l *liveRun) {
		l.write(dumpPath, dump[:first+30])
		time.AfterFunc(1010*time.Millisecond, func() { l.write(dumpPath, dump[:second+30]) })
		l.expect("first", time.Second)
		l.expect("second", 0)
	})
}

// A piped recording of a runtime that was killed keeps the names that its file has.
func TestCutDumpOfAnOldRecording(t *testing.T) {
	dump, _, second := reloaded(t)
	data := fx.Recording(t, fx.Info(true), jitRun(hit(200*ms, arena))...)
	r, err := symbolize.NewReader(t.Context(), io.MultiReader(strings.NewReader(string(data))), &symbolize.Options{
		Root: fstest.MapFS{dumpPath[1:]: {Data: dump[:second+30]}}, Warn: func(symbolize.Warning) {},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	if s, err := r.Next(); err != nil || s.Leaf.Name() != "second" {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestWaitingIsBoundedInMemory(t *testing.T) {
	dump, first, _ := reloaded(t)
	runLive(t, fx.Info(true), jitRun(hit(2*ms, arena)), func(l *liveRun) {
		l.write(dumpPath, dump[:first+10])
		l.expect("first", 0)
		l.write(dumpPath, dump[:first+30]) // so it has a writer
		deep := hit(200*ms, arena, slices.Repeat([]uint64{arena + 0x900}, 8000)...)
		for range 11 { // of 100 samples of 64 KB
			l.send(slices.Repeat([]perfdata.Record{deep}, 100)...)
		}
		start := time.Now()
		s, err := l.Next()
		if err != nil || s.Leaf.Reason != symbolize.JITBehind || time.Since(start) > time.Second {
			l.Errorf("got %+v, %v after %v", s.Leaf, err, time.Since(start))
		}
	})
}

func TestWindowDoesNotWaitForADump(t *testing.T) {
	dump, first, second := reloaded(t)
	for size, want := range map[int][]string{first + 30: {"", "second"}, second: {"second", ""}} {
		runLive(t, fx.Info(true), jitRun(hit(200*ms, arena)), func(l *liveRun) {
			l.write(dumpPath, dump[:size])
			time.AfterFunc(1610*time.Millisecond, func() { l.write(dumpPath, dump) })
			start := time.Now()
			var got []string
			for w, err := range l.Windows(time.Second) {
				if err != nil {
					l.Fatal(err)
				}
				var names string
				for s, err := w.Next(); err == nil; s, err = w.Next() {
					names += s.Leaf.Name()
				}
				got = append(got, names)
				if late := time.Since(start) - time.Duration(len(got))*time.Second; late > 500*time.Millisecond {
					l.Errorf("window %d is %v late", len(got), late)
				}
				if len(got) == len(want) {
					break
				}
			}
			if !slices.Equal(got, want) {
				l.Errorf("with %d bytes, the windows hold %q, want %q", size, got, want)
			}
		})
	}
}

func TestPerfMapThatIsRewritten(t *testing.T) {
	runLive(t, fx.Info(true), mapRun(), func(l *liveRun) {
		for i, step := range []struct{ text, want string }{
			{"10000 10 first\n", "first"},
			{"10000 10 first\n10100 10 added\n", "first"},
			{"10000 10 other\n10100 10 added\n", "other"},
			{"10000 10 a longer name\n10100 10 added\n10200 10 more\n", "a longer name"},
			{"10200 10 more\n", "?no-jit-symbol"},
		} {
			l.write(mapPath, []byte(step.text))
			l.send(hit(uint64(3+100*i)*ms, arena))
			l.expect(step.want, 0)
		}
		l.expectWarnings()
	})
}

func TestJitdumpThatIsRewritten(t *testing.T) {
	runLive(t, fx.Info(true), jitRun(hit(2*ms, arena)), func(l *liveRun) {
		l.write(dumpPath, dumpFile(t, fx.Load(2*ms, arena, 64, "ours"))[dumpPath])
		l.expect("ours", 0)
		l.write(dumpPath, dumpFile(t, fx.Load(9*ms, arena, 64, "your"), fx.Load(10*ms, arena, 64, "theirs"))[dumpPath])
		l.send(hit(20*ms, arena))
		l.expect("?jit-behind", 0)
		// The process itself starts a file anew.
		l.write(dumpPath, dumpFile(t, fx.Load(40*ms, arena, 64, "ours again"))[dumpPath])
		l.send(fx.Marker(30*ms, jitPID, dumpPath), hit(40*ms, arena))
		l.expect("ours again", 0)
		l.expectWarnings("rewritten", "did not catch up")
	})
}

func TestExitedProcessesAreReleased(t *testing.T) {
	const processes, functions = 12, 1000
	runLive(t, fx.Info(true), []perfdata.Record{fx.Exec(1, 1, "init")}, func(l *liveRun) {
		var kept func() bool
		for i := range processes {
			pid, start := 100+i, uint64(i+1)*2000*ms
			name := fmt.Sprintf("/jit-%d.dump", pid)
			var loads []jitdump.Record
			recs := []perfdata.Record{fx.Exec(start, pid, "vm"), fx.Mmap(start, pid, arena, 0x10000, "//anon"), fx.Marker(start, pid, name)}
			for k := range uint64(functions) {
				loads = append(loads, fx.Load(start+1, arena+16*k, 16, "f"))
				recs = append(recs, fx.Sample(start+2+k, pid, arena+16*k))
			}
			l.write(name, fx.Dump(t, jitdump.Header{PID: pid}, loads...))
			l.send(append(recs, fx.Exit(start+ms, pid), fx.Sample(start+2*ms, pid, arena))...)
			for k := range functions + 1 {
				s, err := l.Next()
				if err != nil || s.Leaf.Name() != "f" {
					l.Fatalf("sample %d of process %d: got %+v, %v", k, pid, s, err)
				}
				if kept == nil {
					sym, m := weak.Make(s.Leaf.Symbol), weak.Make(s.Leaf.Map)
					kept = func() bool { return sym.Value() != nil || m.Value() != nil }
				}
			}
		}
		runtime.GC()
		if kept() {
			l.Error("the first process's first function is still in memory")
		}
		if files := l.Files(); len(files) != 1 {
			l.Errorf("got the files %+v, want only the last process's", files)
		}
	})
}

func TestExecReleasesJITCode(t *testing.T) {
	const size = 4096 // as many frames are worth a new table
	runLive(t, fx.Info(true), []perfdata.Record{fx.Exec(1, 1, "vm"), fx.Mmap(2, 1, arena, size, "//anon")}, func(l *liveRun) {
		l.write("/jit-1.dump", fx.Dump(t, jitdump.Header{PID: 1}, fx.Load(4, arena, size, "f")))
		recs := []perfdata.Record{fx.Marker(3, 1, "/jit-1.dump")}
		for k := range uint64(size) {
			recs = append(recs, fx.Sample(5+k, 1, arena+k))
		}
		l.send(append(recs, fx.Exec(ms, 1, "next"), fx.Sample(2*ms, 1, 1), fx.Sample(3*ms, 1, 1))...)
		var code weak.Pointer[maps.Map]
		for k := range size + 2 {
			s, err := l.Next()
			if err != nil || (s.Leaf.Name() == "f") != (k < size) {
				l.Fatalf("sample %d: got %+v, %v", k, s, err)
			}
			if k == 0 {
				code = weak.Make(s.Leaf.Map)
			}
		}
		runtime.GC()
		if code.Value() != nil {
			l.Error("the first program's function is still in memory")
		}
	})
}

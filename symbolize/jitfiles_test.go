package symbolize_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	fx "github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/fixture/samples"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/jitdump"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

func TestAnyNumberOfJitdumps(t *testing.T) {
	const n = 200
	sc := scene{files: make(map[string][]byte), records: mapRun(), want: []string{"f0", "f0"}}
	for i := range uint64(n) {
		// The first to be mapped has the last load.
		name := fmt.Sprintf("/%d/jit-7.dump", i)
		sc.files[name] = fx.Dump(t, jitdump.Header{PID: jitPID}, fx.Load(3*ms-i, arena, 16, fmt.Sprint("f", i)), fx.Load(2*ms, arena+16*(i+1), 16, "own"))
		sc.records = append(sc.records, fx.Marker(1*ms, jitPID, name))
	}
	sc.records = append(sc.records, hit(4*ms, arena), fx.Fork(5*ms, 8, jitPID), fx.Fork(5*ms, 9, 8), fx.Sample(6*ms, 9, arena), fx.Sample(6*ms, 9, arena+16*n))
	sc.want = append(sc.want, "own")
	sc.check(t)

	sc.info, sc.want, sc.warnings = fx.Info(false), []string{"?jit-clock", "?jit-clock", "own"}, []string{"-k mono"}
	sc.check(t)
}

func TestPerfMapOfAReusedPID(t *testing.T) {
	files := map[string][]byte{mapPath: []byte("10000 10 f\n")}
	first := mapRun(hit(2*ms, arena), fx.Exit(3*ms, jitPID), fx.Fork(4*ms, jitPID, 1), fx.Exec(5*ms, jitPID, "other"))
	scene{files: files, records: first, want: []string{"f"}}.check(t)
	scene{
		files: files, records: append(first, fx.Mmap(6*ms, jitPID, arena, 0x1000, "//anon"), hit(7*ms, arena)),
		want: []string{"f", "f"}, warnings: []string{"two processes had the PID 7"},
	}.check(t)
}

func TestJitdumpOfALaterRun(t *testing.T) {
	const name = "/jit-7.dump"
	records := append(mapRun(), fx.Marker(1*ms, jitPID, name), hit(3*ms, arena), fx.Exit(4*ms, jitPID))
	dump := func(loaded uint64) map[string][]byte {
		return map[string][]byte{name: fx.Dump(t, jitdump.Header{PID: jitPID}, fx.Load(loaded, arena, 16, "f"), fx.Load(9000*ms, arena+16, 16, "child's"))}
	}
	later := []string{"written after process 7 had ended"}
	scene{files: dump(2 * ms), records: records, want: []string{"f"}}.check(t)
	scene{files: dump(5 * ms), records: records, want: []string{"f"}, warnings: later}.check(t)
	scene{files: dump(5000 * ms), records: records, want: []string{"?no-jit-symbol"}, warnings: later}.check(t)
}

// readJIT returns the stacks, the warnings and the last file of a recording.
func readJIT(t *testing.T, info *perfdata.Info, o symbolize.Options, recs ...perfdata.Record) (stacks, warnings string, last symbolize.File) {
	t.Helper()
	o.Warn = func(w symbolize.Warning) { warnings += w.String() }
	r := samples.NewReader(t, fx.Recording(t, info, recs...), &o)
	for s := range samples.All(t, r) {
		stacks += stackText(s.Stack) + ";"
	}
	if files := r.Files(); len(files) > 0 {
		last = files[len(files)-1]
	}
	return stacks, warnings, last
}

func TestJitdumpOfTwoContainers(t *testing.T) {
	dir := t.TempDir()
	name := filepath.Join(dir, "jit-1.dump")
	if err := os.WriteFile(name, fx.Dump(t, jitdump.Header{PID: 1}, fx.Load(2*ms, arena, 16, "f")), 0o666); err != nil {
		t.Fatal(err)
	}
	fi, err := os.Stat(name)
	if err != nil || rootfs.Inode(fi) == 0 {
		t.Skip("no inode numbers here")
	}
	inode := rootfs.Inode(fi)
	for _, tt := range []struct {
		inodes        [2]uint64
		want, warning string
	}{
		{[2]uint64{inode + 1, inode}, "?no-jit-file;f;", "which process 61 mapped"},
		{[2]uint64{inode, inode + 1}, "f;?no-jit-file;", "which process 60 mapped"},
		{[2]uint64{inode + 1, inode + 2}, "f;f;", "describes only one of them"},
	} {
		var recs []perfdata.Record
		for i, inode := range tt.inodes {
			marker := fx.Marker(1*ms, 60+i, "/jit-1.dump")
			marker.Inode = inode
			recs = append(recs, fx.Mmap(1*ms, 60+i, arena, 0x1000, "//anon"), marker)
		}
		recs = append(recs, fx.Sample(3*ms, 60, arena), fx.Sample(3*ms, 61, arena))
		if got, warnings, _ := readJIT(t, fx.Info(true), symbolize.Options{Root: symbolize.Dir(dir)}, recs...); got != tt.want || !strings.Contains(warnings, tt.warning) {
			t.Errorf("got %q with %q, want %q with %q", got, warnings, tt.want, tt.warning)
		}
	}
}

func TestPerfMapAgainstItsProcessesLife(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("no recording is of this machine")
	}
	pid := 5_000_000 + os.Getpid() // above any real one
	name, dir := fmt.Sprintf("/tmp/perf-%d.map", pid), t.TempDir()
	t.Cleanup(func() { os.Remove(name) })
	began := time.Now().Add(-time.Hour)
	info := fx.Info(true)
	info.Hostname, _ = os.Hostname()
	info.Clock = perfdata.Clock{ID: 1, Wall: uint64(began.UnixNano()), Time: 1 * ms}
	recs := []perfdata.Record{fx.Exec(1*ms, pid, "vm"), fx.Mmap(1*ms, pid, arena, 0x1000, "//anon"), fx.Sample(2*ms, pid, arena), fx.Exit(60_000*ms, pid)}
	for title, tt := range map[string]struct {
		written       time.Duration // since the process began
		opts          symbolize.Options
		want, warning string
		verdict       symbolize.Verdict
	}{
		"written at exit": {written: time.Minute, want: "f;", verdict: symbolize.Proved},
		"left behind":     {written: -time.Minute, want: "?no-jit-file;", warning: "Options.TrustFiles", verdict: symbolize.Refuted},
		"overruled":       {written: -time.Minute, opts: symbolize.Options{TrustFiles: true}, want: "f;", warning: "all the same", verdict: symbolize.Unchecked},
		"a copy":          {written: -time.Minute, opts: symbolize.Options{JITDirs: []string{dir}}, want: "f;", verdict: symbolize.Unchecked},
		"written later":   {written: 2 * time.Minute, want: "f;", warning: "had ended", verdict: symbolize.Unchecked},
	} {
		for _, name := range []string{name, filepath.Join(dir, filepath.Base(name))} {
			if err := os.WriteFile(name, []byte("10000 10 f\n"), 0o666); err != nil {
				t.Fatal(err)
			}
			if err := os.Chtimes(name, time.Time{}, began.Add(tt.written)); err != nil {
				t.Fatal(err)
			}
		}
		got, warnings, file := readJIT(t, info, tt.opts, recs...)
		if got != tt.want || !strings.Contains(warnings, tt.warning) || tt.warning == "" && warnings != "" || file.Path != name || file.Verdict != tt.verdict {
			t.Errorf("%s: got %q, the warnings %q and %+v", title, got, warnings, file)
		}
	}
}

func TestCompressedJITFiles(t *testing.T) {
	pack := func(data []byte) []byte {
		var buf bytes.Buffer
		w := gzip.NewWriter(&buf)
		if _, err := w.Write(data); err != nil {
			t.Fatal(err)
		}
		w.Close()
		return buf.Bytes()
	}
	dump := pack(dumpFile(t, fx.Lines(arena, "f.js", 0), fx.Load(2*ms, arena, 16, "dumped"))[dumpPath])
	listed := pack([]byte("10100 10 listed\n"))
	sc := scene{records: jitRun(hit(3*ms, arena), hit(3*ms, arena+0x100)), want: []string{"dumped@f.js:1", "listed"}}
	for _, ext := range []string{"", ".gz"} {
		sc.files = map[string][]byte{dumpPath + ext: dump, mapPath + ext: listed}
		sc.check(t)
	}
	sc.files = map[string][]byte{dumpPath: dump[:len(dump)-4], mapPath: listed[:len(listed)-4]}
	sc.warnings = []string{dumpPath + ": undoing its gzip compression", mapPath + ": undoing its gzip compression"}
	sc.check(t)
}

func TestFileThatIsNoPerfMap(t *testing.T) {
	for text, warning := range map[string]string{"\xff\xfe1\x000\x00\n\x00": "not a perf map", "10100 10 f\n100": "ends inside line 2", "10000 10 f\r10100 10 g\r": "ends inside line 1"} {
		scene{files: map[string][]byte{mapPath: []byte(text)}, records: mapRun(hit(2*ms, arena)), want: []string{"?no-jit-symbol"}, warnings: []string{warning}}.check(t)
	}
}

func TestRecipeIsForTheRuntimeAndGivenOnce(t *testing.T) {
	var recs []perfdata.Record
	for i, program := range []string{"/opt/jdk/lib/server/libjvm.so", "/usr/bin/node", "/opt/jdk/bin/java", "/usr/bin/nodemon"} {
		pid := 100 + i
		recs = append(recs, fx.Exec(1*ms, pid, fmt.Sprint("p", i)), fx.Mmap(1*ms, pid, 0x400000, 0x1000, program), fx.Mmap(1*ms, pid, arena, 0x1000, "//anon"), fx.Sample(1*ms, pid, arena))
	}
	scene{
		records: recs, want: slices.Repeat([]string{"?no-jit-file"}, 4),
		warnings: []string{"100.map; to get one, run with java -XX", "101.map; to get one, run with node --perf-prof", "103.map; see whether"},
	}.check(t)

	asked := fx.Info(true)
	asked.Cmdline = []string{"perf", "record", "node", "--perf-basic-prof", "app.js"}
	scene{
		info: asked, records: recs, want: slices.Repeat([]string{"?no-jit-file"}, 4),
		warnings: []string{"100.map; to get one", "101.map; the command line asked for one", "103.map; see whether"},
	}.check(t)

	var said string
	pipe := bytes.NewBuffer(fx.Recording(t, fx.Info(true), recs[:4]...))
	r, err := symbolize.NewReader(t.Context(), pipe, &symbolize.Options{Root: fstest.MapFS{}, Warn: func(w symbolize.Warning) { said += w.String() }})
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	if _, err := r.Next(); err != nil || !strings.Contains(said, "only as it exits, so save the recording") {
		t.Errorf("for a JVM on a live stream, got error %v and the warnings %q", err, said)
	}
}

func TestInterpreterHint(t *testing.T) {
	const trampoline = "Builtin:InterpreterEntryTrampoline"
	files := map[string][]byte{mapPath: []byte("10000 10 " + trampoline + "\n10100 10 JS:~f\n")}
	scene{files: files, records: mapRun(hit(2*ms, arena)), want: []string{trampoline}, warnings: []string{"--interpreted-frames-native-stack"}}.check(t)
	scene{files: files, records: mapRun(hit(2*ms, arena), hit(3*ms, arena+0x100)), want: []string{trampoline, "JS:~f"}}.check(t)
}

func TestGapsAreBounded(t *testing.T) {
	var recs []perfdata.Record
	const n = 3000
	for i := range uint64(n) {
		recs = append(recs, fx.Mmap(1+i, jitPID, arena, 0x1000, fmt.Sprint("/missing/", i)), hit(1+i, arena))
	}
	r, err := symbolize.NewReader(t.Context(), bytes.NewReader(fx.Recording(t, fx.Info(true), recs...)), &symbolize.Options{Root: fstest.MapFS{}, Warn: func(symbolize.Warning) {}})
	for err == nil {
		_, err = r.Next()
	}
	if err != io.EOF {
		t.Fatal(err)
	}
	defer r.Close()
	if s := r.Summary(); len(s.Gaps) != 1025 || s.Named != 0 || s.Gaps[0].Frames != n-1024 || s.Gaps[0].Reason != symbolize.NoFile {
		t.Errorf("got %d gaps, the largest %+v", len(s.Gaps), s.Gaps[0])
	}
}

// A process reloads and moves functions in a few slots, far more often than the
// index holds, and forks now and then. The test keeps what each process has.
func TestLongHistoryOfLoads(t *testing.T) {
	const loads, slots, slot = 150_000, 200, 64
	type function struct {
		name  string
		index uint64
	}
	rng := rand.New(rand.NewPCG(1, 2))
	sc := scene{records: jitRun()}
	var dump []jitdump.Record
	has := []*[slots]function{{}} // by PID, from jitPID
	for i := range uint64(loads) {
		now, n := 2*ms+10*i, rng.Uint64N(slots)
		addr := arena + slot*n
		if from := rng.Uint64N(slots); rng.IntN(10) == 0 && from != n && has[0][from].name != "" {
			dump = append(dump, fx.Move(now, has[0][from].index, arena+slot*from, addr, slot))
			has[0][n], has[0][from] = has[0][from], function{}
		} else if n > 0 || i < 5000 { // the first slot keeps an early function
			file := fmt.Sprint(i%999, ".js")
			load := fx.Load(now, addr, slot, fmt.Sprint("f", i))
			load.Index = i + 1
			dump = append(dump, fx.Lines(addr, file, 0), load)
			has[0][n] = function{load.Name + "@" + file + ":1", load.Index}
		}
		if i%40_000 == 999 {
			sc.records, has = append(sc.records, fx.Fork(now+1, jitPID+len(has), jitPID)), append(has, new(*has[0]))
		}
		if who, n := rng.IntN(len(has)), rng.Uint64N(slots); i%20 == 0 && has[who][n].name != "" {
			sc.records, sc.want = append(sc.records, fx.Sample(now+2, jitPID+who, arena+slot*n)), append(sc.want, has[who][n].name)
		}
	}
	sc.files = dumpFile(t, dump...)
	sc.check(t)
}

package symbolize_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/internal/running"
)

// A history acts on real files in real time, and records what the kernel and
// perf would. The function of each build has a name of its own, so the right name
// of each sample is known.
type history struct {
	t         *testing.T
	dir, path string
	ids       string // where the recording has build IDs: "map", "header" or "none"
	builds    []madeELF
	jitPID    int
	at        int // the build at path

	out     *os.File
	form    perfdata.WriterOptions
	info    *perfdata.Info
	begun   time.Time
	records []perfdata.Record
	mapped  map[[2]uint64]bool // by inode and generation
	truth   []string           // by sample
	steps   []string
}

func (h *history) check(err error) {
	if err != nil {
		h.t.Error(err)
	}
}

func newHistory(t *testing.T, ids string, builds []madeELF) *history {
	dir := t.TempDir()
	h := &history{t: t, dir: dir, path: filepath.Join(dir, "app"), ids: ids, builds: builds, info: localInfo(), mapped: make(map[[2]uint64]bool)}
	// No real process has so large a PID, and no other test this one.
	h.jitPID = 1<<23 + rand.IntN(1<<30)
	t.Cleanup(func() { os.Remove(h.perfMap()) })
	for i, b := range builds {
		putFile(t, dir, fmt.Sprint("build", i), b.data)
		putFile(t, dir, fmt.Sprint("spare", i), b.data)
	}
	putFile(t, dir, "app", builds[0].data)
	// Another file that is mapped shows that the recording is of this machine.
	putFile(t, dir, "loader", nil)
	h.step("built")
	var err error
	h.out, err = os.Create(filepath.Join(dir, "perf.data"))
	h.check(err)
	h.begun = time.Now()
	h.info.Clock = perfdata.Clock{ID: 1, Wall: uint64(h.begun.UnixNano()), Time: h.now()}
	h.mmap(1, 2*libBase, filepath.Join(dir, "loader"))
	h.step("recording")
	return h
}

// step keeps events further apart than the ticks that stamp files.
func (h *history) step(what string) {
	h.steps = append(h.steps, what)
	h.check(testenv.AwaitFileClock(40 * time.Millisecond))
}

func (h *history) now() uint64 { return uint64(time.Hour + time.Since(h.begun)) }

func (h *history) mmap(pid int, addr uint64, path string) *perfdata.Mmap {
	s := stampOf(h.t, path)
	m := fixture.Mmap(h.now(), pid, addr, funcSize, path)
	m.Inode, m.InodeGeneration = s.Inode, uint64(s.Generation)
	h.records = append(h.records, m)
	return m
}

func (h *history) sample(pid int, addr uint64, truth string) {
	s := fixture.Sample(h.now(), pid, addr)
	if h.info.LastSample = s.Time; h.info.FirstSample == 0 {
		h.info.FirstSample = s.Time
	}
	h.records, h.truth = append(h.records, s, fixture.Exit(h.now(), pid)), append(h.truth, truth)
}

func (h *history) start(pid int) {
	h.records = append(h.records, fixture.Fork(h.now(), pid, 1), fixture.Exec(h.now(), pid, "app"))
}

func (h *history) run() {
	const pid = 7
	h.start(pid)
	b := h.builds[h.at]
	m := h.mmap(pid, libBase, h.path)
	m.PgOff, h.mapped[[2]uint64{m.Inode, m.InodeGeneration}] = b.text, true
	if h.ids == "map" {
		m.BuildID, m.Inode, m.InodeGeneration = b.id, 0, 0
	}
	h.sample(pid, libBase, fmt.Sprint("f", h.at))
	h.step("run")
}

// runJIT runs a process with JIT code, always under one PID. If it writes no perf
// map, that of the last such process stays behind.
func (h *history) runJIT(writes bool) {
	const addr = 0x10000
	h.start(h.jitPID)
	h.records = append(h.records, fixture.Mmap(h.now(), h.jitPID, addr, 0x1000, "//anon"))
	h.step("start JIT")
	name := fmt.Sprint("jit", len(h.truth))
	h.sample(h.jitPID, addr, name)
	if writes {
		h.check(os.WriteFile(h.perfMap(), fmt.Appendf(nil, "%x 10 %s\n", addr, name), 0o666))
	}
	h.records[len(h.records)-1].Header().Time = h.now() // it writes the map as it exits
	h.step(fmt.Sprint("exit with a map: ", writes))
}

func (h *history) perfMap() string { return fmt.Sprintf("/tmp/perf-%d.map", h.jitPID) }

// changes are the ways to put a build at the path.
var changes = []string{"ld", "install", "mv", "cp", "cp -p"}

func (h *history) put(how string, build int) {
	old := filepath.Join(h.dir, fmt.Sprint("build", build))
	write := func(name string) { h.check(os.WriteFile(name, h.builds[build].data, 0o777)) }
	keepTime := func(name string) {
		fi, err := os.Stat(old)
		h.check(errors.Join(err, os.Chtimes(name, time.Time{}, fi.ModTime())))
	}
	switch how {
	case "ld": // the new file often gets the old inode number
		h.check(os.Remove(h.path))
		write(h.path)
	case "install":
		write(h.path + ".new")
		keepTime(h.path + ".new")
		h.check(os.Rename(h.path+".new", h.path))
	case "mv":
		spare := filepath.Join(h.dir, fmt.Sprint("spare", build))
		h.check(os.Rename(spare, h.path))
		write(spare)
	case "cp":
		write(h.path)
	case "cp -p":
		write(h.path)
		keepTime(h.path)
	}
	h.at = build
	h.step(fmt.Sprint(how, " ", build))
}

// end finishes the recording as perf does: it lists the ID of what is at the path
// now, once for each file that was mapped.
func (h *history) end() {
	for range h.mapped {
		if h.ids == "header" {
			h.info.BuildIDs = append(h.info.BuildIDs, perfdata.BuildID{Mode: perfdata.ModeUser, PID: -1, ID: h.builds[h.at].id, Path: h.path})
		}
	}
	w, err := perfdata.NewWriter(h.out, h.info, &h.form)
	h.check(err)
	for _, rec := range h.records {
		h.check(w.Write(rec))
	}
	h.check(errors.Join(w.Close(), h.out.Close()))
	h.step("ended")
}

// readings are the ways in which a recording reaches the reader.
var readings = []string{"name", "stdin", "pipe", "moved", "copy", "archive"}

// namesOf returns the name of each sample of a recording, and the warnings.
func namesOf(t *testing.T, name, how string, o symbolize.Options) (names, warnings []string) {
	t.Helper()
	o.Warn = func(w symbolize.Warning) { warnings = append(warnings, w.String()) }
	if o.Finder == nil {
		o.Finder = buildid.Chain()
	}
	f, err := os.Open(name)
	if err != nil {
		t.Error(err)
		return nil, nil
	}
	defer f.Close()
	var r *symbolize.Reader
	switch how {
	case "stdin":
		r, err = symbolize.NewReader(t.Context(), f, &o)
	case "pipe":
		r, err = symbolize.NewReader(t.Context(), struct{ io.Reader }{f}, &o)
	case "moved":
		// If either fails, so does the reading that follows it.
		_ = os.Rename(name, name+".moved")
		defer func() { _ = os.Rename(name+".moved", name) }()
		r, err = symbolize.Open(t.Context(), name+".moved", &o)
	case "copy":
		r, err = symbolize.Open(t.Context(), instantCopy(t, name), &o)
	case "archive":
		packed := archiveOf(t, name, o)
		warnings = nil
		r, err = symbolize.Open(t.Context(), packed, &o)
	default:
		r, err = symbolize.Open(t.Context(), name, &o)
	}
	if err != nil {
		t.Error(err)
		return nil, nil
	}
	defer r.Close()
	for s, err := range r.All() {
		if err != nil {
			t.Error(err)
			break
		}
		names = append(names, "")
		if s.Leaf.Symbol != nil {
			names[len(names)-1] = s.Leaf.Name()
		}
	}
	return names, warnings
}

// instantCopy copies a file in no time, however busy the machine is. A slow copy
// can pass for the original: see "What no evidence can decide".
func instantCopy(t *testing.T, name string) string {
	copied := putFile(t, t.TempDir(), "copy", testenv.ReadFile(t, name))
	if err := os.Chtimes(copied, time.Time{}, stampOf(t, copied).Born); err != nil {
		t.Error(err)
	}
	return copied
}

func threeBuilds(t *testing.T) []madeELF {
	return []madeELF{makeELF(t, idOf("0"), "f0"), makeELF(t, idOf("1"), "f1"), makeELF(t, idOf("2"), "f2")}
}

func TestRandomHistories(t *testing.T) {
	t.Parallel()
	builds := threeBuilds(t)
	var right, warned, lost, still atomic.Int64
	var histories sync.WaitGroup
	for seed := range uint64(120) {
		histories.Go(func() {
			rng := rand.New(rand.NewPCG(seed, 0))
			pick := func(list ...string) string { return list[rng.IntN(len(list))] }
			h := newHistory(t, pick("map", "header", "none"), builds)
			var changed, ranJIT, reused bool
			change := func() {
				h.put(pick(changes...), rng.IntN(len(builds)))
				changed = true
			}
			h.run()
			for range rng.IntN(6) {
				switch {
				case rng.IntN(2) == 0:
					h.run()
				case seed%3 == 0:
					writes := rng.IntN(4) != 0
					h.runJIT(writes)
					reused = reused || ranJIT || !writes
					ranJIT = true
				default:
					change()
				}
			}
			h.end()
			// A second change would wipe out all trace of one that made the
			// header's ID wrong: see "What no evidence can decide".
			for n := rng.IntN(3); n > 0 && (h.ids != "header" || !changed); n-- {
				change()
			}
			changed = changed || reused
			if !changed {
				still.Add(1)
			}
			for _, how := range readings {
				names, warnings := namesOf(t, h.out.Name(), how, symbolize.Options{})
				what := fmt.Sprintf("seed %d, IDs in %s, %q, read by %s: names %q with warnings %q, want %q", seed, h.ids, h.steps, how, names, warnings, h.truth)
				if len(names) != len(h.truth) || !changed && (!slices.Equal(names, h.truth) || warnings != nil) {
					t.Error(what)
					continue
				}
				// The warning that goes with a refusal does not excuse a wrong name.
				doubted := slices.ContainsFunc(warnings, func(w string) bool {
					return !strings.Contains(w, "not the one") && !strings.Contains(w, "but the recording has")
				})
				for i, name := range names {
					switch {
					case name == h.truth[i]:
						right.Add(1)
					case name == "" && warnings != nil && (h.ids != "map" || h.truth[i] != fmt.Sprint("f", h.at)):
						lost.Add(1)
					case name != "" && doubted && (h.ids != "map" || reused):
						warned.Add(1)
					default:
						t.Error(what)
					}
				}
			}
		})
	}
	histories.Wait()
	t.Logf("%d right names, %d wrong with a warning, %d lost; %d histories had no change", right.Load(), warned.Load(), lost.Load(), still.Load())
	if still.Load() == 0 || lost.Load() == 0 {
		t.Error("the histories are not of both kinds")
	}
}

func TestRunsOnBothSidesOfAChange(t *testing.T) {
	t.Parallel()
	builds := threeBuilds(t)
	var histories sync.WaitGroup
	for _, ids := range []string{"header", "none"} {
		for _, how := range []string{"ld", "install", "mv", "cp"} {
			histories.Go(func() {
				h := newHistory(t, ids, builds)
				h.run()
				h.put(how, 1)
				h.run()
				h.end()
				for _, reading := range []string{"name", "stdin", "archive"} {
					names, warnings := namesOf(t, h.out.Name(), reading, symbolize.Options{})
					// Without generations, only a warning is possible after mv.
					if len(warnings) != 1 || !slices.Equal(names, []string{"", "f1"}) && (how != "mv" || stampOf(t, h.path).Generation != 0) {
						t.Errorf("%s, IDs in %s, read by %s: names %q with warnings %q", how, ids, reading, names, warnings)
					}
				}
				names, warnings := namesOf(t, h.out.Name(), "name", symbolize.Options{TrustFiles: true})
				if !slices.Equal(names, []string{"f1", "f1"}) || len(warnings) != 1 {
					t.Errorf("%s, IDs in %s, overruled: names %q with warnings %q", how, ids, names, warnings)
				}
			})
		}
	}
	histories.Wait()
}

// As from perf record -z or -o -, the header has neither the time of day nor that of the
// last sample, and this boot's clock is too coarse to order a map and a change.
func TestChangeIsPlacedByTheLastSample(t *testing.T) {
	t.Parallel()
	h := newHistory(t, "none", threeBuilds(t))
	var raw unix.Timespec
	h.check(unix.ClockGettime(unix.CLOCK_MONOTONIC_RAW, &raw))
	h.begun, h.records = time.Now().Add(time.Hour-time.Duration(raw.Nano())), nil
	h.info.Clock, h.info.Release = perfdata.Clock{}, running.Release()
	h.info.Events[0].Attr.Flags &^= perfdata.AttrUseClockID
	h.run()
	h.put("cp", 1)
	h.run()
	ended := h.begun.Add(time.Duration(h.info.LastSample) - time.Hour)
	h.info.FirstSample, h.info.LastSample, h.form.Pipe = 0, 0, true
	h.end()
	h.check(os.Chtimes(h.out.Name(), time.Time{}, ended))
	if names, warnings := namesOf(t, h.out.Name(), "name", symbolize.Options{}); !slices.Equal(names, []string{"", "f1"}) {
		t.Errorf("names %q with warnings %q", names, warnings)
	}
}

func stampOf(t *testing.T, name string) (s rootfs.Stamp) {
	f, err := os.Open(name)
	if err == nil {
		defer f.Close()
		s, err = rootfs.StampOf(f)
	}
	if err != nil {
		t.Error(err)
	}
	return s
}

package capture

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/perfdata"
)

// where lists the threads and CPUs that the model has events on.
func (m *model) where() (places []string) {
	for _, e := range m.active() {
		places = append(places, fmt.Sprintf("%d@%d", e.tid, e.cpu))
	}
	slices.Sort(places)
	return places
}

func TestCPUWideTargets(t *testing.T) {
	for want, o := range map[string]Options{
		"-1@0 -1@1 -1@2 -1@3": {AllCPUs: true},
		"-1@1 -1@3":           {CPUs: []int{3, 1, 3}},
	} {
		m := newModel()
		m.files("proc/7/task/7/comm", "other\n", "proc/self/task/7/comm", "not a PID\n")
		s, r := m.record(t, o)
		if got := strings.Join(m.where(), " "); got != want {
			t.Errorf("events are on %s, want %s", got, want)
		}
		if flags := m.active()[0].attr.Flags; flags&(perfdata.AttrInherit|perfdata.AttrEnableOnExec) != 0 {
			t.Errorf("a CPU's event has flags %v", flags)
		}
		m.sample(3, 2, 100)
		records := rest(t, s, r)
		var names []string
		for _, c := range only[*perfdata.Comm](records) {
			names = append(names, c.Name)
		}
		if samples := only[*perfdata.Sample](records); len(samples) != 2 || samples[0].CPU != 3 || !slices.Equal(names, []string{"other", "app"}) {
			t.Errorf("got samples %+v and processes %q", samples, names)
		}
	}
	_, err := startOn(t.Context(), newModel(), &Options{CPUs: []int{4}})
	if err == nil || !strings.Contains(err.Error(), "CPU 4 is not one of those online, 0-3") {
		t.Errorf("got %v for a CPU that does not exist", err)
	}
}

func TestThreadsThatComeAndGoDuringAttach(t *testing.T) {
	m := newModel(func(_ *perfdata.Attr, tid int) error {
		if tid == modelPID {
			return unix.ESRCH
		}
		return nil
	})
	m.files("sys/devices/system/cpu/online", "0", "proc/5000000/task/5000001/comm", "early\n")
	m.onOpen = func() { m.files("proc/5000000/task/5000002/comm", "late\n") }
	m.record(t, Options{})
	if got, want := m.where(), []string{"5000001@0", "5000002@0"}; !slices.Equal(got, want) {
		t.Errorf("events are on %s, want %s", got, want)
	}
}

// Each batch is read while the recording runs and the target is idle. Samples
// of 48 bytes straddle the end of a ring.
func TestSamplesArriveLiveAndInOrderAcrossWrapArounds(t *testing.T) {
	m := newModel()
	s, r := m.record(t, Options{RingSize: 1})
	batch := os.Getpagesize() / 48
	for first := uint64(1); first < uint64(6*batch); first += uint64(2 * batch) {
		m.sample(2, batch, first)
		m.sample(0, batch, first+uint64(batch))
		for want := first; want < first+uint64(2*batch); want++ {
			if got := next[*perfdata.Sample](t, r); got.IP != want || got.Time != want || got.Period != 1 {
				t.Fatalf("got %+v, want sample %d", got, want)
			}
		}
	}
	if got := s.Stats(); got.Samples != int64(6*batch) || got.Lost != 0 {
		t.Errorf("counted %d samples and %d lost, want %d and 0", got.Samples, got.Lost, 6*batch)
	}
}

func TestEverySampleIsRecordedOrCountedAsLost(t *testing.T) {
	m := newModel()
	s, r := m.record(t, Options{RingSize: 1})
	const burst = 20000
	m.sample(1, burst, 1)
	next[*perfdata.Sample](t, r) // the ring has been drained
	m.sample(1, burst, 1+burst)  // reports the first loss, but no record follows its own

	records := rest(t, s, r)
	samples, lost := int64(1+len(only[*perfdata.Sample](records))), int64(0)
	for _, l := range only[*perfdata.Lost](records) {
		lost += int64(l.Count)
	}
	if got := s.Stats(); lost == 0 || samples+lost != 2*burst || got.Samples != samples || got.Lost != lost {
		t.Errorf("of %d samples the stream has %d and %d lost; Stats gives %+v", 2*burst, samples, lost, got)
	}
}

func note(id string) string {
	return string(words(pair(4, len(id)))) + string(words(pair(3, 0))[:4]) + "GNU\x00" + id
}

// addOwnBinary puts this program in the model and returns its build ID.
func (m *model) addOwnBinary(t *testing.T, name string) buildid.ID {
	b, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		t.Fatal(err)
	}
	m.files(name, string(b))
	id, err := buildid.Read(strings.NewReader(string(b)))
	if err != nil || len(id) != 20 {
		t.Fatalf("the test has the build ID %q: %v", id, err)
	}
	return id
}

func TestAttachDescribesWhatIsAlreadyThere(t *testing.T) {
	m := newModel()
	appID := m.addOwnBinary(t, "proc/5000000/root/bin/my app")
	m.files(
		"sys/kernel/notes", note("kernel-build-id-0123"),
		"proc/modules", "xfs 8192 1 - Live 0xffffffffc0003000\nloop 16384 0 a,b, Live 0xffffffffc0000000 (E)\n",
		"sys/module/xfs/notes/.note.gnu.build-id", note("xfs!"),
		"proc/5000001/status", "Tgid:\t5000000\n",
		"proc/5000000/task/5000001/comm", "worker 1\n",
		"proc/5000000/task/5000001/maps", `1000-3000 r-xp 00002000 08:01 77 /bin/my app
3000-4000 rw-p 00000000 00:00 0 [heap]
5000-6000 rwxp 00000000 00:00 0
7000-8000 r--p 00000000 08:01 78 /tmp/jit-1.dump
`)
	s, r := m.record(t, Options{PIDs: []int{modelPID + 1, modelPID}})
	if got := len(m.where()); got != 8 {
		t.Errorf("%d events are on, want one for each of 2 threads and 4 CPUs", got)
	}
	var got []string
	for _, rec := range rest(t, s, r) {
		switch rec := rec.(type) {
		case *perfdata.Comm:
			got = append(got, fmt.Sprintf("%d/%d %s", rec.PID, rec.TID, rec.Name))
		case *perfdata.Mmap:
			got = append(got, fmt.Sprintf("%d %v %x+%x@%x prot=%d %s %s", rec.PID, rec.Mode, rec.Addr, rec.Len, rec.PgOff, rec.Prot, rec.Path, string(rec.BuildID)))
		}
	}
	want := []string{
		"-1 kernel ffffffff81000000+1000000@ffffffff81000000 prot=0 [kernel.kallsyms]_text kernel-build-id-0123",
		"-1 kernel ffffffffc0000000+3000@0 prot=0 [loop] ",
		"-1 kernel ffffffffc0003000+2000@0 prot=0 [xfs] xfs!",
		"5000000/5000000 app",
		"5000000/5000001 worker 1",
		"5000000 user 1000+2000@2000 prot=5 /bin/my app " + string(appID),
		"5000000 user 5000+1000@0 prot=7 //anon ",
		"5000000 user 7000+1000@0 prot=5 /tmp/jit-1.dump ",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestBuildIDsThatTheKernelLeavesOutAreReadFromFiles(t *testing.T) {
	const path = "/bin/app\x00\x00\x00\x00\x00\x00\x00\x00"
	start := words(pair(modelPID, modelPID), 0x1000, 0x1000, 0)
	for typ, body := range map[perfdata.Type][]byte{
		perfdata.TypeMmap:  slices.Concat(start, []byte(path)),
		perfdata.TypeMmap2: slices.Concat(start, words(pair(8, 1), 77, 0, pair(5, 2)), []byte(path)),
	} {
		m := newModel()
		want := m.addOwnBinary(t, "bin/app")
		s, r := m.record(t, Options{Events: []string{"cycles:u"}})
		m.write(0, 1, 1, typ, func(_ int, id []byte) []byte { return append(body, id...) })
		var got []buildid.ID
		for _, rec := range only[*perfdata.Mmap](rest(t, s, r)) {
			if rec.Path == "/bin/app" && rec.BuildID != "" {
				got = append(got, rec.BuildID)
			}
		}
		for _, id := range r.Info().BuildIDs {
			if id.Path == "/bin/app" {
				got = append(got, id.ID)
			}
		}
		if !slices.Equal(got, []buildid.ID{want}) {
			t.Errorf("%v: got IDs %v, want %v", typ, got, want)
		}
	}
}

func TestDamagedRingIsAnError(t *testing.T) {
	m := newModel()
	s, _ := m.record(t, Options{})
	m.rings[0].head.Store(8) // a header of zeros
	if _, err := io.Copy(io.Discard, s); err == nil || !strings.Contains(err.Error(), "record of size 0") || !errors.Is(s.Stop(), err) {
		t.Errorf("Read gave %v and Stop %v", err, s.Stop())
	}
}

func TestCancelAndCloseEndABlockedReadAndReleaseEverything(t *testing.T) {
	for _, want := range []error{context.Canceled, os.ErrClosed} {
		before := listIDs(linux{}, "proc/self/fd")
		ctx, cancel := context.WithCancel(t.Context())
		m := newModel()
		s, err := startOn(ctx, m, &Options{AllCPUs: true})
		if err != nil {
			t.Fatal(err)
		}
		if errors.Is(want, os.ErrClosed) {
			go s.Close()
		} else {
			go cancel()
		}
		if _, err := io.Copy(io.Discard, s); !errors.Is(err, want) {
			t.Errorf("Read gave %v, want %v", err, want)
		}
		s.Close()
		cancel()
		if after := listIDs(linux{}, "proc/self/fd"); len(after) > len(before) || m.locked != 0 {
			t.Errorf("descriptors went from %v to %v, and %d bytes are mapped", before, after, m.locked)
		}
	}
}

// The IDs of an event are more than one record of the stream can hold.
func TestAttachToManyThreadsOnManyCPUs(t *testing.T) {
	const threads, cpus = 130, 64
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil || limit.Cur < 2*threads*cpus+1000 {
		t.Skipf("only %d files may be open", limit.Cur)
	}
	m := newModel()
	m.files("sys/devices/system/cpu/online", fmt.Sprint("0-", cpus-1))
	for i := range threads {
		m.files(fmt.Sprintf("proc/5000000/task/%d/comm", modelPID+i), "app\n")
	}
	s, r := m.record(t, Options{Events: []string{"cycles,instructions"}, RingSize: 1})
	m.mu.Lock()
	m.rings[0].put(perfdata.TypeSample, words(0x1000, pair(modelPID, modelPID), 1, m.lastID, 0, 1))
	m.rings[0].put(perfdata.TypeLostSamples, words(1, pair(modelPID, modelPID), 2, m.lastID, 0))
	m.mu.Unlock()
	var got []string
	for _, rec := range rest(t, s, r) {
		if h := rec.Header(); h.Time != 0 && h.Event != nil {
			got = append(got, fmt.Sprint(h.Type, " ", h.Event.Name))
		}
	}
	if want := []string{"SAMPLE instructions", "LOST_SAMPLES instructions"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

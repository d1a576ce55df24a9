package replay_test

import (
	"fmt"
	"testing"
	"testing/fstest"

	fx "github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/jitdump"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/jit"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
	"github.com/perfsym/perfsym/symbolize/internal/replay"
)

const huge = 2 << 20

// at is the address that the tests ask about, in a huge page that starts at base.
const base, at = 2 * huge, 2*huge + 0x10

type records = []perfdata.Record

// play applies records. Process 1 may map a jitdump, which loads code at base at
// time 5, and process 9 has a perf map.
func play(t *testing.T, mono bool, recs ...perfdata.Record) *replay.State {
	root := fstest.MapFS{
		"jit-1.dump":     {Data: fx.Dump(t, jitdump.Header{PID: 1}, fx.Load(5, base, 64, "f"))},
		"tmp/perf-9.map": {Data: []byte("10 10 g\n")},
	}
	s := replay.New(func() *perfdata.Info { return fx.Info(mono) }, jit.Config{Root: root, Warn: miss.Ignore})
	t.Cleanup(s.JIT.Close)
	for _, rec := range recs {
		s.Apply(rec)
	}
	return s
}

func with[R perfdata.Record](rec R, change func(R)) R {
	change(rec)
	return rec
}

func TestAddressSpaces(t *testing.T) {
	file := func(pid int, path string) *perfdata.Mmap { return fx.Mmap(1, pid, base-huge, 3*huge, path) }
	anon := func(pid int, size uint64) *perfdata.Mmap { return fx.Mmap(2, pid, base, size, "//anon") }
	marker := fx.Marker(1, 1, "/jit-1.dump")
	for name, tt := range map[string]struct {
		records records
		pid     int
		want    string // the kind, the path and the offset
	}{
		"map":                        {records{file(1, "/a")}, 1, "file /a 0x200010"},
		"another process's":          {records{file(1, "/a")}, 2, ""},
		"a guest's":                  {records{with(file(1, "/a"), func(m *perfdata.Mmap) { m.Mode = perfdata.ModeGuestUser })}, 1, ""},
		"anonymous has no offset":    {records{with(anon(1, 4096), func(m *perfdata.Mmap) { m.PgOff = base })}, 1, "anon //anon 0x10"},
		"hugetlbfs is anonymous":     {records{with(file(1, "/h"), func(m *perfdata.Mmap) { m.Flags |= 0x40000 })}, 1, "anon /h 0x200010"},
		"exec":                       {records{file(1, "/a"), fx.Exec(2, 1, "b")}, 1, ""},
		"fork copies":                {records{file(1, "/a"), fx.Fork(2, 2, 1), file(1, "/b")}, 2, "file /a 0x200010"},
		"a synthesized fork doesn't": {records{file(1, "/a"), with(fx.Fork(2, 2, 1), func(f *perfdata.Fork) { f.Synthesized = true })}, 2, ""},
		"fork after a load":          {records{anon(1, 4096), marker, fx.Fork(6, 2, 1)}, 2, "jit /jit-1.dump"},
		"fork before a load":         {records{anon(1, 4096), marker, fx.Fork(4, 2, 1)}, 2, "anon //anon 0x10"},
		"injected code stays":        {records{fx.Mmap(1, 1, base, 64, "/jitted-1-1.so"), anon(1, 4096)}, 1, "file /jitted-1-1.so 0x10"},
		"small anonymous map":        {records{file(1, "/a"), anon(1, 4096)}, 1, "anon //anon 0x10"},
		"text moved to huge pages":   {records{file(1, "/a"), anon(1, huge)}, 1, "file /a 0x200010"},
		"attached, text below":       {records{fx.Mmap(1, 1, base-4096, 4096, "/a"), anon(1, huge)}, 1, "file /a 0x1010"},
		"attached, text above":       {records{anon(1, huge), with(fx.Mmap(3, 1, base+huge, 4096, "/a"), func(m *perfdata.Mmap) { m.PgOff = huge })}, 1, "file /a 0x10"},
		"library on huge pages":      {records{file(1, "/a.so"), anon(1, huge)}, 1, "file /a.so 0x200010"},
		"JIT in place of a library":  {records{file(9, "/a.so"), anon(9, huge)}, 9, "anon //anon 0x10"},
	} {
		got := ""
		if span := play(t, true, tt.records...).Task(tt.pid, tt.pid).Space.Find(at); span.Map != nil {
			got = fmt.Sprint(span.Map.DSO.Kind, " ", span.Map.DSO.Path)
			if span.Map.DSO.Kind != maps.JIT {
				got += fmt.Sprintf(" %#x", span.Offset(at))
			}
		}
		if got != tt.want {
			t.Errorf("%s: got %q, want %q", name, got, tt.want)
		}
	}
}

func TestOldProgramStaysUntilTheNewOneRuns(t *testing.T) {
	s := play(t, true, fx.Exec(1, 1, "a"), fx.Mmap(2, 1, base, 4096, "/a"), fx.Exec(3, 1, "b"))
	task := s.Task(1, 1)
	if task.Thread.Comm != "b" || task.Before == nil || task.Before.Find(at).Map == nil {
		t.Fatalf("after the exec, got %+v", task)
	}
	s.Running(task)
	s.Apply(fx.Exec(4, 2, "c")) // outdates the cached task
	if s.Task(1, 1).Before != nil {
		t.Error("the old address space is still there")
	}
}

func TestEqualMapsShareAPointer(t *testing.T) {
	s := play(t, true, fx.Mmap(1, 1, base, 4096, "/a"), fx.Mmap(2, 2, base, 4096, "/a"))
	if a, b := s.Task(1, 1).Space.Find(at).Map, s.Task(2, 2).Space.Find(at).Map; a == nil || a != b {
		t.Errorf("got %p and %p", a, b)
	}
}

func TestOnlyTheMonotonicClockTimesAJitdump(t *testing.T) {
	for _, mono := range []bool{false, true} {
		if untimed := play(t, mono, fx.Marker(1, 1, "/jit-1.dump")).Task(1, 1).JIT.Untimed(); untimed == mono {
			t.Errorf("mono=%v: untimed=%v", mono, untimed)
		}
	}
}

func TestExecThatIsReportedTwice(t *testing.T) {
	old := records{fx.Mmap(1, 1, base, 4096, "/a"), fx.Exec(2, 1, "b")}
	for want, more := range map[string]records{
		"/a": {fx.Exec(2, 1, "b")},
		"/b": {fx.Mmap(3, 1, base, 4096, "/b"), fx.Exec(4, 1, "c")}, // a second exec
	} {
		m := play(t, true, append(old, more...)...).Task(1, 1).Before.Find(at).Map
		if m == nil || m.DSO.Path != want {
			t.Errorf("before the exec, got %+v, want %s", m, want)
		}
	}
}

func TestGuestLeavesTheHostAlone(t *testing.T) {
	host := records{fx.Exec(1, 5, "job"), fx.Mmap(1, 5, base, 4096, "/job")}
	for _, mode := range []perfdata.Mode{perfdata.ModeGuestKernel, perfdata.ModeUser} {
		other := fx.Sample(2, 4, at)
		other.TID = 5
		for _, rec := range (records{fx.Fork(2, 5, 4), fx.Exec(2, 5, "ls"), fx.Exit(2, 5), other}) {
			s := play(t, true, host...)
			rec.Header().Mode = mode
			s.Apply(rec)
			s.TaskOf(rec.Header())
			task := s.Task(5, 5)
			intact := task.Thread.Comm == "job" && task.Space.Find(at).Map != nil && s.Machine.Alive(5)
			if intact != (mode == perfdata.ModeGuestKernel) {
				t.Errorf("after a %T in mode %v, the host's process is intact: %v", rec, mode, intact)
			}
		}
	}
}

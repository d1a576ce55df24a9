package capture

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/perfsym/perfsym/perfdata"
)

const excludeBits = perfdata.AttrExcludeUser | perfdata.AttrExcludeKernel | perfdata.AttrExcludeHV |
	perfdata.AttrExcludeIdle | perfdata.AttrExcludeHost | perfdata.AttrExcludeGuest

// when makes a rule that answers errno to the attrs that match.
func when(errno unix.Errno, match func(*perfdata.Attr) bool) rule {
	return func(a *perfdata.Attr, _ int) error {
		if match(a) {
			return errno
		}
		return nil
	}
}

// hardware is like when, for a check that the CPU's PMU makes.
func hardware(errno unix.Errno, match func(*perfdata.Attr) bool) rule {
	return when(errno, func(a *perfdata.Attr) bool { return a.Type != perfdata.EventSoftware && match(a) })
}

func kernelWithout(flags perfdata.AttrFlags) rule {
	return when(unix.EINVAL, func(a *perfdata.Attr) bool { return a.Flags&flags != 0 })
}

func always(*perfdata.Attr) bool { return true }

var (
	cortexA9 = hardware(unix.EINVAL, func(a *perfdata.Attr) bool { return a.Flags&excludeBits != 0 })
	appleM1  = hardware(unix.EOPNOTSUPP, func(a *perfdata.Attr) bool { return a.Flags&perfdata.AttrExcludeGuest == 0 })
	noPMU    = hardware(unix.ENOENT, always)
	precise1 = hardware(unix.EOPNOTSUPP, func(a *perfdata.Attr) bool { return a.PreciseIP > 1 })
	// On AMD, precise samples come from another PMU, which has no filters.
	amdIBS = hardware(unix.EINVAL, func(a *perfdata.Attr) bool {
		return a.PreciseIP > 2 || a.PreciseIP > 0 && a.Flags&excludeBits != 0
	})
	noMmap2    = kernelWithout(perfdata.AttrMmap2)
	noLostRead = when(unix.EINVAL, func(a *perfdata.Attr) bool { return a.ReadFormat&perfdata.FormatLost != 0 })
	// Linux 3.10 also finds its attr too short for a clock.
	linux310 = []rule{
		when(unix.E2BIG, func(a *perfdata.Attr) bool { return a.ClockID != 0 }),
		kernelWithout(^(perfdata.AttrMmap2 - 1)), noLostRead,
	}
)

func paranoid2(a *perfdata.Attr, tid int) error {
	kernelFrames := a.SampleType&perfdata.SampleCallchain != 0 && a.Flags&perfdata.AttrExcludeCallchainKernel == 0
	if a.Flags&perfdata.AttrExcludeKernel == 0 || kernelFrames || tid == -1 {
		return unix.EACCES
	}
	return nil
}

func droppedNames(s *Stream) string {
	var names []string
	for _, f := range s.Dropped() {
		names = append(names, f.Name)
	}
	return strings.Join(names, ",")
}

func TestRefusalCostsOnlyTheFeatureRefused(t *testing.T) {
	const (
		guest    = perfdata.AttrExcludeGuest
		mmap2    = perfdata.AttrMmap2 | perfdata.AttrBuildID
		newer    = perfdata.AttrUseClockID | perfdata.AttrCommExec | perfdata.AttrKsymbol
		userOnly = perfdata.AttrExcludeKernel | perfdata.AttrExcludeHV
	)
	for _, tt := range []struct {
		name, event string
		rules       []rule
		gives       string
		flags       perfdata.AttrFlags
		precise     uint8
		dropped     string
	}{
		{"willing kernel", "cycles:pp", nil, "cycles:pp", guest | mmap2 | newer, 2, ""},
		{"Cortex-A9", "cycles", []rule{cortexA9}, "cycles", mmap2 | newer, 0, "exclude_guest"},
		{"Cortex-A9, guests", "cycles:G", []rule{cortexA9}, "cycles:G", mmap2 | newer, 0, "exclude_host"},
		{"Cortex-A9, unprivileged", "cycles", []rule{paranoid2, cortexA9}, "cpu-clock:u", guest | mmap2 | newer | userOnly, 0, "cycles,kernel"},
		{"no mmap2", "cycles", []rule{noMmap2}, "cycles", guest | newer, 0, "mmap2,build_id"},
		{"Cortex-A9, no mmap2", "cycles", []rule{noMmap2, cortexA9}, "cycles", newer, 0, "exclude_guest,mmap2,build_id"},
		{"Apple M1", "cycles", []rule{appleM1}, "cycles", guest | mmap2 | newer, 0, ""},
		{"Apple M1, no mmap2", "cycles", []rule{noMmap2, appleM1}, "cycles", guest | newer, 0, "mmap2,build_id"},
		{"Linux 3.10", "cycles:p", linux310, "cycles:p", guest, 1, "mmap2,use_clockid,comm_exec,ksymbol,build_id,read_format"},
		{"low precision", "cycles:ppp", []rule{precise1}, "cycles:ppp", guest | mmap2 | newer, 1, "precise_ip"},
		{"best precision", "cycles:P", []rule{precise1}, "cycles:P", guest | mmap2 | newer, 1, ""},
		{"IBS on Linux 5.15", "cycles:P", []rule{noLostRead, amdIBS}, "cycles:P", mmap2 | newer, 2, "exclude_guest,read_format"},
		{"no PMU", "cycles:upp", []rule{noPMU}, "cpu-clock:u", guest | mmap2 | newer | userOnly, 0, "cycles"},
		{"unprivileged", "cycles:p", []rule{paranoid2}, "cycles:pu", guest | mmap2 | newer | userOnly, 1, "kernel"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			m := newModel(tt.rules...)
			s, r := m.record(t, Options{Events: []string{tt.event}, CallGraph: FramePointers})
			opened := m.active()
			if len(opened) != 4 {
				t.Fatalf("%d events are on, want one for each of 4 CPUs", len(opened))
			}
			attr := opened[0].attr
			if got := attr.Flags & (excludeBits | mmap2 | newer); got != tt.flags || attr.PreciseIP != tt.precise {
				t.Errorf("opened with %v and precision %d, want %v and %d", got, attr.PreciseIP, tt.flags, tt.precise)
			}
			if got := droppedNames(s); got != tt.dropped {
				t.Errorf("dropped %q, want %q", got, tt.dropped)
			}
			rest(t, s, r)
			if e := r.Info().Events[0]; e.Name != tt.gives || e.Attr != attr {
				t.Errorf("the stream has %s with %+v, want %s with %+v", e.Name, e.Attr, tt.gives, attr)
			}
		})
	}
}

func TestFeaturesAreSettledForEachPMU(t *testing.T) {
	m := newModel(cortexA9)
	s, _ := m.record(t, Options{Events: []string{"instructions,cpu-clock"}})
	for _, e := range m.active() {
		if has := e.attr.Flags&perfdata.AttrExcludeGuest != 0; has != (e.attr.Type == perfdata.EventSoftware) {
			t.Errorf("event of type %d has flags %v", e.attr.Type, e.attr.Flags)
		}
	}
	want := "dropped exclude_guest for event instructions: guests are counted with the host"
	if got := s.Dropped(); len(got) != 1 || got[0].String() != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRingsShrinkUnderTheLockedMemoryLimit(t *testing.T) {
	m := newModel()
	m.lockLimit = 4 * (200<<10 + os.Getpagesize())
	s, _ := m.record(t, Options{})
	for cpu := range 4 {
		if got := len(m.rings[cpu].data); got != 128<<10 {
			t.Errorf("CPU %d has a ring of %d bytes, want 128 KiB", cpu, got)
		}
	}
	if got := s.Dropped(); len(got) != 1 || !strings.Contains(got[0].Effect, "128 KiB, not 512") {
		t.Errorf("dropped %q", got)
	}
}

func TestFrequencyIsCappedBySysctl(t *testing.T) {
	m := newModel(when(unix.EINVAL, func(a *perfdata.Attr) bool { return a.SamplePeriod > 50000 }))
	s, _ := m.record(t, Options{Frequency: 99999})
	if got := m.active()[0].attr.SamplePeriod; got != 50000 || droppedNames(s) != "sample_freq" {
		t.Errorf("sampling at %d Hz and dropped %q", got, s.Dropped())
	}
}

func TestFinalRefusalNamesTheSetting(t *testing.T) {
	pid := []int{modelPID}
	for _, tt := range []struct {
		o     Options
		rules []rule
		limit int
		errno unix.Errno
		want  string
	}{
		{Options{AllCPUs: true}, []rule{paranoid2}, 0, unix.EACCES, "perf_event_paranoid is 2; recording whole CPUs needs 0"},
		{Options{PIDs: pid, Events: []string{"cycles:k"}}, []rule{paranoid2}, 0, unix.EACCES, "is 2; sampling the kernel needs 1"},
		{Options{PIDs: pid}, []rule{when(unix.EACCES, always)}, 0, unix.EACCES, "CAP_SYS_PTRACE"},
		{Options{PIDs: pid, Events: []string{"instructions"}}, []rule{paranoid2, cortexA9}, 0, unix.EINVAL, "perf_event_paranoid to 1"},
		{Options{PIDs: pid, Events: []string{"instructions"}}, []rule{noPMU}, 0, unix.ENOENT, "event instructions: no such file or directory: this machine does not have"},
		{Options{PIDs: pid}, []rule{when(unix.EMFILE, always)}, 0, unix.EMFILE, "ulimit -n"},
		{Options{PIDs: pid}, []rule{when(unix.ENOSYS, always)}, 0, unix.ENOSYS, "CONFIG_PERF_EVENTS"},
		{Options{PIDs: pid}, nil, 1, unix.EPERM, "kernel.perf_event_mlock_kb"},
		{Options{PIDs: []int{modelPID + 9}}, nil, 0, unix.ESRCH, "process 5000009"},
	} {
		m := newModel(tt.rules...)
		m.lockLimit = tt.limit
		_, err := startOn(t.Context(), m, &tt.o)
		if !errors.Is(err, tt.errno) || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("got %v, want %v with %q", err, tt.errno, tt.want)
		}
	}
}

func TestHiddenKernelAddressesAreReported(t *testing.T) {
	m := newModel()
	m.files("proc/kallsyms", "0000000000000000 T _text\n")
	s, _ := m.record(t, Options{})
	if !slices.ContainsFunc(s.Dropped(), func(f Feature) bool { return strings.Contains(f.Effect, "kptr_restrict") }) {
		t.Errorf("dropped %q", s.Dropped())
	}
}

package capture

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/perfsym/perfsym/perfdata"
)

// on returns the events that are on for a CPU, in the order of their opening.
func (m *model) on(cpu int) []modelEvent {
	events := slices.DeleteFunc(m.active(), func(e modelEvent) bool { return e.cpu != cpu })
	slices.SortFunc(events, func(a, b modelEvent) int { return int(a.id - b.id) })
	return events
}

// infoOf stops a recording and returns its header.
func infoOf(t *testing.T, s *Stream, r *perfdata.Reader) (info *perfdata.Info, names []string) {
	t.Helper()
	rest(t, s, r)
	for _, e := range r.Info().Events {
		names = append(names, e.Name)
	}
	return r.Info(), names
}

func hybridMachine() *model {
	return newModel().addPMU("cpu_core", "4", "cpus", "0-1").addPMU("cpu_atom", "10", "cpus", "2-3")
}

func TestGenericNameAmongThePMUsTerms(t *testing.T) {
	listed := func() *model {
		return newModel().addPMU("cpu", "4", "format/event", "config:0-7", "events/cpu-cycles", "event=0x3c")
	}
	for _, tt := range []struct {
		machine *model
		text    string
		pmu     perfdata.EventType
		config  uint64
	}{
		{listed(), "cpu/cycles/", 4, 0x3c},
		{listed(), "cpu/instructions,period=9/", perfdata.EventHardware, 1},
		{listed(), "cpu/r1a8/", 4, 0x1a8},
		{hybridMachine(), "cpu_atom/branches/u", perfdata.EventHardware, 10<<32 | 4},
		{hybridMachine(), "cpu_core/LLC-load-misses/", perfdata.EventHWCache, 4<<32 | 0x10002},
	} {
		got, err := parseEvents(tt.machine, tt.text)
		if err != nil || len(got) != 1 || got[0].pmu != tt.pmu || got[0].config[0] != tt.config {
			t.Errorf("%s gives %+v, %v; want type %d and config %#x", tt.text, got, err, tt.pmu, tt.config)
		}
	}
}

func TestOnlyTheLeaderSamplesWithS(t *testing.T) {
	for modifiers, memberRate := range map[string]uint64{":u": 4000, ":Su": 0} {
		m := newModel()
		s, r := m.record(t, Options{Events: []string{"faults,two{cycles,cpu-clock/name=a,freq=4000/}" + modifiers}})
		on := m.on(1)
		lone, leader, member := on[0], on[1], on[2]
		if lone.leader != 0 || leader.leader != 0 || member.leader != leader.id {
			t.Errorf("%s: the leaders are %d, %d and %d, want only the last to have %d", modifiers, lone.leader, leader.leader, member.leader, leader.id)
		}
		reads := leader.attr.SampleType&perfdata.SampleRead != 0 && leader.attr.ReadFormat&perfdata.FormatGroup != 0
		if reads != (memberRate == 0) || member.attr.SamplePeriod != memberRate || member.attr.Flags&perfdata.AttrExcludeKernel == 0 {
			t.Errorf("%s: the leader has %+v and the member %+v", modifiers, leader.attr, member.attr)
		}
		info, _ := infoOf(t, s, r)
		if want := []perfdata.Group{{Name: "two", Leader: 1, Members: 2}}; !slices.Equal(info.Groups, want) || info.Events[1].IDs[1] != leader.id {
			t.Errorf("%s: the stream has the groups %v and the leader's IDs %v", modifiers, info.Groups, info.Events[1].IDs)
		}
	}
}

func TestEachKindOfCoreHasItsOwnGroup(t *testing.T) {
	m := hybridMachine()
	s, r := m.record(t, Options{Events: []string{"{cycles,faults}:S"}})
	for cpu := range 4 {
		if on := m.on(cpu); len(on) != 3 || on[1].leader != on[0].id || on[2].leader != 0 {
			t.Errorf("CPU %d has %+v", cpu, on)
		}
	}
	info, names := infoOf(t, s, r)
	if want := []string{"cpu_core/cycles/", "faults", "cpu_atom/cycles/", "faults", "dummy:u"}; !slices.Equal(names, want) || len(info.Groups) != 2 {
		t.Errorf("got events %q in groups %v, want %q in two", names, info.Groups, want)
	}
}

func (m *model) addTracefs(dir string) *model {
	m.files(dir+"/events/header_page", "", dir+"/events/header_event", "")
	for i, name := range []string{"sched/sched_switch", "sched/sched_wakeup", "syscalls/sys_enter_write", "r8152/rx"} {
		_, short, _ := strings.Cut(name, "/")
		m.files(dir+"/events/"+name+"/id", fmt.Sprintln(300+i), dir+"/events/"+name+"/format", fmt.Sprintf(
			"name: %s\nID: %d\nformat:\n\tfield:int fd;\toffset:8;\tsize:4;\tsigned:1;\n\nprint fmt: \"%%d\", REC->fd\n", short, 300+i))
	}
	return m
}

func TestTracepointsHaveTheirFiltersAndFormats(t *testing.T) {
	m := newModel().addTracefs("mnt/t")
	m.files("proc/self/mounts", "proc /proc proc rw 0 0\nnodev /mnt/t tracefs rw 0 0\n")
	s, r := m.record(t, Options{
		Events:  []string{"sched:sched_*", "*:sys_enter_write/period=5/,r8152:rx:k", "cpu-clock"},
		Filters: []string{"", "fd == 1"},
	})
	var got []string
	on := m.on(0)
	info, _ := infoOf(t, s, r)
	for i, e := range info.Events {
		format := "none"
		if e.Format != nil {
			format = e.Format.Name
		}
		a := on[i].attr
		got = append(got, fmt.Sprintln(e.Name, a.Type, a.Config, a.SamplePeriod, a.SampleType&perfdata.SampleRaw != 0, format, on[i].filter))
	}
	want := []string{
		"sched:sched_switch 2 300 1 true sched_switch \n",
		"sched:sched_wakeup 2 301 1 true sched_wakeup \n",
		"syscalls:sys_enter_write/period=5/ 2 302 5 true sys_enter_write fd == 1\n",
		"r8152:rx:k 2 303 1 true rx fd == 1\n",
		"cpu-clock 1 0 4000 false none \n",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// A lockedTracefs is that of a user who may not read it.
type lockedTracefs struct{ *model }

func (m lockedTracefs) ReadFile(name string) ([]byte, error) {
	if strings.HasPrefix(name, "sys/kernel/tracing/") {
		return nil, fs.ErrPermission
	}
	return m.model.ReadFile(name)
}

func TestWhatCannotBeRecordedIsExplained(t *testing.T) {
	mounted := func(rules ...rule) *model { return newModel(rules...).addTracefs("sys/kernel/tracing") }
	without := newModel()
	without.files("proc/filesystems", "nodev\tproc\n")
	rawIsSecret := when(unix.EPERM, func(a *perfdata.Attr) bool { return a.SampleType&perfdata.SampleRaw != 0 })
	noLBR := hardware(unix.EOPNOTSUPP, func(a *perfdata.Attr) bool { return a.BranchSampleType != 0 })
	linux61 := when(unix.EINVAL, func(a *perfdata.Attr) bool {
		return a.SampleType&perfdata.SampleRead != 0 && a.Flags&perfdata.AttrInherit != 0
	})
	events := func(list string) Options { return Options{Events: []string{list}} }
	for _, tt := range []struct {
		kernel kernel
		o      Options
		want   string // empty if it works
	}{
		{newModel(), events("sched:sched_switch"), "not mounted; root can run: mount -t tracefs"},
		{without, events("sched:sched_switch"), "built without"},
		{lockedTracefs{mounted()}, events("sched:sched_switch"), "/sys/kernel/tracing: permission denied; record as root"},
		{mounted(), events("sched:none*"), "no tracepoint matches"},
		{mounted(), events("sched:["), "syntax error in pattern"},
		{mounted(paranoid2, rawIsSecret), events("sched:sched_switch"), "is 2; reading this tracepoint's fields needs -1 or less"},
		{mounted(paranoid2), events("syscalls:*"), ""},
		{mounted(), Options{Events: []string{"cycles"}, Filters: []string{"fd == 1"}}, "is not a tracepoint"},
		{newModel(noPMU), Options{Branches: perfdata.BranchAny}, "cannot record these branches"},
		{newModel(noLBR), Options{Branches: perfdata.BranchAny}, "cannot record these branches"},
		{newModel(), Options{Branches: perfdata.BranchAny, Events: []string{"cpu-clock"}}, "only with a hardware event"},
		{newModel(linux61), events("{cycles,faults}:S"), "before Linux 6.12"},
		{newModel(linux61), Options{Events: []string{"{cycles,faults}:S"}, NoInherit: true}, ""},
		{newModel(when(unix.EINTR, always)), Options{}, "event cycles: interrupted system call"},
	} {
		tt.o.PIDs = []int{modelPID}
		s, err := startOn(t.Context(), tt.kernel, &tt.o)
		if err == nil {
			s.Close()
		}
		if (err == nil) != (tt.want == "") || !strings.Contains(fmt.Sprint(err), tt.want) {
			t.Errorf("%v: got %v, want %q", tt.o.Events, err, tt.want)
		}
	}
}

func TestBranchesAndDataAddresses(t *testing.T) {
	m := newModel()
	m.files("proc/5000000/task/5000000/maps", "3000-4000 rw-p 00000000 00:00 0 [heap]\n")
	s, r := m.record(t, Options{Events: []string{"cycles,faults"}, Branches: perfdata.BranchAnyCall, Fields: perfdata.SampleAddr})
	on := m.on(0)
	if cycles, faults := on[0].attr, on[1].attr; cycles.BranchSampleType != perfdata.BranchAnyCall || cycles.Flags&perfdata.AttrMmapData == 0 ||
		cycles.SampleType^faults.SampleType != perfdata.SampleBranchStack || faults.SampleType&perfdata.SampleAddr == 0 {
		t.Errorf("cycles has %+v and faults %+v", cycles, faults)
	}
	heap := slices.ContainsFunc(only[*perfdata.Mmap](rest(t, s, r)), func(m *perfdata.Mmap) bool { return m.Path == "[heap]" && m.Data })
	if _, marked := r.Info().Features[perfdata.FeatureBranchStack]; !marked || !heap {
		t.Errorf("marked as a recording of branches: %t; the heap is mapped: %t", marked, heap)
	}
}

func TestOffCPUHasStacksOnlyIfTheKernelCanBeSampled(t *testing.T) {
	for _, tt := range []struct {
		rules   []rule
		mode    perfdata.Mode
		events  string
		dropped string
	}{
		{nil, 0, "cpu-clock context-switches", ""},
		{nil, perfdata.ModeUser, "cpu-clock context-switches", ""},
		{[]rule{paranoid2}, 0, "cpu-clock:u", "kernel,stacks at switches"},
	} {
		m := newModel(tt.rules...)
		s, r := m.record(t, Options{OffCPU: true, Mode: tt.mode})
		info, names := infoOf(t, s, r)
		if got := strings.Join(names, " "); got != tt.events || droppedNames(s) != tt.dropped {
			t.Fatalf("got events %q and dropped %q, want %q and %q", got, droppedNames(s), tt.events, tt.dropped)
		}
		for i, e := range info.Events {
			a := e.Attr
			if a.SampleType&perfdata.SampleCallchain == 0 || (a.Flags&perfdata.AttrContextSwitch != 0) != (i == 0) ||
				i == 1 && (a.SamplePeriod != 1 || a.Flags&(perfdata.AttrFreq|perfdata.AttrExcludeKernel) != 0) {
				t.Errorf("%s has %+v", e.Name, a)
			}
		}
	}
	s, _ := newModel(paranoid2).record(t, Options{Events: []string{"cs,faults"}})
	if got := s.Dropped(); !strings.Contains(got[0].Effect, "will have no samples") || strings.Contains(got[1].Effect, "no samples") {
		t.Errorf("dropped %q", got)
	}
}

func TestInterruptedOpenIsTriedAgain(t *testing.T) {
	calls := 0
	m := newModel(when(unix.EINTR, func(*perfdata.Attr) bool { calls++; return calls%3 != 0 }))
	if s, _ := m.record(t, Options{}); len(m.active()) != 4 || droppedNames(s) != "" {
		t.Errorf("%d events are on, and %q dropped; want 4 and nothing", len(m.active()), droppedNames(s))
	}
}

package capture

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/perfsym/perfsym/perfdata"
)

func (m *model) addProcess(pid, parent int) {
	dir := fmt.Sprintf("proc/%d/", pid)
	m.files(dir+"status", fmt.Sprintf("State:\tR\nTgid:\t%d\nPPid:\t%d\n", pid, parent),
		dir+fmt.Sprintf("task/%d/comm", pid), "app\n",
		dir+fmt.Sprintf("task/%d/maps", pid), "1000-2000 r-xp 00000000 00:00 0\n")
}

func TestChildrenThatStartDuringAttachHaveMappings(t *testing.T) {
	const reaper, oldChild, stranger, child, grandchild, orphan, strangersChild = 1, 2, 3, 4, 5, 6, 7
	m := newModel()
	m.files("sys/devices/system/cpu/online", "0")
	m.addProcess(modelPID, reaper)
	m.addProcess(oldChild, modelPID)
	m.addProcess(stranger, reaper)
	m.onOpen = func() {
		m.addProcess(child, modelPID)
		m.addProcess(grandchild, child)
		m.addProcess(orphan, reaper)
		m.addProcess(strangersChild, stranger)
	}
	s, r := m.record(t, Options{Events: []string{"cycles:u"}})
	if got, want := m.where(), []string{"4@0", "5000000@0", "5@0"}; !slices.Equal(got, want) {
		t.Errorf("events are on %s, want %s", got, want)
	}
	var mapped []int
	for _, rec := range only[*perfdata.Mmap](rest(t, s, r)) {
		mapped = append(mapped, rec.PID)
	}
	if want := []int{child, grandchild, orphan, modelPID}; !slices.Equal(mapped, want) {
		t.Errorf("processes %v have mappings, want %v", mapped, want)
	}
}

func TestLateThreadsAreRecordedOnce(t *testing.T) {
	const threads = 12
	m := newModel()
	m.files("sys/devices/system/cpu/online", "0")
	started := 0
	m.onOpen = func() { // each open lets two more start
		for range 2 {
			started = min(started+1, threads-1)
			m.files(fmt.Sprintf("proc/5000000/task/%d/comm", modelPID+started), "late\n")
		}
	}
	s, r := m.record(t, Options{})
	on := m.on(0)
	if len(on) != threads {
		t.Fatalf("events are on %s, want one on each of %d threads", m.where(), threads)
	}

	// The last thread has its own event, and has inherited that of the first.
	first, last := on[0], on[threads-1]
	m.mu.Lock()
	for time := uint64(1); time <= 2; time++ {
		for _, w := range []struct{ thread, event modelEvent }{{first, first}, {last, last}, {last, first}} {
			m.rings[0].put(perfdata.TypeSample, words(0x1000, pair(modelPID, w.thread.tid), time, w.event.id, 0, 1))
		}
	}
	m.mu.Unlock()
	var got []int
	for _, sample := range only[*perfdata.Sample](rest(t, s, r)) {
		got = append(got, sample.TID)
	}
	if want := []int{first.tid, last.tid, first.tid, last.tid}; !slices.Equal(got, want) {
		t.Errorf("got samples of %v, want %v", got, want)
	}
}

func TestChosenThreadsSeeTheMappingsOfTheOthers(t *testing.T) {
	m := newModel()
	m.files("proc/5000001/status", "State:\tR\nTgid:\t5000000\n", "proc/5000000/task/5000001/comm", "worker\n")
	m.record(t, Options{TIDs: []int{modelPID + 1}, SwitchEvents: true})
	var got []string
	for _, e := range m.on(0) {
		got = append(got, fmt.Sprint(e.tid, e.attr.Config, e.attr.Flags&(perfdata.AttrInherit|perfdata.AttrMmap|perfdata.AttrContextSwitch)))
	}
	if want := []string{"5000000 9 inherit|mmap", "5000001 0 context_switch", "5000001 9 inherit|mmap"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRoundsEndWhileTheTargetIsIdle(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute) // turns a hang into an error
	defer cancel()
	s, err := startOn(ctx, newModel(), &Options{PIDs: []int{modelPID}})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	r, err := perfdata.NewReader(s, &perfdata.Options{FileOrder: true})
	if err != nil {
		t.Fatal(err)
	}
	for range 4 {
		next[*perfdata.FinishedRound](t, r)
	}
}

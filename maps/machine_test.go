package maps_test

import (
	"fmt"
	"testing"

	"github.com/perfsym/perfsym/maps"
)

func Example() {
	var m maps.Machine
	m.Rename(7, 7, "server")
	_, space := m.Thread(7, 7)
	space.Mmap(&maps.Map{Start: 0x400000, Size: 0x2000, Offset: 0x1000, DSO: &maps.DSO{Path: "/bin/server"}})
	m.Fork(8, 8, 7, 7)

	child, space := m.Thread(8, 8)
	span := space.Find(0x400123)
	fmt.Printf("%s: %s+%#x\n", child.Comm, span.Map.DSO.Path, span.Offset(0x400123))
	// Output: server: /bin/server+0x1123
}

// describe returns a thread's name and what it has mapped at 0x1000.
func describe(m *maps.Machine, pid, tid int) string {
	thread, space := m.Thread(pid, tid)
	if found := space.Find(0x1000).Map; found != nil {
		return thread.Comm + " " + found.DSO.Path
	}
	return thread.Comm
}

func TestProcesses(t *testing.T) {
	var m maps.Machine
	mmap := func(pid int, path string) {
		_, space := m.Thread(pid, pid)
		space.Mmap(mapOf(0x1000, 0x1000, 0, path))
	}
	check := func(when string, pid, tid int, want string) {
		t.Helper()
		if got := describe(&m, pid, tid); got != want {
			t.Errorf("%s, thread %d/%d is %q, want %q", when, pid, tid, got, want)
		}
	}
	check("at first", 0, 0, "swapper")
	check("at first", 5, 5, ":5")
	m.Fork(6, 6, 5, 5)
	check("with an unnamed parent", 6, 6, ":6")

	m.Rename(1, 1, "sh")
	mmap(1, "/a")
	m.Fork(1, 2, 1, 1)
	m.Fork(3, 3, 1, 1)
	mmap(1, "/b")
	check("after its process maps a file", 1, 2, "sh /b")
	check("with no PID given", -1, 2, "sh /b")
	check("after its parent maps a file", 3, 3, "sh /a")

	m.Exec(3)
	m.Rename(3, 3, "cc")
	check("after exec", 3, 3, "cc")
	mmap(3, "/cc")
	if !m.Exit(3, 3) || m.Exit(1, 1) {
		t.Error("Exit must report the last thread of a process, and no other")
	}
	check("just after its exit", 3, 3, "cc /cc")
	m.Fork(3, 3, 1, 2)
	check("after its PID is reused", 3, 3, "sh /b")

	for pid := 100; pid < 5000; pid++ {
		m.Fork(pid, pid, 1, 2)
		m.Exit(pid, pid)
	}
	check("long after its exit", 100, 100, ":100")
	check("long after its leader's exit", 1, 2, "sh /b")
	check("long after the exit of its PID's last holder", 3, 3, "sh /b")
}

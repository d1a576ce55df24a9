// Package maps models the threads and address spaces of a Linux machine, as
// perf's records describe them. It does no I/O.
//
// The records never say that memory was unmapped, so a map stays until another
// covers it or its process execs.
package maps

import "strconv"

// A Thread is a thread at one time. It never changes: a rename or a reuse of
// the ID makes a new Thread.
type Thread struct {
	PID, TID int // -1 if unknown
	// Comm is the thread's name. As in perf, it is "swapper" for thread 0
	// and ":TID" for a thread whose name is unknown.
	Comm string
}

// A Machine holds the kernel's address space and the live processes. The zero
// Machine is empty. It serves one goroutine.
type Machine struct {
	kernel    Space
	tasks     map[int]*task    // by TID
	processes map[int]*process // by PID
	exited    []*task          // oldest first
}

// lingering is how many exited threads are remembered. The kernel reports an
// exit before it is over, so samples of the thread can follow.
const lingering = 1024

type task struct {
	*Thread
	process *process
	named   bool
	exited  bool
}

type process struct {
	space *Space
	tasks int // those in Machine.tasks
	live  int // those of them that have not exited
}

// Kernel returns the kernel's address space.
func (m *Machine) Kernel() *Space { return &m.kernel }

// Thread returns a thread and the address space of its process, and adds
// either if it is new. A pid of -1 stands for the process that the thread was
// last seen in. A process gets another *Space at exec and when its ID is
// reused, so the pointer identifies one run of one program.
func (m *Machine) Thread(pid, tid int) (*Thread, *Space) {
	t := m.task(pid, tid)
	return t.Thread, t.process.space
}

// Has reports whether a thread is known, and does not add it.
func (m *Machine) Has(pid, tid int) bool {
	t := m.tasks[tid]
	return t != nil && t.PID == pid
}

// Alive reports whether a process has a known thread that has not exited.
func (m *Machine) Alive(pid int) bool {
	p := m.processes[pid]
	return p != nil && p.live > 0
}

func (m *Machine) task(pid, tid int) *task {
	if t := m.tasks[tid]; t != nil && (t.PID == pid || pid == -1) {
		return t
	}
	return m.add(pid, tid)
}

// add makes a thread, in place of any other with its ID.
func (m *Machine) add(pid, tid int) *task {
	if m.tasks == nil {
		m.tasks, m.processes = make(map[int]*task), make(map[int]*process)
	}
	p := m.processes[pid]
	if p == nil {
		p = &process{space: new(Space)}
		m.processes[pid] = p
	}
	p.tasks++
	p.live++
	m.forget(m.tasks[tid])
	t := &task{Thread: &Thread{PID: pid, TID: tid, Comm: "swapper"}, process: p}
	if tid != 0 {
		t.Comm = ":" + strconv.Itoa(tid)
	}
	m.tasks[tid] = t
	return t
}

// forget drops t, if it is still known, and its process with its last thread.
func (m *Machine) forget(t *task) {
	if t == nil || m.tasks[t.TID] != t {
		return
	}
	delete(m.tasks, t.TID)
	t.stop()
	t.process.tasks--
	if t.process.tasks == 0 && m.processes[t.PID] == t.process {
		delete(m.processes, t.PID)
	}
}

func (t *task) stop() {
	if !t.exited {
		t.exited = true
		t.process.live--
	}
}

// Fork adds the thread tid of process pid, made by the thread ptid of process
// ppid, whose name it takes. If the processes differ, pid is a new process
// that starts with a copy of the parent's address space, made in constant
// time. Whatever had the new IDs before is dropped.
func (m *Machine) Fork(pid, tid, ppid, ptid int) {
	parent := m.task(ppid, ptid)
	if pid != ppid {
		m.processes[pid] = &process{space: parent.process.space.Clone()}
	}
	if t := m.add(pid, tid); parent.named {
		t.Comm, t.named = parent.Comm, true
	}
}

// Rename gives a thread a name.
func (m *Machine) Rename(pid, tid int, comm string) {
	t := m.task(pid, tid)
	if t.exited {
		// An exec by another thread takes over the ID of the leader.
		t = m.add(t.PID, tid)
	}
	t.Thread, t.named = &Thread{PID: t.PID, TID: tid, Comm: comm}, true
}

// Exec gives a process a new, empty address space.
func (m *Machine) Exec(pid int) {
	if p := m.processes[pid]; p != nil {
		p.space = new(Space)
	}
}

// Exit ends a thread, and reports whether that was the last known thread of
// its process. Both stay known for a while, since samples can follow.
func (m *Machine) Exit(pid, tid int) (last bool) {
	t := m.task(pid, tid)
	if t.exited {
		return false
	}
	t.stop()
	m.exited = append(m.exited, t)
	if len(m.exited) > lingering {
		m.forget(m.exited[0])
		m.exited[0] = nil
		m.exited = m.exited[1:]
	}
	return t.process.live == 0
}

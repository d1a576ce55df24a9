package capture

import (
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// findProcesses checks the PIDs and TIDs of the options. Among the PIDs, a
// thread's ID stands for its process.
func (r *recorder) findProcesses() error {
	if r.opts.attaches() {
		r.earlier = listIDs(r.kernel, "proc")
	}
	for _, id := range slices.Concat(r.opts.PIDs, r.opts.TIDs) {
		pid, err := strconv.Atoi(status(r.kernel, id, "Tgid"))
		if err != nil {
			return fmt.Errorf("capture: attaching to process %d: %w", id, unix.ESRCH)
		}
		if !slices.Contains(r.pids, pid) {
			r.pids = append(r.pids, pid)
		}
	}
	return nil
}

// threads returns the threads to open events for, in ascending order.
func (r *recorder) threads() []int {
	switch {
	case r.opts.cpuWide():
		return []int{-1}
	case r.opts.launches():
		// Go cannot pause a child between fork and exec to open its events.
		// So they are opened, disabled, for the thread that will fork it. The
		// child inherits them and its exec enables its copies. This thread's
		// stay disabled.
		return []int{unix.Gettid()}
	}
	pids := r.pids
	if r.opts.inherits() {
		pids = slices.Concat(pids, r.newChildren(pids))
	}
	var tids []int
	for _, pid := range pids {
		tids = append(tids, threadsOf(r.kernel, pid)...)
	}
	slices.Sort(tids)
	return tids
}

func threadsOf(root fs.FS, pid int) []int { return listIDs(root, fmt.Sprintf("proc/%d/task", pid)) }

// listIDs returns the names in dir that are numbers, in ascending order.
func listIDs(root fs.FS, dir string) []int {
	var ids []int
	entries, _ := fs.ReadDir(root, dir) // a process can exit at any time
	for _, e := range entries {
		if id, err := strconv.Atoi(e.Name()); err == nil {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// status returns a field of /proc/PID/status, or "" if there is none.
func status(root fs.FS, pid int, field string) string {
	text, _ := readText(root, fmt.Sprintf("proc/%d/status", pid))
	return fieldOf(text, field)
}

// fieldOf returns the value in the first line of the form "field: value".
func fieldOf(text, field string) string {
	for line := range strings.Lines(text) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == field {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// A watch tells when a process or a thread exits, without reaping it.
type watch struct {
	pid    int
	thread bool
	fd     int // a pidfd, or -1 for a thread and before Linux 5.3
}

func newWatch(pid int) watch {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		fd = -1
	}
	return watch{pid: pid, fd: fd}
}

// exited takes the result of polling w.fd.
func (w watch) exited(root fs.FS, revents int16) bool {
	if w.fd >= 0 {
		return revents != 0
	}
	// The first thread stays as a zombie while the others run.
	state := status(root, w.pid, "State")
	return state == "" || state[0] == 'Z' && (w.thread || len(threadsOf(root, w.pid)) <= 1)
}

func (w watch) close() {
	if w.fd >= 0 {
		unix.Close(w.fd)
	}
}

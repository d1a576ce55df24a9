package live

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/perfsym/perfsym/internal/rootfs"
)

// processRun returns what identifies the present run of a process, and when the
// process started.
func processRun(pid int) (run string, started time.Time, err error) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return "", started, err
	}
	// The fields are numbered as in proc(5). The second is a name of any bytes.
	const first, startTime, startCode, startStack = 3, 22, 26, 28
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= startStack-first {
		return "", started, fmt.Errorf("/proc/%d/stat has too few fields", pid)
	}
	ticks := fields[startTime-first]
	run = ticks + " " + strings.Join(fields[startCode-first:startStack-first+1], " ")

	const ticksPerSecond = 100
	uptime, _ := os.ReadFile("/proc/uptime")
	seconds, _, _ := strings.Cut(string(uptime), " ")
	up, err := strconv.ParseFloat(seconds, 64)
	if since, err2 := strconv.ParseFloat(ticks, 64); err == nil && err2 == nil {
		started = time.Now().Add(-time.Duration((up - since/ticksPerSecond) * float64(time.Second)))
	}
	return run, started, nil
}

// A tree is this machine's files, less the perf maps that an earlier
// process with the same PID left behind.
type tree struct{ started time.Time }

func (t tree) Open(name string) (fs.File, error) {
	if _, err := t.Stat(name); err != nil {
		return nil, err
	}
	return rootfs.Host.Open(name)
}

func (t tree) Stat(name string) (fs.FileInfo, error) {
	const slack = 2 * time.Second // some file systems keep coarse times
	fi, err := rootfs.Host.Stat(name)
	if err == nil && path.Ext(name) == ".map" && fi.ModTime().Add(slack).Before(t.started) {
		return nil, &fs.PathError{Op: "stat", Path: "/" + name, Err: fs.ErrNotExist}
	}
	return fi, err
}

// HasProc implements the test of [rootfs.HasProc].
func (tree) HasProc() bool { return true }

package live

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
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

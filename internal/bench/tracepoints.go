package main

import (
	"fmt"
	"os"
	"strings"
)

// The rows for tracepoints. Recording them needs root, and leaves no mount behind.
func init() {
	recipes["tracepoints"] = `unshare -m sh -ec 'test -d /sys/kernel/tracing/events || mount -t tracefs nodev /sys/kernel/tracing
		perf record -q -N -m 4096 -o partial.data -e raw_syscalls:sys_enter,raw_syscalls:sys_exit,syscalls:sys_enter_read,sched:sched_switch \
			dd if=/dev/zero of=/dev/null bs=1 count=$((200000 * SCALE))'
		mv partial.data perf.data`
	if os.Geteuid() != 0 {
		return
	}
	rows = append(rows, row{"tracepoints", "script", "", peer{"`perf script`", `"$PERF" script -i perf.data`}, 0, 8, sameLines})
}

// sameLines compares whole lines with perf's, but for the width of their columns.
func sameLines(b *bench, dir, script string) (string, error) {
	var texts [2][]string
	for i, command := range []string{script, "perf script -i perf.data"} {
		out, err := b.output(dir, command+" | tr -s ' '")
		if err != nil {
			return "", err
		}
		texts[i] = strings.Split(out, "\n")
	}
	ours, theirs := texts[0], texts[1]
	if len(ours) != len(theirs) {
		return "", fmt.Errorf("perf has %d lines, and we have %d", len(theirs), len(ours))
	}
	same := 0
	for i := range ours {
		if ours[i] == theirs[i] {
			same++
		}
	}
	return share(same, len(theirs))
}

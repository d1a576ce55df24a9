package testenv

import (
	"os/exec"
	"testing"
)

// RunWithTracefs is like [Run], with tracefs mounted for the program alone. It
// ends the test if that is not allowed.
func RunWithTracefs(t testing.TB, dir string, command ...string) string {
	t.Helper()
	const script = `{ test -d /sys/kernel/tracing/events || mount -t tracefs nodev /sys/kernel/tracing; } && exec "$@"`
	unshare, args := Tool(t, "unshare"), []string{"-m", "sh", "-c", script, "sh"}
	if out, err := exec.Command(unshare, append(args, "true")...).CombinedOutput(); err != nil {
		Missing(t, "cannot mount tracefs in a namespace: %s", out)
	}
	return Run(t, dir, unshare, append(args, command...)...)
}

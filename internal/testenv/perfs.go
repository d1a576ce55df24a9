package testenv

import (
	"os"
	"testing"
)

// Perfs returns the path of perf, and then that of another version of it, if
// the environment variable PERFSYM_NEW_PERF names one.
func Perfs(t testing.TB) []string {
	t.Helper()
	paths := []string{Tool(t, "perf")}
	if other := os.Getenv("PERFSYM_NEW_PERF"); other != "" {
		paths = append(paths, other)
	}
	return paths
}

package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/testenv"
)

func TestScriptMatchesPerfLineByLine(t *testing.T) {
	testenv.LinuxAMD64(t)
	perf, program := testenv.Tool(t, "perf"), buildCalls(t)

	// Later versions of perf widen the thread ID and show other addresses in chains.
	tidy := func(line string) string { return line }
	if !strings.HasPrefix(testenv.Run(t, ".", perf, "--version"), "perf version 6.1.") {
		address := regexp.MustCompile(`^\t *[0-9a-f]+`)
		tidy = func(line string) string { return strings.Join(strings.Fields(address.ReplaceAllString(line, "")), " ") }
	}
	for name, args := range map[string][]string{
		"chains":        {"-g"},
		"no chains":     nil,
		"CPUs, periods": {"-g", "--sample-cpu", "-c", "300000"},
		"two events":    {"-e", "task-clock:u"},
	} {
		t.Run(name, func(t *testing.T) {
			in := testenv.Record(t, t.TempDir(), append(args, program)...)
			want := strings.Split(testenv.Run(t, ".", perf, "script", "--no-inline", "-i", in), "\n")
			got := strings.Split(succeed(t, "script", "--no-inline", "-i", in).stdout, "\n")
			if len(got) != len(want) || len(want) < 50 {
				t.Errorf("got %d lines; perf has %d, which should be at least 50", len(got), len(want))
			}
			for i := range min(len(got), len(want)) {
				if tidy(got[i]) != tidy(want[i]) {
					t.Fatalf("line %d:\n got %q\nperf %q", i+1, got[i], want[i])
				}
			}
		})
	}
}

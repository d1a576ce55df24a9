package main

import (
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/testenv"
)

// timeUnder returns the sum of the periods of one event, for each function in
// the stacks.
func timeUnder(t *testing.T, data, event string) map[string]float64 {
	t.Helper()
	sums := make(map[string]float64)
	for line := range strings.Lines(succeed(t, "script", "--json", "--no-lines", "--"+event, "--event", event, data).stdout) {
		var s struct {
			Period float64
			Stack  []struct{ Symbol string }
		}
		if err := json.Unmarshal([]byte(line), &s); err != nil {
			t.Fatal(err)
		}
		for _, f := range s.Stack {
			sums[f.Symbol] += s.Period
		}
	}
	return sums
}

// The truth is what the program measures, so a busy machine changes both sides.
func TestWaitsAreThoseThatTheProgramMeasures(t *testing.T) {
	dir, data := recordingDir(t)
	needsKernelSamples(t)
	exe := filepath.Join(dir, "waits")
	testenv.Run(t, ".", testenv.Tool(t, "cc", "gcc"), "-O0", "-pthread", "-Wl,-z,now", "-o", exe, "testdata/waits.c")
	const stacks = "--call-graph=dwarf,4096"
	for name, record := range map[string]func(*testing.T) string{
		"perfsym": func(t *testing.T) string {
			return succeed(t, "record", "-N", "-o", data, "--off-cpu", stacks, "-m", "16M", exe).stdout
		},
		"perf": func(t *testing.T) string {
			return testenv.Run(t, dir, testenv.Tool(t, "perf"), "record", "-N", "-o", data,
				"-e", "cpu-clock", "-e", "context-switches/period=1/", "--switch-events", stacks, "-m", "16M", exe)
		},
	} {
		t.Run(name, func(t *testing.T) {
			// A hypervisor may also take the CPU without telling the kernel.
			// Such a run is made again.
			var wrong []string
			for range 4 {
				if wrong = compareWaits(t, record(t), data); wrong == nil {
					return
				}
			}
			t.Error(strings.Join(wrong, "\n"))
		})
	}
}

// compareWaits returns the functions whose times in a recording are more than 5 %
// from those that the program printed.
func compareWaits(t *testing.T, printed, data string) (wrong []string) {
	t.Helper()
	lines := strings.Split(strings.TrimSpace(printed), "\n")[1:]
	if len(lines) != 5 {
		t.Fatalf("the program printed %q", lines)
	}
	off, wall := timeUnder(t, data, "off-cpu"), timeUnder(t, data, "wall")
	for _, line := range lines {
		var function string
		var passed, waited, stolen float64
		if _, err := fmt.Sscan(line, &function, &passed, &waited, &stolen); err != nil {
			t.Fatal(err)
		}
		slack := 0.05 * waited
		if function == "spin" {
			slack = 0.05 * passed // on an idle machine it does not wait at all
		}
		text := fmt.Sprintf("%s: off the CPU for %.1f ms of %.1f; the program measures %.1f of %.1f, with %.1f stolen",
			function, off[function]/1e6, wall[function]/1e6, waited/1e6, passed/1e6, stolen/1e6)
		t.Log(text)
		// No sample is taken while the CPU is stolen.
		if math.Abs(off[function]-waited) > slack || wall[function] > 1.05*passed || wall[function] < 0.95*passed-stolen {
			wrong = append(wrong, text)
		}
	}
	return wrong
}

func TestWaitThatOutlastsTheRecordingCountsToItsEnd(t *testing.T) {
	_, data := recordingDir(t)
	succeed(t, "record", "-N", "-o", data, "--off-cpu", "--duration", "1", "sleep", "600")
	var total float64
	o := succeed(t, "folded", "--off-cpu", data)
	for line := range strings.Lines(o.stdout) {
		ns, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
		if err != nil {
			t.Fatal(err)
		}
		total += ns
	}
	if total < 0.5e9 || strings.Contains(o.stderr, "lost") {
		t.Errorf("sleep waits for %.0f ns of a second: %+v", total, o)
	}
	for _, perf := range testenv.Perfs(t) {
		if out := testenv.Run(t, "", perf, "report", "--stdio", "-i", data); !strings.Contains(out, "Total Lost Samples: 0") {
			t.Errorf("%s reports:\n%.300s", perf, out)
		}
	}
}

package main

import (
	"bufio"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	pprof "github.com/google/pprof/profile"

	"github.com/perfsym/perfsym/internal/fixture/otlptest"
	"github.com/perfsym/perfsym/internal/testenv"
)

// watch runs the agent on a shell script until it has logged three windows and
// the least samples, and returns its directory and the samples that it counted.
func watch(t *testing.T, script string, least int64, args ...string) (dir string, samples int64) {
	testenv.PerfEvents(t)
	dir = t.TempDir()
	testenv.Run(t, ".", testenv.Tool(t, "go"), "build", "-o", dir, ".")
	target := exec.CommandContext(t.Context(), "sh", "-c", script)
	if _, err := target.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	if err := target.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = target.Wait() })

	agent := exec.Command(filepath.Join(dir, "agent"), append(args, "-every", "300ms", "-pid", strconv.Itoa(target.Process.Pid))...)
	agent.Dir = dir
	log, err := agent.StderrPipe()
	if err == nil {
		err = agent.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	for windows, stopped, lines := 0, false, bufio.NewScanner(log); lines.Scan(); {
		t.Log(lines.Text())
		if words := strings.Fields(lines.Text()); len(words) > 4 && words[4] == "samples," {
			n, _ := strconv.ParseInt(words[3], 10, 64)
			if samples, windows = samples+n, windows+1; !stopped && windows >= 3 && (samples >= least || windows > 200) {
				stopped = true
				_ = agent.Process.Signal(os.Interrupt)
			}
		}
	}
	if err := agent.Wait(); err != nil {
		t.Fatal(err)
	}
	return dir, samples
}

func TestQuietProcessGetsItsFiles(t *testing.T) {
	dir, _ := watch(t, "read line", 0)
	names, _ := filepath.Glob(filepath.Join(dir, "*.pb.gz"))
	if len(names) < 3 {
		t.Fatalf("the files are %q", names)
	}
	var end int64
	for _, name := range names[:3] {
		data, _ := os.ReadFile(name)
		p, err := pprof.ParseData(data)
		if err != nil {
			t.Fatal(err)
		}
		if p.DurationNanos != 300e6 || end != 0 && p.TimeNanos != end {
			t.Errorf("%s starts at %d and lasts %d; the one before ends at %d", name, p.TimeNanos, p.DurationNanos, end)
		}
		end = p.TimeNanos + p.DurationNanos
	}
}

func TestBusyProcessIsSent(t *testing.T) {
	rec := otlptest.NewReceiver(t, func(try int, w http.ResponseWriter, _ *http.Request) bool {
		if try == 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return try > 0
	})
	_, samples := watch(t, "while :; do :; done", 1, "-endpoint", rec.URL)
	var came int64
	_, profiles := rec.Taken()
	for _, p := range profiles {
		for _, s := range p.Samples {
			if p.Type == "samples/count" && strings.HasSuffix(s.Attributes, " zone=north") {
				came += s.Value
			}
		}
	}
	if came != samples || samples == 0 {
		t.Errorf("%d of %d samples came", came, samples)
	}
}

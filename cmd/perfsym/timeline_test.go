package main

import (
	"encoding/binary"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
)

// loadTimeline writes a timeline and gives it to Mozilla's loader. It returns a
// function that decodes the answer to a query about all threads.
func loadTimeline(t *testing.T, args ...string) func(answer any, query ...string) {
	t.Helper()
	loader := testenv.Tool(t, "profiler-cli")
	dir, err := os.MkdirTemp("", "pf") // short enough for the path of a socket
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("PROFILER_CLI_SESSION_DIR", dir)
	t.Setenv("PROFILER_CLI_NO_SYMBOLICATE", "1")
	t.Cleanup(func() {
		if out, err := exec.Command(loader, "stop", "a").CombinedOutput(); err != nil {
			t.Errorf("stopping the loader: %v\n%s", err, out)
		}
		os.RemoveAll(dir)
	})
	file := filepath.Join(dir, "timeline.json.gz")
	succeed(t, append([]string{"timeline", "-o", file}, args...)...)

	// On a busy machine this gives up, while its daemon goes on loading.
	said, _ := exec.Command(loader, "load", file, "--session", "a").CombinedOutput()
	ask := func(answer any, query ...string) {
		t.Helper()
		var out []byte
		for range 60 {
			out, err = exec.Command(loader, append(query, "--json", "--session", "a")...).CombinedOutput()
			if err == nil {
				err = json.Unmarshal(out, answer)
				break
			}
			time.Sleep(time.Second / 2)
		}
		if err != nil {
			t.Fatalf("%q: %v\n%s\n%s", query, err, said, out)
		}
	}
	var list struct {
		Threads []struct{ ThreadHandle string }
	}
	ask(&list, "thread", "list", "--limit", "0")
	var handles []string
	for _, th := range list.Threads {
		handles = append(handles, th.ThreadHandle)
	}
	return func(answer any, query ...string) {
		t.Helper()
		ask(answer, append(query, "--thread", strings.Join(handles, ","))...)
	}
}

// selfWeights returns what the loader finds for each function.
func selfWeights(ask func(any, ...string), flags ...string) map[string]float64 {
	var answer struct {
		Functions []struct {
			Name        string
			SelfSamples float64
		}
	}
	ask(&answer, append([]string{"thread", "functions", "--limit", "0"}, flags...)...)
	weights := make(map[string]float64)
	for _, f := range answer.Functions {
		if f.SelfSamples > 0 {
			weights[f.Name] += f.SelfSamples
		}
	}
	return weights
}

func TestLoaderCountsAsReportDoes(t *testing.T) {
	testenv.Tool(t, "profiler-cli")
	for name, record := range realPrograms {
		t.Run(name, func(t *testing.T) {
			recording := record(t)
			got := selfWeights(loadTimeline(t, "--no-inline", recording))
			if diff := cmp.Diff(selfSamples(t, recording), got); diff != "" {
				t.Errorf("samples (-report +loader):\n%s", diff)
			}
		})
	}
}

func TestLoaderTakesOddNames(t *testing.T) {
	got := selfWeights(loadTimeline(t, oddRecording(t)))
	if diff := cmp.Diff(map[string]float64{oddText: 1}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestLoaderSeesWaitsAndFields(t *testing.T) {
	const ms = fixture.Milli
	info := fixture.Info(true)
	clock := info.Events[0]
	clock.Attr.SampleType |= perfdata.SampleIdentifier
	clock.Attr.SamplePeriod = ms
	wake := &perfdata.Event{Name: "test:wake", Attr: clock.Attr, IDs: []uint64{2}}
	wake.Attr.Type, wake.Attr.Config = perfdata.EventTracepoint, 7
	wake.Attr.SampleType |= perfdata.SampleRaw
	info.Events = append(info.Events, wake)
	format := fixture.TracepointFormat("wake", 7, `""`, "int pid;8;4;1", "char who[8];12;8;0")
	info.Features = map[perfdata.Feature][]byte{perfdata.FeatureTracingData: fixture.TracingData(binary.LittleEndian, 8, "", format)}

	// The thread runs for a millisecond, sleeps for 30, and hits the tracepoint.
	tick, woken := fixture.Sample(1*ms, 10, 0x1004), fixture.Sample(33*ms, 10, 0x1004)
	tick.Event = clock
	woken.Event, woken.Raw = wake, []byte("common..\x2a\x00\x00\x00<b>\x00\x00\x00\x00\x00")
	turn := func(time uint64, out bool) perfdata.Record {
		return &perfdata.Switch{RecordHeader: perfdata.RecordHeader{PID: 10, TID: 10, Time: time}, Out: out}
	}
	ask := loadTimeline(t, "--wall", tempFile(t, "perf.data", fixture.Recording(t, info, tick, turn(2*ms, true), turn(32*ms, false), woken)))

	for want, flags := range map[float64][]string{1: nil, 31: {"--include-idle"}} {
		var sum float64
		for _, weight := range selfWeights(ask, flags...) {
			sum += weight
		}
		if sum != want {
			t.Errorf("with the flags %q, the functions have %g ms, want %g", flags, sum, want)
		}
	}
	var markers json.RawMessage
	ask(&markers, "thread", "markers", "--list")
	for _, want := range []string{`"slept"`, "pid=42 who=<b>"} {
		if !strings.Contains(string(markers), want) {
			t.Errorf("the markers lack %s:\n%s", want, markers)
		}
	}
}

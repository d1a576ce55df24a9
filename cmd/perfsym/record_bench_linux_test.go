package main

import (
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
)

// BenchmarkRecord compares the CPU time of the two recorders, each attached for
// five seconds to two busy threads, at 10 kHz and with call chains. perf is
// spared its pass over the build IDs and its search for BPF programs.
func BenchmarkRecord(b *testing.B) {
	testenv.PerfEvents(b)
	dir := b.TempDir()
	perfsym, spin, data := filepath.Join(dir, "perfsym"), filepath.Join(dir, "spin"), filepath.Join(dir, "perf.data")
	testenv.Run(b, ".", testenv.Tool(b, "go"), "build", "-o", perfsym, ".")
	testenv.Run(b, ".", testenv.Tool(b, "cc", "gcc"), "-O0", "-pthread", "-o", spin, "testdata/spin.c")
	target := exec.Command(spin)
	startProcess(b, target)

	type recorder struct {
		name               string
		command            []string
		cpu, samples, lost float64
	}
	ours := &recorder{name: "perfsym", command: []string{perfsym, "record"}}
	theirs := &recorder{name: "perf", command: []string{testenv.Tool(b, "perf"), "record", "-N", "--buildid-mmap", "--no-bpf-event", "-k", "mono"}}
	for b.Loop() {
		for _, r := range []*recorder{ours, theirs} {
			cmd := exec.Command(r.command[0], r.command[1:]...)
			cmd.Args = append(cmd.Args, "-e", "cpu-clock", "-F", "10000", "-g", "-o", data, "-p", strconv.Itoa(target.Process.Pid), "--", "sleep", "5")
			if out, err := cmd.CombinedOutput(); err != nil {
				b.Fatalf("%s: %v\n%s", cmd, err, out)
			}
			r.cpu += (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
			samples, lost := countRecords(b, data)
			r.samples, r.lost = r.samples+float64(samples), r.lost+float64(lost)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours.cpu/theirs.cpu, "cpu-ratio")
	for _, r := range []*recorder{ours, theirs} {
		b.ReportMetric(1000*r.cpu/float64(b.N), r.name+"-cpu-ms/op")
		b.ReportMetric(r.samples/float64(b.N), r.name+"-samples/op")
		b.ReportMetric(r.lost, r.name+"-lost")
	}
}

func countRecords(b *testing.B, data string) (samples, lost uint64) {
	r, err := perfdata.Open(data, nil)
	if err != nil {
		b.Fatal(err)
	}
	defer r.Close()
	for rec, err := range r.All() {
		if err != nil {
			b.Fatal(err)
		}
		switch rec := rec.(type) {
		case *perfdata.Sample:
			samples++
		case *perfdata.Lost:
			lost += rec.Count
		}
	}
	return samples, lost
}

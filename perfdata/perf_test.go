package perfdata_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
)

// perf runs perf and returns its lines, with single spaces between words.
func perf(t *testing.T, args ...string) (lines []string) {
	t.Helper()
	out := testenv.Run(t, t.TempDir(), testenv.Tool(t, "perf"), append([]string{"--buildid-dir", os.DevNull}, args...)...)
	for line := range strings.Lines(out) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines
}

func TestAgreesWithPerf(t *testing.T) {
	const work = `spin() { i=0; while [ $i -lt 8000 ]; do i=$((i+1)); done; }; spin & spin; wait`
	for _, options := range []string{
		"-g --sample-cpu -m 4",
		"-z -e page-faults -d --switch-events",
		"--call-graph dwarf,512 --buildid-mmap",
		"--threads -z",
	} {
		t.Run(options, func(t *testing.T) {
			name := testenv.Record(t, t.TempDir(), append(strings.Fields(options), "-F", "5000", "sh", "-c", work)...)
			script := func(name string) []string {
				return perf(t, "script", "-i", name, "-G", "--ns", "-F", "pid,tid,time,period,event,ip")
			}
			want := script(name)
			if len(want) == 0 {
				t.Fatal("perf recorded no samples")
			}
			r, err := perfdata.Open(name, nil)
			testenv.Check(t, err)
			defer r.Close()
			var f memFile
			w, err := perfdata.NewWriter(&f, r.Info(), nil)
			testenv.Check(t, err)
			var got []string
			testenv.Check(t, w.Copy(r, func(rec record) (bool, error) {
				if s, ok := rec.(*perfdata.Sample); ok {
					got = append(got, fmt.Sprintf("%d/%d %d.%09d: %d %s: %x", s.PID, s.TID, s.Time/1e9, s.Time%1e9, s.Period, s.Event.Name, s.IP))
				}
				return false, w.Write(rec)
			}))
			testenv.Check(t, w.Close())
			copied := script(tempFile(t, "copy.data", f.b))
			if strings.Contains(options, "--threads") || r.Stats().Late > 0 {
				// The order of ties between files, and of late records, is open.
				slices.Sort(got)
				slices.Sort(want)
				slices.Sort(copied)
			}
			equal(t, "samples", got, want)
			equal(t, "samples that perf finds after decoding and encoding", copied, want)

			info, header := r.Info(), perf(t, "report", "--header-only", "-i", name)
			for _, line := range []string{
				"# os release : " + info.Release, "# arch : " + info.Arch, "# perf version : " + info.Version,
				fmt.Sprint("# nrcpus online : ", info.OnlineCPUs), fmt.Sprint("# nrcpus avail : ", info.CPUs),
				"# cmdline : " + strings.Join(info.Cmdline, " "),
			} {
				if !slices.Contains(header, line) {
					t.Errorf("perf's header lacks %q", line)
				}
			}
		})
	}
}

func TestPerfReadsOurs(t *testing.T) {
	attr := perfdata.Attr{Type: perfdata.EventSoftware, Flags: perfdata.AttrSampleIDAll, SampleType: perfdata.SampleIdentifier |
		perfdata.SampleIP | perfdata.SampleTID | perfdata.SampleTime | perfdata.SampleCPU | perfdata.SamplePeriod}
	id := buildid.ID("0123456789abcdefghij")
	info := perfdata.Info{
		Events: []*perfdata.Event{{Name: "first", Attr: attr}, {Name: "second", Attr: attr}},
		Arch:   "x86_64", CPUs: 4, OnlineCPUs: 4,
		BuildIDs: []perfdata.BuildID{{Mode: perfdata.ModeUser, PID: -1, ID: id, Path: "/no/such/app"}},
	}
	at := func(time uint64, pid int) header {
		return header{Mode: perfdata.ModeUser, PID: pid, TID: pid, CPU: 3, Time: time * 1000}
	}
	recs := []record{
		&perfdata.Comm{RecordHeader: at(1, 7), Name: "app", Exec: true},
		&perfdata.Mmap{RecordHeader: at(2, 7), Addr: 0x1000, Len: 1 << 60, Prot: 5, Path: "/no/such/app"},
		&perfdata.Fork{RecordHeader: at(3, 8), PPID: 7, PTID: 7},
	}
	var want []string
	g := newGenerator(1)
	for i := range uint64(12000) { // several batches, each too large for one compressed record
		s := &perfdata.Sample{RecordHeader: at(10+i, 8), IP: 0x1000 + g.Uint64N(1<<60), Period: g.Uint64N(1 << 62)}
		s.Event = info.Events[i%2]
		recs = append(recs, s)
		want = append(want, fmt.Sprintf("app 8 [003] 0.%06d: %d %s: %x (/no/such/app)", 10+i, s.Period, s.Event.Name, s.IP))
	}
	for _, form := range []string{"file", "pipe", "zstd-file", "zstd-pipe", "big-endian"} {
		t.Run(form, func(t *testing.T) {
			info := info
			if form == "big-endian" {
				info.ByteOrder = be
				recs[1].(*perfdata.Mmap).Type = perfdata.TypeMmap // perf does not swap Prot
			}
			name := tempFile(t, "perf.data", build(t, &info, forms[form], recs...))
			equal(t, "samples", perf(t, "script", "-i", name, "-F", "comm,tid,cpu,time,period,event,ip,dso"), want)
			if form == "file" {
				equal(t, "build IDs", perf(t, "buildid-list", "-i", name), []string{id.String() + " /no/such/app"})
			}
		})
	}
}

func TestFewDependencies(t *testing.T) {
	deps := testenv.Run(t, ".", testenv.Tool(t, "go"), "list", "-deps", ".")
	for _, heavy := range []string{"cobra", "google/pprof", "net/http", "os/exec"} {
		if strings.Contains(deps, heavy) {
			t.Errorf("perfdata depends on %s", heavy)
		}
	}
}

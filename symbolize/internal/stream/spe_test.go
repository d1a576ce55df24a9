package stream

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize/internal/miss"
)

// All recordings here are constructed; none comes from hardware.

const speKernelPC = 0xffff800008000010

// An speCase is a recording and what it must give.
type speCase struct {
	info     *perfdata.Info // nil is fixture.SPEInfo
	records  []perfdata.Record
	tune     func(*input)
	show     func(*SPESample) string // nil shows the time, the CPU and the thread
	want     []string
	warnings []string // a part of each
}

func speStart(records ...perfdata.Record) []perfdata.Record {
	return append(fixture.SPEStart(), records...)
}

func speSwitch(time uint64, cpu, pid, tid int, out bool) *perfdata.Switch {
	return &perfdata.Switch{RecordHeader: perfdata.RecordHeader{Time: time, CPU: cpu, PID: pid, TID: tid}, Out: out}
}

// check reads the recording as a file and as a stream.
func (c speCase) check(t *testing.T) {
	t.Helper()
	c.checkAs(t, false)
	c.checkAs(t, true)
}

func (c speCase) checkAs(t *testing.T, stream bool) {
	t.Helper()
	if c.info == nil {
		c.info = fixture.SPEInfo()
	}
	if c.show == nil {
		c.show = func(s *SPESample) string {
			return fmt.Sprintf("%d cpu%d %d/%d", s.Time, s.CPU, s.PID, s.TID)
		}
	}
	var got, warnings []string
	r := open(t, fixture.Recording(t, c.info, c.records...), stream, func(_ miss.Kind, _ string, err error) {
		if i := len(warnings); i < len(c.warnings) && strings.Contains(err.Error(), c.warnings[i]) {
			warnings = append(warnings, c.warnings[i])
		} else {
			warnings = append(warnings, err.Error())
		}
	})
	if c.tune != nil {
		c.tune(&r.input)
	}
	for s := range all[*SPESample](t, r) {
		got = append(got, c.show(s))
	}
	if diff := cmp.Diff(c.want, got) + cmp.Diff(c.warnings, warnings); diff != "" {
		t.Errorf("as a stream: %v (-want +got):\n%s", stream, diff)
	}
}

func TestSPEThreadRules(t *testing.T) {
	op, context := fixture.SPERecord, fixture.SPEContext
	wide := speSwitch(50, 0, 10, 11, true)
	wide.CPUWide, wide.OtherPID, wide.OtherTID = true, 20, 20
	owned := fixture.Trace(1, 0, op(5, 0x1000), op(16, 0x1000, context(0)...), op(26, 0x1000, context(0)...))
	owned.TID = 20
	speCase{
		records: speStart(
			speSwitch(10, 0, 10, 11, false),
			&perfdata.ItraceStart{RecordHeader: perfdata.RecordHeader{Time: 15, CPU: 1, PID: 10, TID: 10}},
			speSwitch(25, 1, 10, 10, true),
			wide,
			speSwitch(60, 0, 0, 0, false),
			speSwitch(70, 0, 10, 10, false),
			&perfdata.Lost{RecordHeader: perfdata.RecordHeader{Time: 80}, Count: 1},
			fixture.Trace(0, 0,
				op(6, 0x1000, context(0)...),
				op(20, 0x1000, context(20)...), op(30, 0x1000, context(0)...), op(40, 0x1000), op(50, 0x1000),
				op(61, speKernelPC, context(0)...), op(62, 0x1000, context(0)...), op(81, 0x1000)),
			owned,
		),
		want: []string{
			"5 cpu1 -1/20",  // the buffer's thread, whose process is left to be found
			"6 cpu0 -1/-1",  // a zero context is not thread 0
			"16 cpu1 10/10", // the start of tracing beats the buffer
			"20 cpu0 -1/20", // a context beats the switch
			"26 cpu1 -1/20", // the buffer's again, after a switch out
			"30 cpu0 10/11", // a context does not end the use of switches
			"40 cpu0 10/11",
			"50 cpu0 20/20", // a CPU-wide switch out names the next thread
			"61 cpu0 0/0",
			"62 cpu0 -1/-1", // the idle thread runs no user code
			"81 cpu0 -1/-1", // a switch may have been lost
		},
		warnings: []string{"CONTEXT packets that hold 0"},
	}.check(t)
}

func TestSPEMetadataVersions(t *testing.T) {
	const magic, neoverseV1, other = 0x1010101010101010, 0x411fd401, 0x410fd460
	info := fixture.SPEInfo()
	second := *info.Events[0]
	second.Name, second.Attr.Type, second.Attr.SamplePeriod, second.IDs = "arm_spe_1//", 9, 512, []uint64{2}
	info.Events = append(info.Events, &second)
	for name, tt := range map[string]struct {
		words []uint64
		want  []string
	}{
		"1":               {[]uint64{9, 1}, []string{"arm_spe_1// 512 dram", "arm_spe_1// 512 dram"}},
		"2":               {[]uint64{2, 4, 8, 2, magic, 0, 3, other, 8, 256, magic, 1, 3, neoverseV1, 9, 256}, []string{"arm_spe_0// 1000 14", "arm_spe_1// 512 dram"}},
		"2 with a filter": {[]uint64{2, 4, 8, 2, magic, 1, 4, other, 8, 256, 0, magic, 0, 4, neoverseV1, 9, 256, 0}, []string{"arm_spe_1// 512 dram", "arm_spe_0// 1000 14"}},
		"2, too short":    {[]uint64{2, 4, 9, 1 << 40, magic}, []string{"arm_spe_1// 512 dram", "arm_spe_1// 512 dram"}},
		"none":            {nil, []string{"arm_spe_0// 1000 dram", "arm_spe_0// 1000 dram"}},
	} {
		t.Run(name, speCase{
			info: info,
			records: []perfdata.Record{
				&perfdata.AuxtraceInfo{Kind: perfdata.AuxtraceArmSPE, Priv: tt.words},
				&perfdata.TimeConv{Mult: 1},
				fixture.Trace(1, 0, fixture.SPERecord(2, 0x1000, 0x43, 14)),
				fixture.Trace(0, 0, fixture.SPERecord(1, 0x1000, 0x43, 14)),
			},
			show: func(s *SPESample) string { return fmt.Sprint(s.Event.Name, " ", s.Period, " ", s.SourceName) },
			want: tt.want,
		}.check)
	}
}

// speRun returns a recording in which threads take turns on two CPUs and each
// operation's address tells its thread. The traces are cut at random bytes, and
// their pieces come up to lag rounds late.
func speRun(seed uint64, lag int) (records []perfdata.Record, want []string) {
	rng := rand.New(rand.NewPCG(seed, 0))
	records = fixture.SPEStart()
	var traces [2][]byte
	var sent, running [2]int
	send := func(cpu, end int) {
		if end > sent[cpu] {
			records = append(records, fixture.Trace(cpu, sent[cpu], traces[cpu][sent[cpu]:end]))
			sent[cpu] = end
		}
	}
	for time := uint64(1); time <= 2000; time++ {
		if cpu := rng.IntN(2); running[cpu] == 0 || rng.IntN(4) == 0 {
			running[cpu] = 100 + rng.IntN(5)
			records = append(records, speSwitch(time, cpu, running[cpu], running[cpu], false))
		} else {
			traces[cpu] = append(traces[cpu], fixture.SPERecord(time, uint64(running[cpu]), make([]byte, rng.IntN(3))...)...)
			want = append(want, fmt.Sprintf("%d cpu%d %d/%[3]d", time, cpu, running[cpu]))
		}
		if time%20 != 0 {
			continue
		}
		for cpu := range traces {
			if rng.IntN(lag) == 0 {
				send(cpu, len(traces[cpu])-rng.IntN(20))
			}
		}
		records = append(records, new(perfdata.FinishedRound))
	}
	send(0, len(traces[0]))
	send(1, len(traces[1]))
	return records, want
}

func TestSPELateAndSplitTracesAreMergedByTime(t *testing.T) {
	for seed := range uint64(12) {
		c := speCase{tune: func(m *input) { m.store.room = int(seed%3) * 2000 }} // much goes to a file
		c.records, c.want = speRun(seed, 1+int(seed*seed))
		c.check(t)
	}
}

func TestSPEStreamYieldsSamplesBeforeItEnds(t *testing.T) {
	records, want := speRun(1, 1)
	in := io.MultiReader(bytes.NewReader(fixture.Recording(t, fixture.SPEInfo(), records...)), iotest.ErrReader(io.ErrClosedPipe))
	data, err := perfdata.NewReader(in, nil)
	if err != nil {
		t.Fatal(err)
	}
	r := New(t.Context(), data, Config{Live: true, Warn: miss.Ignore})
	defer r.Close()
	n := 0
	for range all[*SPESample](t, r) {
		if m := r.input.spe; m.err != nil || m.heldSize > 20_000 {
			t.Fatalf("at sample %d the input gave %v, and %d bytes wait", n, m.err, m.heldSize)
		}
		n++
		if n == len(want)*9/10 {
			break
		}
	}
}

func TestSPEMemoryBoundCostsOrderOnlyOnAStream(t *testing.T) {
	records := fixture.SPEStart()
	for i := range 10 {
		records = append(records, speSwitch(uint64(10+10*i), 0, 100+i, 100+i, false), new(perfdata.FinishedRound))
	}
	c := speCase{
		records: append(records, fixture.Trace(0, 0, fixture.SPERecord(15, 0x1000))),
		tune:    func(m *input) { m.maxHeld = 1 },
		want:    []string{"15 cpu0 100/100"},
	}
	c.checkAs(t, false)
	c.want, c.warnings = []string{"15 cpu0 -1/-1"}, []string{"1 SPE records came too late"}
	c.checkAs(t, true)
}

func TestSPEDamageAndGaps(t *testing.T) {
	op := func(time uint64) []byte { return fixture.SPERecord(time, 0x1000) }
	speCase{
		records: speStart(
			fixture.Trace(0, 0, op(1), []byte{0xff, 0xfe}, op(2), op(3)[:2]),
			&perfdata.Aux{RecordHeader: perfdata.RecordHeader{Time: 3}, Flags: 1},
			fixture.Trace(0, 4096, op(4), []byte{0x01}, op(5)[:9]),
		),
		want:     []string{"1 cpu0 -1/-1", "2 cpu0 -1/-1", "4 cpu0 -1/-1"},
		warnings: []string{"buffer filled up", "3 SPE records are cut or damaged"},
	}.check(t)
}

func TestSPEWithoutTimestampsComesAfterItsMappings(t *testing.T) {
	trace := fixture.Trace(-1, 0, fixture.SPERecord(0, 0x1010))
	trace.Index, trace.TID = 0, 10
	records := speStart(fixture.Mmap(2, 10, 0x1000, 0x1000, "/bin/a"), trace)
	checkOrder(t, fixture.SPEInfo(), records, "mmap 2", "spe 0 0x1010")
	speCase{records: records, want: []string{"0 cpu-1 -1/10"}, warnings: []string{"1 SPE records have no time"}}.check(t)
}

func TestSPESamplesMixWithOthers(t *testing.T) {
	checkOrder(t, fixture.SPEInfo(),
		speStart(fixture.Sample(1, 10, 0x1000), fixture.Sample(3, 10, 0x3000), fixture.Trace(0, 0, fixture.SPERecord(2, speKernelPC))),
		"sample 1", "spe 2 0xffff800008000010", "sample 3")
}

func TestOtherTracesPassWithOneWarning(t *testing.T) {
	for kind, name := range map[perfdata.AuxtraceKind]string{perfdata.AuxtraceIntelPT: "Intel PT", perfdata.AuxtraceCoreSight: "CoreSight", 99: "hardware"} {
		trace := fixture.Trace(0, 0, fixture.SPERecord(2, 0x1000))
		speCase{
			records:  []perfdata.Record{&perfdata.AuxtraceInfo{Kind: kind}, trace, fixture.Sample(1, 10, 0x1000), trace},
			warnings: []string{"the " + name + " trace is not decoded"},
		}.check(t)
	}
}

func TestSPEAgreesWithPerf(t *testing.T) {
	perf := testenv.Tool(t, "perf")
	var traces [2][]byte
	for i := range 40 {
		packets := append(fixture.SPEContext(10+i%3), 0x49, 0, 0x42, 2)
		traces[i%2] = append(traces[i%2], fixture.SPERecord(uint64(1e9+i*7), []uint64{speKernelPC, 0x401000}[i/20]+uint64(4*i), packets...)...)
	}
	c := speCase{
		records: []perfdata.Record{
			&perfdata.TimeConv{Shift: 10, Mult: 40961, Zero: 5e9, HasZero: true}, fixture.SPEStart()[1],
			fixture.Exec(6e9, 10, "a"), fixture.Exec(6e9, 11, "b"), fixture.Exec(6e9, 12, "c"),
			fixture.Trace(1, 0, traces[1]), fixture.Trace(0, 0, traces[0]),
		},
		show: func(s *SPESample) string {
			return fmt.Sprintf("%d [%03d] %d.%09d: %x", s.TID, s.CPU, s.Time/1e9, s.Time%1e9, s.IP)
		},
	}
	name := filepath.Join(t.TempDir(), "perf.data")
	f, err := os.Create(name)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	w, err := perfdata.NewWriter(f, fixture.SPEInfo(), nil)
	for i := 0; err == nil && i < len(c.records); i++ {
		err = w.Write(c.records[i])
	}
	if err != nil || w.Close() != nil {
		t.Fatal(err, w.Close())
	}
	for line := range strings.Lines(testenv.Run(t, "", perf, "script", "-i", name, "--itrace=i1i", "--ns", "-F", "tid,cpu,time,ip")) {
		c.want = append(c.want, strings.Join(strings.Fields(line), " "))
	}
	if len(c.want) != 40 {
		t.Fatalf("perf gives %d samples, want 40", len(c.want))
	}
	c.check(t)
}

// FuzzSPE checks that cutting two traces into pieces changes no sample, in a
// file or on a stream.
func FuzzSPE(f *testing.F) {
	f.Add(slices.Concat(fixture.SPERecord(5, 0x1000, fixture.SPEContext(0)...), fixture.SPERecord(30, speKernelPC, 0x43, 8)), fixture.SPERecord(0, 1), uint8(13))
	f.Fuzz(func(t *testing.T, a, b []byte, size uint8) {
		// Large inputs only stall the minimizer.
		a, b = a[:min(len(a), 128)], b[:min(len(b), 128)]
		read := func(size int, stream bool) (samples []string) {
			records := speStart(speSwitch(10, 0, 7, 7, false), speSwitch(20, 1, 8, 8, false))
			for cpu, trace := range [][]byte{a, b} {
				// The padding of the last piece must not depend on the cuts.
				trace = append(slices.Clip(trace), make([]byte, 32)...)
				for at := 0; at < len(trace); at += size {
					records = append(records, fixture.Trace(cpu, at, trace[at:min(at+size, len(trace))]), new(perfdata.FinishedRound))
				}
			}
			for s := range all[*SPESample](t, open(t, fixture.Recording(t, fixture.SPEInfo(), records...), stream, miss.Ignore)) {
				samples = append(samples, fmt.Sprint(s.CPU, s.Time, s.Op, s.SourceName))
			}
			slices.Sort(samples)
			return samples
		}
		want := read(1<<30, false)
		if diff := cmp.Diff(want, read(1+int(size), false)) + cmp.Diff(want, read(1+int(size), true)); diff != "" {
			t.Errorf("(-whole +pieces):\n%s", diff)
		}
	})
}

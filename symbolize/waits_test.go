package symbolize_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	fx "github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

// withEvent returns the description of a recording of cpu-clock and one more
// software event.
func withEvent(name string, config uint64, more perfdata.SampleType) *perfdata.Info {
	info := fx.Info(true)
	attr := &info.Events[0].Attr
	attr.SampleType |= perfdata.SampleIdentifier | perfdata.SamplePeriod
	other := &perfdata.Event{Name: name, Attr: *attr, IDs: []uint64{2}}
	other.Attr.Config, other.Attr.SampleType = config, attr.SampleType|more
	info.Events = append(info.Events, other)
	return info
}

// waitsOf gives the first event, each sample of an event with waits as "TID END
// LENGTH KIND STACK", and the warnings.
func waitsOf(t *testing.T, info *perfdata.Info, o symbolize.Options, records ...perfdata.Record) (got []string) {
	t.Helper()
	o.Root = fstest.MapFS{mapPath[1:]: {Data: []byte("10000 100 lock\n10100 100 serve\n")}}
	o.Warn = func(w symbolize.Warning) { got = append(got, strings.Join(strings.Fields(w.String())[:5], " ")) }
	r, err := symbolize.NewReader(t.Context(), bytes.NewReader(fx.Recording(t, info, mapRun(records...)...)), &o)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	got = append(got, r.Info().Events[0].Name)
	for s, err := range r.All() {
		if err != nil {
			t.Fatal(err)
		}
		if name := s.Event.Name; name != "cpu-clock" && name != "context-switches" {
			got = append(got, fmt.Sprintf("%d %d %d %v %s", s.Thread.TID, s.Time/ms, s.Period/ms, s.Wait, stackText(s.Stack)))
		}
	}
	return got
}

func TestWaits(t *testing.T) {
	info := withEvent("context-switches", 3, 0)
	turn := func(time uint64, out, preempt bool) *perfdata.Switch {
		return &perfdata.Switch{RecordHeader: perfdata.RecordHeader{PID: jitPID, TID: jitPID, Time: time * ms}, Out: out, Preempt: preempt}
	}
	out := func(time uint64) perfdata.Record { return turn(time, true, false) }
	in := func(time uint64) perfdata.Record { return turn(time, false, false) }
	stack := func(time uint64) perfdata.Record {
		s := hit(time*ms-5, arena, arena+0x104)
		s.Event = info.Events[1]
		return s
	}
	tick := func(time uint64) perfdata.Record {
		s := hit(time*ms, arena+0x100)
		s.Period = ms
		return s
	}
	lost := &perfdata.Lost{RecordHeader: perfdata.RecordHeader{Time: 15 * ms}, Count: 1}
	exec := &perfdata.Comm{RecordHeader: perfdata.RecordHeader{PID: jitPID, TID: jitPID, Time: 6 * ms}, Name: "sleep", Exec: true}
	offCPU := symbolize.Options{OffCPU: true}
	for name, tt := range map[string]struct {
		o       symbolize.Options
		records []perfdata.Record
		want    []string
	}{
		"slept, then preempted": {
			offCPU, []perfdata.Record{stack(10), out(10), in(30), stack(40), turn(40, true, true), in(41)},
			[]string{"off-cpu", "7 30 20 slept lock serve", "7 41 1 preempted lock serve"},
		},
		"no stack is borrowed": {
			offCPU, []perfdata.Record{stack(10), out(10), in(11), tick(12), out(13), in(20)},
			[]string{"off-cpu", "7 11 1 slept lock serve", "7 20 7 slept ?no-stack"},
		},
		"across lost records": {
			offCPU, []perfdata.Record{stack(10), out(10), lost, in(20), stack(21), out(21), in(22)},
			[]string{"off-cpu", "7 22 1 slept lock serve", "1 waits were left out,", "the kernel dropped 1 samples"},
		},
		"open at the end": {
			offCPU, []perfdata.Record{stack(10), out(10), fx.Exit(50*ms, 99)},
			[]string{"off-cpu", "7 50 40 slept lock serve"},
		},
		"the last switch of a thread": {
			offCPU, []perfdata.Record{fx.Exit(9*ms, jitPID), out(10), fx.Exit(50*ms, 99)},
			[]string{"off-cpu"},
		},
		"nothing follows the last switch": {
			offCPU, []perfdata.Record{stack(10), out(10), in(30), stack(31), out(31)},
			[]string{"off-cpu", "7 30 20 slept lock serve", "the recording does not say"},
		},
		"another thread calls exec": {
			offCPU, []perfdata.Record{fx.Exit(5*ms, jitPID), exec, out(10), in(30)},
			[]string{"off-cpu", "7 30 20 slept ?no-stack"},
		},
		"wall": {
			symbolize.Options{Wall: true}, []perfdata.Record{tick(9), stack(10), out(10), in(30), tick(31)},
			[]string{"wall", "7 9 1  serve", "7 30 20 slept lock serve", "7 31 1  serve"},
		},
		"not asked for": {symbolize.Options{}, []perfdata.Record{stack(10), out(10), in(30)}, []string{"cpu-clock", "the recording has switch records,"}},
		"not recorded":  {offCPU, []perfdata.Record{tick(9)}, []string{"off-cpu", "the recording has no switch"}},
	} {
		if diff := cmp.Diff(tt.want, waitsOf(t, info, tt.o, tt.records...)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestNoAdviceToRecordSwitchesAgain(t *testing.T) {
	info := withEvent("context-switches", 3, 0)
	info.Events[0].Attr.Flags |= perfdata.AttrContextSwitch
	got := waitsOf(t, info, symbolize.Options{OffCPU: true}, hit(ms, arena))
	if diff := cmp.Diff([]string{"off-cpu", "no thread switched during the"}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestWaitsNeedTimes(t *testing.T) {
	info := fx.Info(true)
	info.Events[0].Attr.SampleType &^= perfdata.SampleTime // as with perf record --per-thread
	h := perfdata.RecordHeader{PID: jitPID, TID: jitPID}
	got := waitsOf(t, info, symbolize.Options{OffCPU: true}, &perfdata.Switch{RecordHeader: h, Out: true}, &perfdata.Switch{RecordHeader: h})
	if diff := cmp.Diff([]string{"off-cpu", "the switch records have no"}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestWaitsThatPerfMeasured(t *testing.T) {
	const summed = 0xffffffff << 32
	old := hit(summed, arena, arena+0x104)
	old.Period = 250 * ms
	packed := &perfdata.Sample{RecordHeader: perfdata.RecordHeader{Time: summed}}
	for _, word := range []uint64{jitPID<<32 | jitPID, 250 * ms, 3, perfdata.ContextUser, arena, arena + 0x104, 0} {
		packed.Raw = binary.LittleEndian.AppendUint64(packed.Raw, word)
	}
	packed.Raw = append(packed.Raw, 0, 0, 0, 0)
	// More processes exit after it than are otherwise remembered.
	records := []perfdata.Record{fx.Exit(5*ms, jitPID)}
	for pid := 100; pid < 2100; pid++ {
		records = append(records, fx.Exit(6*ms, pid))
	}
	for fields, s := range map[perfdata.SampleType]*perfdata.Sample{0: old, perfdata.SampleRaw: packed} {
		info := withEvent("offcpu-time", 10, fields)
		s.Event = info.Events[1]
		got := waitsOf(t, info, symbolize.Options{OffCPU: true}, append(records, s)...)
		if diff := cmp.Diff([]string{"off-cpu", "7 6 250 slept lock serve"}, got); diff != "" {
			t.Errorf("with the fields %#x (-want +got):\n%s", uint64(fields), diff)
		}
	}
}

// The header of a wait that perf writes at once is that of the thread that gave
// up the CPU. The IDs in its payload come in either order.
func TestLongWaitOfASecondThread(t *testing.T) {
	const worker = 8
	info := withEvent("offcpu-time", 10, perfdata.SampleRaw)
	fork := &perfdata.Fork{RecordHeader: perfdata.RecordHeader{PID: jitPID, TID: worker, Time: 5 * ms}, PPID: jitPID, PTID: jitPID}
	for _, ids := range []uint64{worker<<32 | jitPID, jitPID<<32 | worker} {
		s := &perfdata.Sample{RecordHeader: perfdata.RecordHeader{Event: info.Events[1], Time: 900 * ms}}
		for _, word := range []uint64{ids, 600 * ms, 3, perfdata.ContextUser, arena, arena + 0x104, 0} {
			s.Raw = binary.LittleEndian.AppendUint64(s.Raw, word)
		}
		s.Raw = append(s.Raw, 0, 0, 0, 0)
		got := waitsOf(t, info, symbolize.Options{OffCPU: true}, fork, s)
		if diff := cmp.Diff([]string{"off-cpu", "8 900 600 slept lock serve"}, got); diff != "" {
			t.Errorf("with the IDs %#x (-want +got):\n%s", ids, diff)
		}
	}
}

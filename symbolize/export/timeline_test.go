package export_test

import (
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/internal/events"
	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/maps"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/perfdata/tracepoint"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/export"
)

// A processed is what the tests read of a timeline. The command's tests give
// one to Mozilla's loader.
type processed struct {
	Meta struct {
		Symbolicated bool
		Categories   []struct{ Name string }
	}
	Libs   []json.RawMessage
	Shared struct {
		StringArray []string
		StackTable  struct{ Frame, PrefixOffset []int }
		FrameTable  struct{ Func, Line, InlineDepth, Category []int }
		FuncTable   struct{ Name []int }
	}
	Threads []struct {
		Name, PID string
		TID       int
		Samples   struct {
			Stack              []int
			TimeDeltas, Weight []float64
		}
		Markers struct {
			Name               []int
			StartTime, EndTime []float64
			Data               []json.RawMessage
		}
	}
}

func readTimeline(t *testing.T, src symbolize.Source, o *export.TimelineOptions) *processed {
	t.Helper()
	z, err := gzip.NewReader(strings.NewReader(text(t, func(w io.Writer) error { return export.Timeline(w, src, o) })))
	p := new(processed)
	if err == nil {
		err = json.NewDecoder(z).Decode(p)
	}
	if err != nil {
		t.Fatal(err)
	}
	if !p.Meta.Symbolicated || len(p.Libs) > 0 {
		t.Error("the viewer would ask a symbol server")
	}
	return p
}

// stack returns the names of a stack, root first, and the rest of each frame.
func (p *processed) stack(n int) (names, details []string) {
	s := &p.Shared
	for more := true; more; n -= s.StackTable.PrefixOffset[n] {
		f := s.StackTable.Frame[n]
		name := s.StringArray[s.FuncTable.Name[s.FrameTable.Func[f]]]
		names = slices.Insert(names, 0, name)
		details = slices.Insert(details, 0, fmt.Sprintf("%s%s:%d/%s",
			strings.Repeat("+", s.FrameTable.InlineDepth[f]), name, s.FrameTable.Line[f], p.Meta.Categories[s.FrameTable.Category[f]].Name))
		more = s.StackTable.PrefixOffset[n] != 0
	}
	return names, details
}

func (p *processed) outline() (lines []string) {
	for _, th := range p.Threads {
		lines = append(lines, fmt.Sprintf("%s %s/%d", th.Name, th.PID, th.TID))
		var time float64
		for i, stack := range th.Samples.Stack {
			time += th.Samples.TimeDeltas[i]
			_, frames := p.stack(stack)
			line := fmt.Sprintf("%.3f %s", time, frames)
			if th.Samples.Weight != nil {
				line += fmt.Sprint(" ", th.Samples.Weight[i])
			}
			lines = append(lines, line)
		}
		m := th.Markers
		for i, name := range m.Name {
			lines = append(lines, fmt.Sprintf("%s %g-%g %s", p.Shared.StringArray[name], m.StartTime[i], m.EndTime[i], m.Data[i]))
		}
	}
	return lines
}

// traced returns a tracepoint, and a function that makes its samples.
func traced(t *testing.T) (*perfdata.Event, func(pid int32, big uint64, kind string) symbolize.Sample) {
	t.Helper()
	formats, err := tracepoint.Parse(fixture.TracingData(binary.LittleEndian, 8, "",
		fixture.TracepointFormat("wake", 7, `""`, "int pid;8;4;1", "u64 big;12;8;0", "char type[8];20;8;0")))
	if err != nil {
		t.Fatal(err)
	}
	e := &perfdata.Event{Name: "test:wake", Format: formats[0], Attr: perfdata.Attr{Type: perfdata.EventTracepoint, Config: 7}}
	return e, func(pid int32, big uint64, kind string) symbolize.Sample {
		s := sample(e, worker, 1, inMain)
		raw := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint32(make([]byte, 8), uint32(pid)), big)
		s.Raw = &perfdata.Sample{Raw: append(raw, (kind + "\x00\x00\x00\x00\x00\x00\x00\x00")[:8]...)}
		return s
	}
}

var offCPU = events.NewWait(events.OffCPU)

func wait(kind symbolize.Wait, length uint64, frames ...*symbolize.Frame) symbolize.Sample {
	s := sample(offCPU, worker, length, frames...)
	s.Wait = kind
	return s
}

func TestTimeline(t *testing.T) {
	const ms = fixture.Milli
	wake, woken := traced(t)
	cycles := hardware("cycles")
	jitted := frame(&maps.Map{Start: 0x9000, Size: 16, DSO: &maps.DSO{Path: "/tmp/perf-40.map", Kind: maps.JIT}}, 0x9004, "</script>\"\xff\n", 4)
	stripped := &symbolize.Frame{Addr: 0x7f010, Map: libMap, Start: 0x2ab0, Reason: symbolize.Stripped}
	for _, test := range []struct {
		name     string
		events   []*perfdata.Event
		samples  []symbolize.Sample
		noInline bool
		want     []string
		warning  string
	}{
		{"tracks and frames", onlyClock, []symbolize.Sample{
			at(5*ms, sample(clock, worker, 1, inKernel, inHash, inMain)),
			at(6*ms, sample(clock, idle, 1, jitted, stripped, unmapped)),
			at(7*ms+1500, sample(clock, &maps.Thread{PID: 40, TID: 41, Comm: "renamed"}, 1, inMain)),
		}, false, []string{
			"renamed 40/41", "0.000 [main:9/Native lookup:22/Native +hash:3/Native sys_read:0/Kernel]", "2.001 [main:9/Native]",
			"swapper 0/0", `1.000 [[unknown]:0/Other [libz.so.1+0x2ab0]:0/Native </script>"\xff\x0a:0/JIT]`,
		}, ""},
		{"NoInline", onlyClock, []symbolize.Sample{at(ms, sample(clock, worker, 1, inHash))}, true,
			[]string{"worker 40/41", "0.000 [lookup:22/Native]"}, ""},
		{"waits", []*perfdata.Event{offCPU, clock}, []symbolize.Sample{
			at(9*ms, wait(symbolize.Slept, 8*ms, inKernel, inMain)), at(10*ms, sample(clock, worker, ms, inMain)),
		}, false, []string{
			"worker 40/41", "0.000 [main:9/Native sys_read:0/Idle] 4", "8.000 [main:9/Native sys_read:0/Idle] 4", "9.000 [main:9/Native] 1",
			`slept 0-8 {"type":"wait","cause":{"stack":1}}`,
		}, ""},
		{"waits are not added to cycles", []*perfdata.Event{offCPU, cycles}, []symbolize.Sample{
			at(ms, sample(cycles, worker, 5000, inMain)), at(4*ms, wait(symbolize.Preempted, 2*ms, inMain)),
		}, false, []string{
			"worker 40/41", "0.000 [main:9/Native] 1", "1.000 [main:9/Idle] 0", "3.000 [main:9/Idle] 0",
			`preempted 1-3 {"type":"wait","cause":{"stack":1}}`,
		}, ""},
		{"markers and other events", []*perfdata.Event{wake, clock, cycles}, []symbolize.Sample{
			at(ms, sample(clock, worker, 1, inMain)), at(2*ms, sample(cycles, idle, 1, inMain)), at(2*ms+1, woken(-3, 1<<60, "<b>\xff")),
		}, false, []string{
			"worker 40/41", "0.000 [main:9/Native]",
			`test:wake 1.000001-0 {"type":"perf test:wake","cause":{"stack":0},"pid":-3,"big":"1152921504606846976","type_":"<b>\\xff"}`,
		}, "of cpu-clock and leaves out cycles"},
		{"only a tracepoint", []*perfdata.Event{wake}, []symbolize.Sample{at(ms, woken(1, 2, ""))}, false, []string{
			"worker 40/41", "0.000 [main:9/Native]", `test:wake 0-0 {"type":"perf test:wake","cause":{"stack":0},"pid":1,"big":2,"type_":""}`,
		}, ""},
	} {
		var warning string
		o := &export.TimelineOptions{NoInline: test.noInline, Warn: func(err error) { warning += err.Error() }}
		if diff := cmp.Diff(test.want, readTimeline(t, list(test.events, test.samples...), o).outline()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", test.name, diff)
		}
		if !strings.Contains(warning, test.warning) || test.warning == "" && warning != "" {
			t.Errorf("%s: got the warning %q, want %q", test.name, warning, test.warning)
		}
	}
}

func TestTimelineKeepsEachStackOnce(t *testing.T) {
	samples := random(5000, 40)
	p := readTimeline(t, list(onlyClock, samples...), nil)
	if got := len(p.Threads[0].Samples.Stack); got != len(samples) {
		t.Fatalf("got %d samples, want %d", got, len(samples))
	}
	for i, stack := range p.Threads[0].Samples.Stack {
		var want []string
		for _, f := range slices.Backward(samples[i].Stack.Frames) {
			want = append(want, f.Name())
		}
		if got, _ := p.stack(stack); !slices.Equal(got, want) {
			t.Fatalf("sample %d has the stack %q, want %q", i, got, want)
		}
	}
	seen := make(map[[2]int]bool)
	for n, frame := range p.Shared.StackTable.Frame {
		node := [2]int{-1, frame}
		if offset := p.Shared.StackTable.PrefixOffset[n]; offset != 0 {
			node[0] = n - offset
		}
		if seen[node] {
			t.Fatalf("stack %d repeats another", n)
		}
		seen[node] = true
	}
}

func TestTimelinePutsSummedWaitsAtTheEnd(t *testing.T) {
	first, last, summed := sample(clock, worker, 1, inMain), sample(clock, worker, 1, inMain), wait(symbolize.Slept, 4e6, inMain)
	first.Time, last.Time, summed.Time = 1e9, 1e9+10e6, 0xffffffff<<32
	m := readTimeline(t, list(onlyClock, first, last, summed), nil).Threads[0].Markers
	if got := slices.Concat(m.StartTime, m.EndTime); !slices.Equal(got, []float64{6, 10}) {
		t.Errorf("the wait lasts from and to %v ms, want 6 and 10", got)
	}
}

func TestTimelineNeedsSamplesWithTimes(t *testing.T) {
	for want, src := range map[string]symbolize.Source{"no samples": list(onlyClock), "no times": list(onlyClock, sample(clock, worker, 1, inMain))} {
		var out strings.Builder
		if err := export.Timeline(&out, src, nil); err == nil || !strings.Contains(err.Error(), want) || out.Len() > 0 {
			t.Errorf("got error %v and %d bytes, want %q and none", err, out.Len(), want)
		}
	}
}

package perfdata_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
)

// tickFormats returns tracing data that describe one tracepoint, demo:tick,
// with the ID 7.
func tickFormats() []byte {
	const (
		page = "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n" +
			"\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n" +
			"\tfield: char data;\toffset:16;\tsize:4080;\tsigned:1;\n"
		format = "name: tick\nID: 7\nformat:\n" +
			"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n" +
			"\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n" +
			"\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n" +
			"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n" +
			"\tfield:int n;\toffset:8;\tsize:4;\tsigned:1;\n\n" +
			"print fmt: \"n=%d\", REC->n\n"
	)
	return pack(le, "\x17\x08Dtracing0.6\x00", []byte{0, 8}, uint32(4096),
		"header_page\x00", uint64(len(page)), page, "header_event\x00", uint64(0),
		[]uint32{0, 1}, "demo\x00", uint32(1), uint64(len(format)), format, []uint32{0, 0}, uint64(0))
}

// tickInfo describes a recording of demo:tick, without its format.
func tickInfo() *perfdata.Info {
	return &perfdata.Info{Arch: "x86_64", Events: []*perfdata.Event{{Name: "demo:tick", IDs: []uint64{1}, Attr: perfdata.Attr{
		Type: perfdata.EventTracepoint, Config: 7, SamplePeriod: 1,
		SampleType: perfdata.SampleIP | perfdata.SampleTID | perfdata.SampleTime | perfdata.SampleCPU | perfdata.SampleRaw,
	}}}}
}

func tick(n uint32) *perfdata.Sample {
	s := sample(uint64(n), 1)
	s.Raw = pack(le, []uint32{7, 7, n})
	return s
}

// tickStream returns a stream that has its formats in a record, behind recs.
// perf sends them behind the end of the features.
func tickStream(t *testing.T, recs ...record) []byte {
	t.Helper()
	data := tickFormats()
	data = append(data, make([]byte, -len(data)&7)...)
	formats := &perfdata.Unknown{RecordHeader: header{Type: perfdata.TypeHeaderTracingData}, Data: pack(le, uint32(len(data)), uint32(0), data)}
	return build(t, tickInfo(), forms["pipe"], slices.Concat(recs, []record{formats, tick(41), tick(42)})...)
}

func TestFormatsOfStreamAreInFirstInfo(t *testing.T) {
	info := open(t, unseekable(tickStream(t)), nil).Info()
	if !bytes.HasPrefix(info.Features[perfdata.FeatureTracingData], tickFormats()) {
		t.Error("the tracing data are missing")
	}
}

func TestPerfReadsRewrittenTracepoints(t *testing.T) {
	info := tickInfo()
	info.Features = map[perfdata.Feature][]byte{perfdata.FeatureTracingData: tickFormats()}
	for name, src := range map[string][]byte{
		"file":         build(t, info, nil, tick(41), tick(42)),
		"stream":       tickStream(t),
		"late formats": tickStream(t, new(perfdata.FinishedInit)),
	} {
		for _, form := range []string{"file", "pipe"} {
			r := open(t, unseekable(src), nil)
			first := r.Info()
			recs, err := drain(r)
			testenv.Check(t, err)
			got := perf(t, "script", "-F", "event,trace", "-i", tempFile(t, "perf.data", build(t, first, forms[form], recs...)))
			equal(t, name+" as "+form, got, []string{"demo:tick: n=41", "demo:tick: n=42"})
		}
	}
}

// Read as a field of the attribute, the second ID asks for call stacks from
// branch records, which the samples lack.
func TestPerfDoesNotTakeIDsForFields(t *testing.T) {
	info := &perfdata.Info{Arch: "x86_64", Events: []*perfdata.Event{{Name: "cpu-clock", IDs: []uint64{3400, 3401}, Attr: perfdata.Attr{
		Type: perfdata.EventSoftware, SamplePeriod: 1000, Flags: perfdata.AttrSampleIDAll,
		SampleType: perfdata.SampleIP | perfdata.SampleTID | perfdata.SampleTime | perfdata.SampleCallchain,
	}}}}
	s := sample(1, 0x1000)
	s.Callchain = []uint64{perfdata.ContextUser, 0x1000, 0x2000}
	got := perf(t, "script", "-F", "tid,ip", "-i", tempFile(t, "perf.data", build(t, info, forms["pipe"], s)))
	equal(t, "stack", got, []string{"7", "1000 [unknown]", "2000 [unknown]", ""})
}

func TestPeriodOfSamplesThatStateNone(t *testing.T) {
	for want, attr := range map[uint64]perfdata.Attr{
		1_000_000: {Type: perfdata.EventSoftware, Config: perfdata.SoftwareCPUClock, Flags: perfdata.AttrFreq, SamplePeriod: 1000},
		250_000:   {Type: perfdata.EventSoftware, Config: perfdata.SoftwareTaskClock, Flags: perfdata.AttrFreq, SamplePeriod: 4000},
		5000:      {Type: perfdata.EventSoftware, Config: perfdata.SoftwareCPUClock, SamplePeriod: 5000},
		99:        {Type: perfdata.EventHardware, Flags: perfdata.AttrFreq, SamplePeriod: 99},
	} {
		_, recs := read(t, build(t, &perfdata.Info{Events: []*perfdata.Event{{Attr: attr}}}, nil, sample(1, 1)))
		equal(t, "period", recs[0].(*perfdata.Sample).Period, want)
	}
}

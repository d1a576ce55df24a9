package dump_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfsym/perfsym/cmd/internal/console"
	"github.com/perfsym/perfsym/cmd/internal/dump"
	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/perfdata"
)

func stream(t *testing.T) []byte {
	t.Helper()
	var b bytes.Buffer
	w, err := perfdata.NewWriter(&b, &perfdata.Info{
		Hostname: "a\x1b[2Jb",
		Events: []*perfdata.Event{{Name: "clock\n", Attr: perfdata.Attr{
			Type: perfdata.EventSoftware, SamplePeriod: 10, Flags: perfdata.AttrSampleIDAll,
			SampleType: perfdata.SampleIP | perfdata.SampleTID | perfdata.SampleTime | perfdata.SampleCallchain | perfdata.SampleStackUser,
		}}},
		BuildIDs: []perfdata.BuildID{{Mode: perfdata.ModeUser, PID: -1, ID: "\xab\xcd", Path: "/bin/\xff"}},
		Features: map[perfdata.Feature][]byte{33: make([]byte, 8)},
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	h := perfdata.RecordHeader{Mode: perfdata.ModeUser, PID: 7, TID: 0, Time: 1_500_000_000}
	for _, rec := range []perfdata.Record{
		&perfdata.Comm{RecordHeader: h, Name: "x\n\u202e", Exec: true},
		&perfdata.Sample{RecordHeader: h, IP: 0x10, Callchain: []uint64{0x10, 0x20}, UserStack: bytes.Repeat([]byte{1}, 40)},
		&perfdata.AuxtraceInfo{Kind: perfdata.AuxtraceArmSPE},
		&perfdata.Auxtrace{RecordHeader: perfdata.RecordHeader{TID: -1, CPU: 2}, Data: []byte{0x99, 4, 0, 0x99, 5, 0, 1, 1}},
	} {
		if err := w.Write(rec); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return b.Bytes()
}

const header = `form:         pipe, LittleEndian
hostname:     a\x1b[2Jb
event:        clock\x0a type=1 config=0x0 sampleperiod=10 sampletype=IP|TID|TIME|CALLCHAIN|STACK_USER flags=sample_id_all ids=[]
build id:     abcd user pid=-1 /bin/\xff
feature:      E_MACHINE, 8 bytes
`

const records = `
0x184 COMM event="clock\n" mode=user pid=7 tid=0 time=1.500000000 name="x\n\u202e" exec
0x1ac SAMPLE event="clock\n" mode=user pid=7 tid=0 time=1.500000000 ip=0x10 period=10 callchain=[0x10 0x20] userstack=0101010101010101010101010101010101010101010101010101010101010101...(40 bytes)
0x21c AUXTRACE_INFO kind=4
0x22c AUXTRACE cpu=2 index=0 data=9904009905000101
    0x000000 issue-latency 4
    0x000003 issue-latency 5
    0x000006 end
    0x000007 end

         1 COMM
         1 SAMPLE
         1 AUXTRACE_INFO
         1 AUXTRACE
`

func TestJob(t *testing.T) {
	const warning = "perfsym: warning: standard input: perfdata: offset 0x264: text follows the last record\n"
	for _, tt := range []struct {
		name           string
		job            dump.Job
		tail           string
		stdout, stderr string
		err            error
	}{
		{name: "all", stdout: header + records},
		{name: "header", job: dump.Job{HeaderOnly: true}, stdout: header},
		{name: "bad end", tail: "some more text", stdout: header + records, stderr: warning},
		{name: "strict", job: dump.Job{Strict: true}, tail: "some more text", stdout: header + records, err: io.ErrUnexpectedEOF},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var stdout, stderr strings.Builder
			tt.job.Stdin = bytes.NewReader(append(stream(t), tt.tail...))
			tt.job.Console = console.New("perfsym", &stderr)
			if err := tt.job.Run(t.Context(), &stdout, "-"); !errors.Is(err, tt.err) {
				t.Errorf("got error %v, want %v", err, tt.err)
			}
			if diff := cmp.Diff(tt.stdout+tt.stderr, stdout.String()+stderr.String()); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestWriteStopsWhenCancelled(t *testing.T) {
	r, err := perfdata.NewReader(bytes.NewReader(stream(t)), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := dump.Write(ctx, io.Discard, r, false); !errors.Is(err, context.Canceled) {
		t.Errorf("got error %v, want %v", err, context.Canceled)
	}
}

func BenchmarkWrite(b *testing.B) {
	recs := make([]perfdata.Record, 10_000)
	for i := range recs {
		recs[i] = fixture.Sample(1e12+uint64(i), 7, 0x55d012345678, slices.Repeat([]uint64{0x7f3112345678}, 20)...)
	}
	data := fixture.Recording(b, fixture.Info(false), recs...)
	for b.Loop() {
		r, err := perfdata.NewReader(bytes.NewReader(data), nil)
		if err == nil {
			err = errors.Join(dump.Write(b.Context(), io.Discard, r, false), r.Close())
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}

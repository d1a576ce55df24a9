package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/pprof/profile"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/perfdata"
)

// speRecording is constructed. Its threads do a load that misses the caches, a
// store that misses the TLB, a mispredicted branch and nothing in particular.
func speRecording(t *testing.T) string {
	op := func(tid int, packets string) []byte {
		return fixture.SPERecord(uint64(tid), 0x1000, append(fixture.SPEContext(tid), packets...)...)
	}
	return tempFile(t, "perf.data", fixture.Recording(t, fixture.SPEInfo(), append(fixture.SPEStart(), []perfdata.Record{
		fixture.Exec(1, 10, "load"), fixture.Exec(1, 11, "store"), fixture.Exec(1, 12, "branch"), fixture.Exec(1, 13, "other"),
		fixture.Trace(0, 0,
			op(10, "\x49\x00\x52\x0a\x02\x98\x2c\x01\x99\x04\x00\x9a\x00\x00\xb2\x18\x00\xaa\xaa\x00\x00\x00\x00\x43\x0e"),
			op(11, "\x49\x01\x42\x22\x98\x28\x00\xb3\x00\x20\x00\x00\x00\x00\x00\x80"),
			op(12, "\x4a\x01\x42\x82\x98\x07\x00\xb1\x00\x30\x00\x00\x00\x00\x00\x80"),
			op(13, "")),
	}...)...))
}

func TestSPEDetailsInJSON(t *testing.T) {
	in := speRecording(t)
	want := []string{
		`{"op":"load","events":"retired,l1d-miss,llc-miss","total_latency":300,"issue_latency":4,"translation_latency":0,"data_addr":"0xaaaa0018","data_src":"dram"}`,
		`{"op":"store","events":"retired,tlb-miss","total_latency":40,"phys_addr":"0x2000"}`,
		`{"op":"branch","events":"retired,branch-miss","total_latency":7,"branch_target":"0x3000"}`,
		`{}`,
	}
	var got []string
	for line := range strings.Lines(succeed(t, "script", "--json", in).stdout) {
		_, rest, _ := strings.Cut(line, `,"spe":`)
		got = append(got, rest[:strings.Index(rest, "}")+1])
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestSPEDetailsInPprofLabels(t *testing.T) {
	in := speRecording(t)
	p, err := profile.ParseData([]byte(succeed(t, "pprof", "--spe-event", "cache-miss", "--spe-latency", in, in).stdout))
	if err != nil || len(p.Sample) != 1 {
		t.Fatalf("got %v, %v; want one sample", p, err)
	}
	want := &profile.Sample{
		Value: []int64{2, 600},
		Label: map[string][]string{
			"comm": {"load"}, "op": {"load"}, "events": {"retired,l1d-miss,llc-miss"}, "data_addr": {"0xaaaa0018"}, "data_src": {"dram"},
		},
		NumLabel: map[string][]int64{"pid": {10}, "tid": {10}, "total_latency": {300}, "issue_latency": {4}, "translation_latency": {0}},
		NumUnit:  map[string][]string{"total_latency": {"cycles"}, "issue_latency": {"cycles"}, "translation_latency": {"cycles"}},
	}
	got := p.Sample[0]
	if diff := cmp.Diff(want.Value, got.Value) + cmp.Diff(want.Label, got.Label) + cmp.Diff(want.NumLabel, got.NumLabel) + cmp.Diff(want.NumUnit, got.NumUnit); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestSPEFilterAndWeight(t *testing.T) {
	in := speRecording(t)
	for args, want := range map[string]string{
		"--spe-event cache-miss":                             "load;[unknown] 1\n",
		"--spe-event tlb-miss,mispredict":                    "branch;[unknown] 1\nstore;[unknown] 1\n",
		"--spe-event tlb-miss --spe-event llc-miss --period": "load;[unknown] 1000\nstore;[unknown] 1000\n",
		"--spe-latency --pid 10-12":                          "branch;[unknown] 7\nload;[unknown] 300\nstore;[unknown] 40\n",
	} {
		if got := succeed(t, append([]string{"folded", in}, strings.Fields(args)...)...).stdout; got != want {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}
	if got := execute(t.Context(), nil, "folded", in, "--spe-event", "l9-miss"); got.status != 2 || !strings.Contains(got.stderr, "llc-miss") {
		t.Errorf("for an unknown event, got %+v", got)
	}
	if got := execute(t.Context(), nil, "folded", fixture.Program(t), "--spe-latency"); got.status != 1 || !strings.Contains(got.stderr, "no Arm SPE sample") {
		t.Errorf("for a recording without SPE, got %+v", got)
	}
}

package perfdata_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
)

func TestSimpleperfEventNames(t *testing.T) {
	info := &perfdata.Info{Features: map[perfdata.Feature][]byte{perfdata.FeatureSimpleperfMetaInfo: []byte(
		"simpleperf_version\x001\x00event_type_info\x00cpu-cycles,0,0\nsched:sched_switch,2,91\ncs-etm,8,0\x00")}}
	for _, attr := range []perfdata.Attr{{}, {Type: 2, Config: 91}, {Type: 2, Config: 92}, {Type: 8}} {
		info.Events = append(info.Events, &perfdata.Event{Attr: attr})
	}
	got, _ := read(t, build(t, info, nil))
	var names []string
	for _, ev := range got.Events {
		names = append(names, ev.Name)
	}
	equal(t, "names", names, []string{"cycles", "sched:sched_switch", "unknown tracepoint", "cs-etm"})
}

func TestSimpleperfTracingData(t *testing.T) {
	data := tickFormats()
	body := pack(le, uint32(len(data)), data, make([]byte, -len(data)&63))
	own := rawRecord(le, 32777, 0, body)
	for name, recs := range map[string][]byte{
		"within perf's record": rawRecord(le, 66, 0, body),
		"in its own":           own,
		"split":                slices.Concat(rawRecord(le, 32772, 0, own[:100]), rawRecord(le, 32772, 0, own[100:]), rawRecord(le, 32773, 0)),
	} {
		// A Writer would move perf's record to the header, so it takes the place of another.
		filler := &perfdata.Unknown{RecordHeader: header{Type: 200}, Data: recs[8:]}
		file := build(t, tickInfo(), nil, filler, tick(1), tick(2))
		start, _ := dataSection(file)
		copy(file[start:], recs)
		for _, o := range []*perfdata.Options{nil, skipDamage} {
			r := open(t, bytes.NewReader(file), o)
			got, err := drain(r)
			testenv.Check(t, err)
			equal(t, name, ips(got), []uint64{1, 1})
			if f := r.Info().Events[0].Format; f == nil || f.Name != "tick" {
				t.Errorf("%s: the format is %v", name, f)
			}
		}
	}
}

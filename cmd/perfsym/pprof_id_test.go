package main

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/perfsym/perfsym/buildid"
	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/rootfs"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
)

func TestPprofTakesBuildIDsFromTheHeader(t *testing.T) {
	testenv.LinuxAMD64(t)
	const one, two buildid.ID = "11111111111111111111", "22222222222222222222"
	file, offset := fixture.ELF(t, one, "f")
	present := tempFile(t, "app", file)
	fi, err := os.Stat(present)
	if err != nil {
		t.Fatal(err)
	}
	inode := rootfs.Inode(fi)
	// record returns a recording of this machine, whose header lists the IDs. It
	// maps the file at the given time from now, and goes on for two hours.
	record := func(path string, mapped time.Duration, ids ...buildid.ID) string {
		info := fixture.Info(true)
		info.Hostname, _ = os.Hostname()
		info.FirstSample, info.LastSample = 1, uint64(2*time.Hour)
		info.Clock = perfdata.Clock{Wall: uint64(time.Now().Add(mapped).UnixNano()), Time: 1}
		var recs []perfdata.Record
		for _, id := range ids {
			rec := &perfdata.BuildIDRecord{ID: id, Path: path}
			rec.Mode, rec.PID = perfdata.ModeUser, -1
			recs = append(recs, rec)
		}
		m := fixture.Mmap(1, 10, 0x7000, 0x1000, path)
		m.PgOff, m.Inode = offset, inode
		return tempFile(t, "perf.data", fixture.Recording(t, info, append(recs, m, fixture.Sample(2, 10, 0x7004))...))
	}
	for _, test := range []struct {
		name       string
		recordings []string
		want       []buildid.ID
	}{
		{"the file is there", []string{record(present, time.Hour, one)}, []buildid.ID{one}},
		{"the file is gone", []string{record("/gone/app", 0, two)}, []buildid.ID{two}},
		{"a merge of two builds", []string{record("/gone/app", 0, one), record("/gone/app", 0, two), record("/gone/app", 0, one)}, []buildid.ID{one, two}},
		{"two builds at one path", []string{record("/gone/app", 0, one, two)}, []buildid.ID{""}},
		{"the header lists the successor", []string{record(present, -time.Hour, one)}, []buildid.ID{""}},
	} {
		p, err := profile.ParseData([]byte(succeed(t, append([]string{"pprof"}, test.recordings...)...).stdout))
		if err != nil {
			t.Fatal(err)
		}
		same := func(m *profile.Mapping, id buildid.ID) bool { return m.BuildID == id.String() }
		slices.SortFunc(p.Mapping, func(a, b *profile.Mapping) int { return int(a.ID) - int(b.ID) })
		if !slices.EqualFunc(p.Mapping, test.want, same) {
			t.Errorf("%s: want mappings with the IDs %q, got\n%v", test.name, test.want, p)
		}
	}
}

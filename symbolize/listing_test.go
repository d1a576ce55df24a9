package symbolize_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"slices"
	"testing"

	fx "github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/fixture/samples"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
)

func TestPerfMapsAmongManyProcesses(t *testing.T) {
	const processes = 600 // so many that the folders are listed
	dir, moved := t.TempDir(), t.TempDir()
	var records []perfdata.Record
	for pid := 1; pid <= processes; pid++ {
		records = append(records, fx.Mmap(uint64(2*pid), pid, 0x1000, 0x1000, "//anon"), fx.Sample(uint64(2*pid+1), pid, 0x1000))
	}
	var packed bytes.Buffer
	z := gzip.NewWriter(&packed)
	_, err := z.Write([]byte("1000 10 packed\n"))
	testenv.Check(t, errors.Join(err, z.Close()))
	putFile(t, dir, "tmp/perf-1.map", []byte("1000 10 early\n"))
	putFile(t, dir, "tmp/perf-598.map", []byte("1000 10 late\n"))
	putFile(t, dir, "tmp/perf-599.map.gz", packed.Bytes())
	putFile(t, moved, "perf-600.map", []byte("1000 10 moved\n"))
	var got []string
	r := samples.NewReader(t, fx.Recording(t, fx.Info(true), records...), &symbolize.Options{Root: symbolize.Dir(dir), JITDirs: []string{moved}})
	for s := range samples.All(t, r) {
		if s.Leaf.Symbol != nil {
			got = append(got, fmt.Sprint(s.Thread.PID, " ", s.Leaf.Name()))
		}
	}
	if want := []string{"1 early", "598 late", "599 packed", "600 moved"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

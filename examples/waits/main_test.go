package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/testenv"
	"github.com/perfsym/perfsym/perfdata"
)

func TestLongestComeFirst(t *testing.T) {
	records := []perfdata.Record{fixture.Exec(1, 7, "app")}
	for i, time := range []uint64{10, 11, 20, 1020, 1030, 1035} {
		h := perfdata.RecordHeader{PID: 7, TID: 7, Time: time * fixture.Milli}
		records = append(records, &perfdata.Switch{RecordHeader: h, Out: i%2 == 0, Preempt: i == 4})
	}
	name := filepath.Join(t.TempDir(), "perf.data")
	if err := os.WriteFile(name, fixture.Recording(t, fixture.Info(true), records...), 0o666); err != nil {
		t.Fatal(err)
	}
	got := testenv.Run(t, ".", testenv.Tool(t, "go"), "run", ".", name)
	const want = `1s: "app" (thread 7) slept
	"[unknown]"
5ms: "app" (thread 7) preempted
	"[unknown]"
1ms: "app" (thread 7) slept
	"[unknown]"
`
	if !strings.HasSuffix(got, want) {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

package export_test

import (
	"bytes"
	"flag"
	"os"
	"testing"

	"github.com/perfsym/perfsym/internal/fixture"
)

var update = flag.Bool("update", false, "write testdata/perf.data again")

// The examples read a constructed recording, whose names are in
// testdata/tmp/perf-10.map. This is its recipe.
func TestExampleRecording(t *testing.T) {
	const name = "testdata/perf.data"
	want := fixture.Recording(t, fixture.Info(false),
		fixture.Exec(1, 10, "cc"), fixture.Mmap(2, 10, 0x1000, 0x1000, "//anon"),
		fixture.Sample(3, 10, 0x1204, 0x1108, 0x1008),
		fixture.Sample(4, 10, 0x1204, 0x1108, 0x1008),
		fixture.Sample(5, 10, 0x1104, 0x1008))
	if *update {
		if err := os.WriteFile(name, want, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(name); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s does not follow its recipe (error %v); run go test -update", name, err)
	}
}

package inject_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	fx "github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/jitdump"
	"github.com/perfsym/perfsym/perfdata"
	"github.com/perfsym/perfsym/symbolize"
	"github.com/perfsym/perfsym/symbolize/inject"
)

// TestRandomHistories checks the symbolizer, and perf on the injected recording,
// against a model with one name for each byte of each process.
func TestRandomHistories(t *testing.T) {
	const size, unknown = 512, "[unknown]"
	for seed := range uint64(6) {
		rng := rand.New(rand.NewPCG(seed, 0))
		type process struct {
			pid   int
			names [size]string
		}
		processes := []*process{{pid: pid}}
		root := processes[0]
		var loads []jitdump.Record
		var records []perfdata.Record
		var want []string
		for step := range uint64(400) {
			// No load is close enough after a sample to count as stamped late.
			now, p := (step+1)*1000*ms, processes[rng.IntN(len(processes))]
			start := rng.IntN(size)
			n := 1 + rng.IntN(min(96, size-start))
			fill := func(p *process, name string) {
				for i := range n {
					p.names[start+i] = name
				}
			}
			switch op := rng.IntN(40); {
			case op < 8:
				name := fmt.Sprint("f", step)
				loads = append(loads, fx.Load(now, a+uint64(start), n, name))
				fill(root, name)
			case op < 10:
				records = append(records, fx.Mmap(now, p.pid, a, 0x1000, "/memfd:code (deleted)"))
			case op < 11:
				records = append(records, fx.Mmap(now, p.pid, a+uint64(start), uint64(n), fmt.Sprint("/lib", step)))
				fill(p, "")
			case op < 12:
				child := &process{pid + len(processes), p.names}
				records, processes = append(records, fx.Fork(now, child.pid, p.pid)), append(processes, child)
			default:
				records = append(records, fx.Sample(now, p.pid, a+uint64(start)))
				if want = append(want, p.names[start]); p.names[start] == "" {
					want[len(want)-1] = unknown
				}
			}
		}
		dir := machine(t, fx.Info(true), loads, records...)
		opts := inject.Options{Root: symbolize.Dir(dir), All: seed%2 == 0, SingleELF: seed%3 == 0}
		if diff := cmp.Diff(want, ourNames(t, filepath.Join(dir, "perf.data"), &symbolize.Options{Root: opts.Root})); diff != "" {
			t.Errorf("seed %d: our names (-want +got):\n%s", seed, diff)
		}
		out, _ := run(t, dir, opts)
		if diff := cmp.Diff(want, perfNames(t, out, "--symfs", dir)); diff != "" {
			t.Errorf("seed %d: perf's names (-want +got):\n%s", seed, diff)
		}
	}
}

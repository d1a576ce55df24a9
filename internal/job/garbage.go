package job

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// heapTarget leaves room for the rest of the process below 150 MiB.
const heapTarget = 112 << 20

var limitGarbage sync.Once

// LimitGarbage has the garbage collector run more often once the heap would
// outgrow heapTarget. Unlike a memory limit, it does not thrash when large
// symbol files need more than that. It yields to GOGC and GOMEMLIMIT.
func LimitGarbage() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		limitGarbage.Do(func() { paceNextCycle(struct{}{}) })
	}
}

func paceNextCycle(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(gcPercent(live[0].Value.Uint64()))
	runtime.AddCleanup(new(*byte), paceNextCycle, struct{}{}) // runs after the next cycle
}

// gcPercent returns by how much a heap with so many live bytes may grow.
func gcPercent(live uint64) int {
	return int(min(max(100*heapTarget/max(live, 1), 125), 200)) - 100
}

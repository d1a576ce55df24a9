package job

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

// heapTarget leaves room for the rest of the process below 150 MiB.
const heapTarget = 100 << 20

// The least percentages by which the heap may grow between two collections.
const (
	usualGrowth = 100
	tightGrowth = 25
)

var tight atomic.Bool

// TuneMemory sets up the heap for a short-lived command. Nothing is collected
// until the heap reaches heapTarget, since most of what a command allocates at
// first stays live. It yields to GOGC and GOMEMLIMIT.
func TuneMemory() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		paceNextCycle(struct{}{})
	}
}

// LimitGarbage has the garbage collector run more often once the heap would
// outgrow heapTarget. Unlike a memory limit, it does not thrash when large
// symbol files need more than that. It acts only after [TuneMemory].
func LimitGarbage() { tight.Store(true) }

func paceNextCycle(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	least := usualGrowth
	if tight.Load() {
		least = tightGrowth
	}
	debug.SetGCPercent(max(gcPercent(live[0].Value.Uint64()), least))
	runtime.AddCleanup(new(*byte), paceNextCycle, struct{}{}) // runs after the next cycle
}

// gcPercent returns the growth that takes a heap with so many live bytes to
// heapTarget. The runtime counts no heap as smaller than 4 MiB.
func gcPercent(live uint64) int {
	return int(100*heapTarget/max(live, 4<<20)) - 100
}

package job

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

// A pace says when to collect garbage: once the heap has reached target bytes,
// and has grown by at least growth percent since the last collection.
type pace struct {
	target uint64
	growth int
}

// Most of what a command allocates at first stays live.
var usualPace = pace{target: 160 << 20, growth: 100}

var currentPace atomic.Pointer[pace] // nil unless TuneMemory took over

// A Heap is a size in bytes that [LimitGarbage] aims at.
type Heap uint64

// The sizes. Each is a little above what its kind of command keeps for a large program.
const (
	Counting  Heap = 40 << 20  // names and counters
	Streaming Heap = 72 << 20  // and callers and their text
	Gathering Heap = 104 << 20 // and all stacks; this leaves the process below 150 MiB
)

// TuneMemory paces the garbage collector for a short-lived command. It yields to
// GOGC and GOMEMLIMIT.
func TuneMemory() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		currentPace.Store(&usualPace)
		paceEachCycle(struct{}{})
	}
}

// LimitGarbage tightens the pace of [TuneMemory], for a command that streams or
// whose tables hold few pointers, so that a collection is quick. Unlike a memory
// limit, it does not thrash when symbol files need more.
func LimitGarbage(target Heap) {
	if currentPace.CompareAndSwap(&usualPace, &pace{target: uint64(target), growth: 10}) {
		setPercent()
	}
}

func paceEachCycle(struct{}) {
	setPercent()
	runtime.AddCleanup(new(*byte), paceEachCycle, struct{}{}) // runs after the next cycle
}

func setPercent() {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(heap)
	debug.SetGCPercent(currentPace.Load().percent(heap[0].Value.Uint64(), heap[1].Value.Uint64()))
}

// percent returns by how much a heap may grow that has so many live bytes, and so
// many with pointers. The runtime counts no heap as smaller than 4 MiB.
func (p pace) percent(live, scanned uint64) int {
	live = max(live, 4<<20)
	// The work of a collection goes with the pointers, so it must free as much.
	growth := max(p.growth, int(100*scanned/live))
	if live > p.target*5/4 {
		// The target is out of reach.
		return max(growth, 30)
	}
	return max(int(100*p.target/live)-100, growth)
}

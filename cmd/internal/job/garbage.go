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

var (
	// Most of what a command allocates at first stays live.
	usualPace = pace{target: 160 << 20, growth: 100}
	// This leaves room for the rest of the process below 150 MiB. Unlike a
	// memory limit, it does not thrash when symbol files need more.
	tightPace = pace{target: 104 << 20, growth: 10}

	currentPace atomic.Pointer[pace] // nil unless TuneMemory took over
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
// whose tables hold few pointers, so that a collection is quick.
func LimitGarbage() {
	if currentPace.CompareAndSwap(&usualPace, &tightPace) {
		setPercent()
	}
}

func paceEachCycle(struct{}) {
	setPercent()
	runtime.AddCleanup(new(*byte), paceEachCycle, struct{}{}) // runs after the next cycle
}

func setPercent() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(currentPace.Load().percent(live[0].Value.Uint64()))
}

// percent returns by how much a heap with so many live bytes may grow. The
// runtime counts no heap as smaller than 4 MiB.
func (p pace) percent(live uint64) int {
	if live > p.target*5/4 {
		// The target is out of reach, and each collection is slow.
		return max(p.growth, 30)
	}
	return max(int(100*p.target/max(live, 4<<20))-100, p.growth)
}

package jit

import "testing"

// The third load replaced a function of another name, which a compaction has dropped.
func TestIndexKeepsTheTraceOfDroppedFunctions(t *testing.T) {
	entries := make([]entry, 3)
	for i := range entries {
		entries[i].addr, entries[i].size, entries[i].time = 0x1000, 16, uint64(i)
	}
	entries[2].afterOther = true
	var x rangeIndex
	for i := range 100 {
		var c choice
		for h := range x.holding(entries, 0x1004) {
			c.addAll(h, 0, forever, func(*entry) bool { return true })
		}
		if !c.mixed {
			t.Fatalf("answer %d takes the address to have had one name", i)
		}
	}
	if len(x.order) == 0 {
		t.Error("the index was never built")
	}
}

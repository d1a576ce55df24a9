package job

import "testing"

func TestGCPercent(t *testing.T) {
	for live, want := range map[uint64]int{0: 2500, 52 << 20: 100, 104 << 20: 10, 8 << 30: 30} {
		if got := tightPace.percent(live); got != want {
			t.Errorf("with %d MiB live, the heap may grow by %d%%, want %d%%", live>>20, got, want)
		}
	}
}

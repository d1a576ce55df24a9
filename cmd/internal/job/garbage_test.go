package job

import "testing"

func TestGCPercent(t *testing.T) {
	for _, c := range []struct {
		live, scanned uint64 // in MiB
		want          int
	}{{0, 0, 900}, {20, 2, 100}, {40, 2, 10}, {52, 2, 30}, {40, 20, 50}, {52, 39, 75}, {8 << 10, 40, 30}} {
		if got := (pace{uint64(Counting), 10}).percent(c.live<<20, c.scanned<<20); got != c.want {
			t.Errorf("with %d MiB live and %d to scan, the heap may grow by %d%%, want %d%%", c.live, c.scanned, got, c.want)
		}
	}
}

package grow

import (
	"slices"
	"testing"
)

func TestDouble(t *testing.T) {
	s := append(make([]int, 0, 4), 1, 2, 3)
	for n, want := range map[int]int{1: 4, 2: 8, 100: 106} {
		if got := Double(s, n); cap(got) != want || !slices.Equal(got, s) {
			t.Errorf("room for %d: got %v with capacity %d, want %d", n, got, cap(got), want)
		}
	}
}

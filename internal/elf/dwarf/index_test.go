package dwarf

import (
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
)

func TestIndexAgreesWithScan(t *testing.T) {
	const space = 64
	rng := rand.New(rand.NewPCG(1, 1))
	d := &Data{held: new(atomic.Int64)}
	for range 500 {
		list := make([]interval, rng.IntN(20))
		for i := range list {
			lo := rng.Uint64N(space)
			list[i] = interval{lo, lo + 1 + rng.Uint64N(space-lo), rng.Int32N(10)}
		}
		for p, best := range map[precedence]func([]int32) int32{highestWins: slices.Max[[]int32], lowestWins: slices.Min[[]int32]} {
			x := d.newIndex(slices.Clone(list), p)
			for addr := range uint64(space + 1) {
				var covering []int32
				for _, v := range list {
					if v.lo <= addr && addr < v.hi {
						covering = append(covering, v.value)
					}
				}
				want := int32(-1)
				if covering != nil {
					want = best(covering)
				}
				if got, lo, hi := x.find(addr); got != want || got >= 0 && (addr < lo || addr >= hi) {
					t.Fatalf("%v, precedence %d: find(%d) = %d in [%d, %d), want %d", list, p, addr, got, lo, hi, want)
				}
			}
		}
	}
}

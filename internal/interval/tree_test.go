package interval

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// TestAgainstSlice runs random changes on a family of cloned trees and on
// slices with one value per address, at both ends of the address space.
func TestAgainstSlice(t *testing.T) {
	const size = 1500
	for _, base := range []uint64{0, math.MaxUint64 - size + 1} {
		rng := rand.New(rand.NewPCG(1, base))
		trees, models := []*Tree[int]{{}}, [][]int{make([]int, size)}
		deepest := 0
		for step := 1; step <= 4000; step++ {
			i := len(trees) - 1 - rng.IntN(len(trees))*rng.IntN(2)*rng.IntN(2)
			first := rng.IntN(size)
			last := min(first+rng.IntN(1<<(rng.IntN(4)*rng.IntN(4)*rng.IntN(2)*rng.IntN(2))), size-1)
			r, v := Range{base + uint64(first), base + uint64(last)}, 0
			switch op := rng.IntN(100); {
			case op == 0 && step%4 == 0:
				c := trees[i].Clone()
				trees, models = append(trees, &c), append(models, slices.Clone(models[i]))
				continue
			case op < 20:
				trees[i].Clear(r)
			default:
				v = step
				if got, want := trees[i].Set(r, v), slices.Max(models[i][first:last+1]) != 0; got != want {
					t.Fatalf("Set(%#x) = %t, want %t", r, got, want)
				}
			}
			for a := first; a <= last; a++ {
				models[i][a] = v
			}
			for _, j := range []int{i, rng.IntN(len(trees))} {
				deepest = max(deepest, depth(t, trees[j].root))
				compare(t, trees[j], base, models[j])
			}
		}
		if deepest != 3 {
			t.Errorf("the deepest tree has %d levels, want 3", deepest)
		}
	}
}

func compare(t *testing.T, tree *Tree[int], base uint64, model []int) {
	t.Helper()
	all := Sized(base, uint64(len(model)))
	for first := 0; first < len(model); {
		last := first
		for last+1 < len(model) && model[last+1] == model[first] {
			last++
		}
		want := Range{base + uint64(first), base + uint64(last)}
		for _, addr := range []uint64{want.First, want.Last} {
			r, v, ok := tree.Find(addr)
			if r.Intersect(all) != want || v != model[first] || ok != (v != 0) {
				t.Fatalf("Find(%#x) = %#x, %d, %t; want %#x, %d", addr, r, v, ok, want, model[first])
			}
		}
		first = last + 1
	}
}

// depth returns the levels below n, and checks that all leaves have as many.
func depth(t *testing.T, n *node[int]) int {
	if n == nil {
		return 0
	}
	below := depth(t, n.entries[0].child)
	for _, e := range n.entries[1:n.n] {
		if d := depth(t, e.child); d != below {
			t.Fatalf("a node has subtrees of depth %d and %d", below, d)
		}
	}
	return 1 + below
}

func TestCloneCopiesOnePath(t *testing.T) {
	var tree Tree[int]
	for i := range uint64(1 << 16) {
		tree.Set(Sized(i*16, 8), 1)
	}
	allocs := testing.AllocsPerRun(10, func() {
		c := tree.Clone()
		c.Set(Sized(0x8008, 8), 2)
	})
	if allocs > 10 {
		t.Errorf("a clone and one insert into 65536 ranges make %v allocations, want at most 10", allocs)
	}
}

func TestSizedStopsAtTheTop(t *testing.T) {
	if got, want := Sized(math.MaxUint64-1, 100), (Range{math.MaxUint64 - 1, math.MaxUint64}); got != want {
		t.Errorf("Sized = %#x, want %#x", got, want)
	}
}

// BenchmarkSetAgain sets ranges of varying sizes in the same places.
func BenchmarkSetAgain(b *testing.B) {
	var tree Tree[int]
	rng := rand.New(rand.NewPCG(1, 2))
	for b.Loop() {
		tree.Set(Sized(256*rng.Uint64N(10_000), 64+rng.Uint64N(192)), 1)
	}
}

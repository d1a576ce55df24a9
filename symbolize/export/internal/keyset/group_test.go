package keyset

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestGroupsNumberKeysInOrder(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	numbers, counts := make(map[string]int), make(map[string]int)
	var s Set[int]
	var g Group
	for range 500 {
		keys := make([]string, rng.IntN(GroupLen+1))
		for i := range keys {
			keys[i] = strings.Repeat(fmt.Sprint(rng.IntN(40)), rng.IntN(100))
			g.B = append(g.B, keys[i]...)
			g.End()
		}
		calls := 0
		s.AddGroup(&g, func(i, n int, count *int) {
			key := keys[i]
			if counts[key] == 0 {
				numbers[key] = len(numbers)
			}
			if i != calls || n != numbers[key] || *count != counts[key] {
				t.Fatalf("call %d: key %d has number %d and value %d, want %d and %d", calls, i, n, *count, numbers[key], counts[key])
			}
			calls++
			counts[key]++
			*count++
		})
		if calls != len(keys) {
			t.Fatalf("%d calls for %d keys", calls, len(keys))
		}
	}
}

func BenchmarkAdd(b *testing.B) {
	var s Set[int]
	appendKey := func(key []byte) []byte {
		n := rand.Uint32N(1 << 19)
		return append(append(key, make([]byte, 80)...), byte(n), byte(n>>8), byte(n>>16))
	}
	for range 1 << 21 {
		s.Add(appendKey(nil))
	}
	b.Run("singly", func(b *testing.B) {
		var key []byte
		for b.Loop() {
			for range GroupLen {
				key = appendKey(key[:0])
				s.Add(key)
			}
		}
	})
	b.Run("group", func(b *testing.B) {
		var g Group
		for b.Loop() {
			for range GroupLen {
				g.B = appendKey(g.B)
				g.End()
			}
			s.AddGroup(&g, func(int, int, *int) {})
		}
	})
}

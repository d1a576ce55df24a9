package keyset

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func TestSetAgreesWithAMap(t *testing.T) {
	var s Set[int]
	numbers, counts := make(map[string]int), make(map[string]int)
	add := func(key string) {
		if counts[key] == 0 {
			numbers[key] = len(numbers)
		}
		counts[key]++
		n, count := s.Add([]byte(key))
		if n != numbers[key] {
			t.Fatalf("key %.20q has number %d, want %d", key, n, numbers[key])
		}
		*count++
	}
	add("")
	add(strings.Repeat("x", lastChunk+1))
	rng := rand.New(rand.NewPCG(1, 2))
	for range 6 * pageLen {
		add(strconv.Itoa(rng.IntN(3 * pageLen)))
	}
	if s.Len() != len(numbers) {
		t.Fatalf("there are %d keys, want %d", s.Len(), len(numbers))
	}
	for want, n := range numbers {
		if key, count := s.At(n); string(key) != want || *count != counts[want] {
			t.Fatalf("number %d is %.20q with value %d, want %.20q with %d", n, key, *count, want, counts[want])
		}
	}
}

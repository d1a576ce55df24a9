package ptrmap

import (
	"math/rand/v2"
	"testing"
)

func TestMapHoldsTheLatestKeys(t *testing.T) {
	var m Map[[80]byte, int]
	keys := make([][80]byte, MaxLen+10)
	check := func(first, end int) {
		t.Helper()
		for i := range keys {
			if v, ok := m.Get(&keys[i]); ok != (first <= i && i < end) || ok && v != i {
				t.Fatalf("with keys %d to %d, key %d gives %d, %v", first, end, i, v, ok)
			}
		}
	}
	check(0, 0)
	for i := range keys {
		if i == 1000 || i == MaxLen {
			check(0, i)
		}
		m.Put(&keys[i], i)
	}
	check(MaxLen, len(keys))
	m.Clear()
	check(0, 0)
}

func BenchmarkGet(b *testing.B) {
	var ours Map[[80]byte, int]
	builtin := make(map[*[80]byte]int)
	keys := make([][80]byte, 120000)
	for i := range keys {
		ours.Put(&keys[i], i)
		builtin[&keys[i]] = i
	}
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.2, 4, uint64(len(keys)-1))
	lookups := make([]*[80]byte, 1<<16)
	for i := range lookups {
		lookups[i] = &keys[zipf.Uint64()]
	}
	b.Run("ptrmap", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			if _, ok := ours.Get(lookups[uint16(i)]); !ok {
				b.Fatal("a key is missing")
			}
		}
	})
	b.Run("builtin", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			if _, ok := builtin[lookups[uint16(i)]]; !ok {
				b.Fatal("a key is missing")
			}
		}
	})
}

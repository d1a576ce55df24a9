// Package keyset numbers the distinct stacks, names and messages of a format.
package keyset

import (
	"bytes"
	"hash/maphash"
)

const (
	firstChunk = 4 << 10
	lastChunk  = 1 << 20
	pageLen    = 1 << 12
)

// A Set numbers byte strings from 0 in the order they are first added, and
// keeps a value for each. Its bulk has no pointers for the garbage collector to
// follow, and only the index is copied as it grows. The zero Set is empty.
type Set[V any] struct {
	len    int
	pages  [][]entry[V] // of pageLen entries each, the last aside
	chunks [][]byte     // the keys
	slots  []slot       // open addressing with linear probing
	seed   maphash.Seed
}

type entry[V any] struct {
	chunk, start, end uint32
	value             V
}

type slot struct {
	hash   uint32
	number uint32 // plus one; zero in a free slot
}

// Len returns the number of keys.
func (s *Set[V]) Len() int { return s.len }

// At returns key number n, in place, and its value, which stays in place until
// the next call of Add.
func (s *Set[V]) At(n int) ([]byte, *V) {
	e := &s.pages[uint(n)/pageLen][uint(n)%pageLen]
	return s.chunks[e.chunk][e.start:e.end], &e.value
}

// Add returns the number and the value of key, adding a copy of it if it is new.
func (s *Set[V]) Add(key []byte) (int, *V) {
	if s.len >= len(s.slots)/4*3 {
		s.grow()
	}
	hash := uint32(maphash.Bytes(s.seed, key))
	mask := uint32(len(s.slots) - 1)
	i := hash & mask
	for ; s.slots[i].number != 0; i = (i + 1) & mask {
		if s.slots[i].hash == hash {
			n := int(s.slots[i].number - 1)
			if k, v := s.At(n); bytes.Equal(k, key) {
				return n, v
			}
		}
	}
	if s.len%pageLen == 0 {
		s.pages = append(s.pages, make([]entry[V], 0, min(s.len, pageLen)))
	}
	page := &s.pages[len(s.pages)-1]
	*page = append(*page, s.store(key))
	s.len++
	s.slots[i] = slot{hash, uint32(s.len)}
	return s.len - 1, &(*page)[len(*page)-1].value
}

func (s *Set[V]) store(key []byte) entry[V] {
	last := len(s.chunks) - 1
	if c := s.chunks[last]; cap(c)-len(c) < len(key) {
		s.chunks = append(s.chunks, make([]byte, 0, max(len(key), min(2*cap(c), lastChunk))))
		last++
	}
	start := len(s.chunks[last])
	s.chunks[last] = append(s.chunks[last], key...)
	return entry[V]{chunk: uint32(last), start: uint32(start), end: uint32(start + len(key))}
}

func (s *Set[V]) grow() {
	old := s.slots
	if old == nil {
		s.seed = maphash.MakeSeed()
		s.chunks = [][]byte{make([]byte, 0, firstChunk)}
	}
	s.slots = make([]slot, max(2*len(old), 64))
	mask := uint32(len(s.slots) - 1)
	for _, kept := range old {
		if kept.number != 0 {
			i := kept.hash & mask
			for s.slots[i].number != 0 {
				i = (i + 1) & mask
			}
			s.slots[i] = kept
		}
	}
}

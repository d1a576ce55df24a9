// Package keyset numbers the distinct stacks, names and messages of a format.
package keyset

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"

	"github.com/perfsym/perfsym/internal/grow"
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

	touched uint32 // keeps the compiler from dropping the loads of fetch
}

// An entry's key starts with its length, as a varint.
type entry[V any] struct {
	chunk, start uint32
	value        V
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
	e := s.entry(uint32(n))
	rest := s.chunks[e.chunk][e.start:]
	size, skip := binary.Uvarint(rest)
	return rest[skip:][:size], &e.value
}

func (s *Set[V]) entry(n uint32) *entry[V] { return &s.pages[n/pageLen][n%pageLen] }

// Add returns the number and the value of key, adding a copy of it if it is new.
func (s *Set[V]) Add(key []byte) (int, *V) {
	s.reserve(1)
	return s.add(key, s.hash(key))
}

func (s *Set[V]) hash(key []byte) uint32 { return uint32(maphash.Bytes(s.seed, key)) }

// reserve makes room in the index for n more keys.
func (s *Set[V]) reserve(n int) {
	for s.len+n > len(s.slots)/4*3 {
		s.grow()
	}
}

func (s *Set[V]) add(key []byte, hash uint32) (int, *V) {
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
	if c, size := s.chunks[last], binary.MaxVarintLen32+len(key); cap(c)-len(c) < size {
		s.chunks = append(s.chunks, make([]byte, 0, max(size, min(2*cap(c), lastChunk))))
		last++
	}
	start := len(s.chunks[last])
	s.chunks[last] = append(binary.AppendUvarint(s.chunks[last], uint64(len(key))), key...)
	return entry[V]{chunk: uint32(last), start: uint32(start)}
}

func (s *Set[V]) grow() {
	old := s.slots
	if old == nil {
		s.seed = maphash.MakeSeed()
		s.chunks = [][]byte{make([]byte, 0, firstChunk)}
	}
	s.slots = grow.Table[slot](max(2*len(old), 64))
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

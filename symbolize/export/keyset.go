package export

import (
	"bytes"
	"hash/maphash"
)

const (
	firstKeyChunk = 4 << 10
	lastKeyChunk  = 1 << 20
	pageLen       = 1 << 12
)

// A keySet numbers byte strings from 0 in the order they are first added, and
// keeps a value for each. Its bulk has no pointers for the garbage collector to
// follow, and only the index is copied as it grows. The zero keySet is empty.
type keySet[V any] struct {
	len    int
	pages  [][]keyEntry[V] // of pageLen entries each, the last aside
	chunks [][]byte        // the keys
	slots  []keySlot       // open addressing with linear probing
	seed   maphash.Seed
}

type keyEntry[V any] struct {
	chunk, start, end uint32
	value             V
}

type keySlot struct {
	hash   uint32
	number uint32 // plus one; zero in a free slot
}

// at returns key number n, in place, and its value, which stays in place until
// the next call of add.
func (s *keySet[V]) at(n int) ([]byte, *V) {
	e := &s.pages[uint(n)/pageLen][uint(n)%pageLen]
	return s.chunks[e.chunk][e.start:e.end], &e.value
}

// add returns the number and the value of key, adding a copy of it if it is new.
func (s *keySet[V]) add(key []byte) (int, *V) {
	if s.len >= len(s.slots)/4*3 {
		s.grow()
	}
	hash := uint32(maphash.Bytes(s.seed, key))
	mask := uint32(len(s.slots) - 1)
	i := hash & mask
	for ; s.slots[i].number != 0; i = (i + 1) & mask {
		if s.slots[i].hash == hash {
			n := int(s.slots[i].number - 1)
			if k, v := s.at(n); bytes.Equal(k, key) {
				return n, v
			}
		}
	}
	if s.len%pageLen == 0 {
		s.pages = append(s.pages, make([]keyEntry[V], 0, min(s.len, pageLen)))
	}
	page := &s.pages[len(s.pages)-1]
	*page = append(*page, s.store(key))
	s.len++
	s.slots[i] = keySlot{hash, uint32(s.len)}
	return s.len - 1, &(*page)[len(*page)-1].value
}

func (s *keySet[V]) store(key []byte) keyEntry[V] {
	last := len(s.chunks) - 1
	if c := s.chunks[last]; cap(c)-len(c) < len(key) {
		s.chunks = append(s.chunks, make([]byte, 0, max(len(key), min(2*cap(c), lastKeyChunk))))
		last++
	}
	start := len(s.chunks[last])
	s.chunks[last] = append(s.chunks[last], key...)
	return keyEntry[V]{chunk: uint32(last), start: uint32(start), end: uint32(start + len(key))}
}

func (s *keySet[V]) grow() {
	old := s.slots
	if old == nil {
		s.seed = maphash.MakeSeed()
		s.chunks = [][]byte{make([]byte, 0, firstKeyChunk)}
	}
	s.slots = make([]keySlot, max(2*len(old), 64))
	mask := uint32(len(s.slots) - 1)
	for _, slot := range old {
		if slot.number != 0 {
			i := slot.hash & mask
			for s.slots[i].number != 0 {
				i = (i + 1) & mask
			}
			s.slots[i] = slot
		}
	}
}

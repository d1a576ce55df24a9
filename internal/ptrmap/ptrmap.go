// Package ptrmap provides a cache keyed by pointer, for loops that look up
// every frame of every sample. A hit takes one multiplication and, nearly
// always, one cache line; BenchmarkGet compares it with the built-in map.
package ptrmap

import (
	"math/bits"
	"unsafe"

	"github.com/perfsym/perfsym/internal/grow"
)

// MaxLen is the most entries that a [Map] holds. A key keeps what it points to
// alive, so without a bound a Map would grow with the length of a recording.
const MaxLen = 3 << 16

// A Map remembers a value for each of the latest pointers that it was given.
// The zero Map is empty. It serves one goroutine.
type Map[K, V any] struct {
	slots []slot[K, V] // open addressing with linear probing; at most half full
	shift uint8        // 64 - log2(len(slots))
	len   int
}

type slot[K, V any] struct {
	key   *K
	value V
}

// Get returns the value of key, which must not be nil, and whether it has one.
func (m *Map[K, V]) Get(key *K) (value V, ok bool) {
	i := m.home(key)
	for slots := m.slots; i < uint64(len(slots)); i = (i + 1) & uint64(len(slots)-1) {
		if s := &slots[i]; s.key == key {
			return s.value, true
		} else if s.key == nil {
			break
		}
	}
	return value, false
}

// home returns the index of the first slot to try for key.
func (m *Map[K, V]) home(key *K) uint64 {
	// Keys are on the heap, where nothing moves.
	return uint64(uintptr(unsafe.Pointer(key))) * 0x9e3779b97f4a7c15 >> (m.shift & 63)
}

// Put gives a value to a key that has none. A full Map first forgets all.
func (m *Map[K, V]) Put(key *K, value V) {
	if m.len == MaxLen {
		m.Clear()
	}
	if 2*m.len >= len(m.slots) {
		old := m.slots
		m.slots = grow.Table[slot[K, V]](max(2*len(old), 256))
		m.shift = uint8(64 - bits.TrailingZeros(uint(len(m.slots))))
		for _, s := range old {
			if s.key != nil {
				m.insert(s)
			}
		}
	}
	m.insert(slot[K, V]{key, value})
	m.len++
}

func (m *Map[K, V]) insert(s slot[K, V]) {
	i := m.home(s.key)
	for m.slots[i].key != nil {
		i = (i + 1) & uint64(len(m.slots)-1)
	}
	m.slots[i] = s
}

// Clear forgets all keys.
func (m *Map[K, V]) Clear() {
	clear(m.slots)
	m.len = 0
}

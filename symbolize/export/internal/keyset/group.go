package keyset

// GroupLen is the most keys in a [Group].
const GroupLen = 32

// A Group is some keys, to be added at once. Callers append a key to B, then call
// End. The zero Group is empty.
type Group struct {
	B    []byte
	ends [GroupLen + 1]int
	len  int
}

// End ends a key.
func (g *Group) End() {
	g.len++
	g.ends[g.len] = len(g.B)
}

func (g *Group) key(i int) []byte { return g.B[g.ends[i]:g.ends[i+1]] }

// AddGroup adds the keys of g in order, as by Add, and empties g. It calls use with
// each key's place in g, its number and its value.
//
// In a large set, a key costs up to three misses of the CPU's cache, each of which
// must wait for the one before. Those of a group overlap; see BenchmarkAdd.
func (s *Set[V]) AddGroup(g *Group, use func(i, n int, value *V)) {
	s.reserve(g.len)
	var all [GroupLen]uint32
	hashes := all[:g.len]
	for i := range hashes {
		hashes[i] = s.hash(g.key(i))
	}
	s.fetch(hashes)
	for i, hash := range hashes {
		n, value := s.add(g.key(i), hash)
		use(i, n, value)
	}
	g.B, g.len = g.B[:0], 0
}

// fetch loads the slots, entries and keys that the hashes lead to, one kind at a time.
func (s *Set[V]) fetch(hashes []uint32) {
	var numbers [GroupLen]uint32
	var sum uint32
	mask := uint32(len(s.slots) - 1)
	for _, hash := range hashes {
		sum += s.slots[hash&mask].hash
	}
	found := numbers[:0]
	for _, hash := range hashes {
		i := hash & mask
		for s.slots[i].number != 0 && s.slots[i].hash != hash {
			i = (i + 1) & mask
		}
		if n := s.slots[i].number; n != 0 {
			found = append(found, n-1)
		}
	}
	for _, n := range found {
		sum += s.entry(n).start
	}
	for _, n := range found {
		const cacheLine = 64
		e := s.entry(n)
		rest := s.chunks[e.chunk][e.start:]
		sum += uint32(rest[0] + rest[min(cacheLine, len(rest)-1)])
	}
	s.touched = sum
}

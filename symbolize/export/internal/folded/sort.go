package folded

import (
	"bytes"
	"cmp"
	"math/bits"
	"slices"
	"sync"

	"github.com/perfsym/perfsym/symbolize/export/internal/keyset"
)

// appendNumber appends the number of a name: in two bytes, or if it is large, in
// four with the first bit set.
func appendNumber(b []byte, n uint32) []byte {
	if n >= 1<<15 {
		b = append(b, 0x80|byte(n>>24), byte(n>>16))
	}
	return append(b, byte(n>>8), byte(n))
}

// cutNumber returns the first number of a key, and the rest.
func cutNumber(key []byte) (n uint32, rest []byte) {
	n = uint32(key[0])<<8 | uint32(key[1])
	if n < 1<<15 {
		return n, key[2:]
	}
	return n&^(1<<15)<<16 | uint32(key[2])<<8 | uint32(key[3]), key[4:]
}

// A line stands for a stack while it is sorted.
type line struct {
	word   uint64 // the ranks of some of its names, which compare as those do
	number uint32 // of the stack
	used   uint32 // how many bytes of its key have gone into words
}

// A sorter orders stacks by their names. Stacks share long beginnings and lie
// scattered in memory, so it sorts by a word's worth of names at a time, and goes
// on only among those that are still equal; see BenchmarkFormats.
type sorter struct {
	stacks *keyset.Set[weight]
	rank   []uint32 // by the number of a name, from 1
	bits   int      // of a rank
	others sync.WaitGroup
}

// sortStacks returns the stacks in order, and the names by number.
func sortStacks(stacks *keyset.Set[weight], set *keyset.Set[struct{}]) (lines []line, names [][]byte) {
	order := make([]int, set.Len())
	names = make([][]byte, len(order))
	for n := range order {
		order[n] = n
		names[n], _ = set.At(n)
	}
	slices.SortFunc(order, func(a, b int) int { return bytes.Compare(names[a], names[b]) })
	s := &sorter{stacks: stacks, rank: make([]uint32, len(order)), bits: bits.Len(uint(len(order)))}
	for i, n := range order {
		s.rank[n] = uint32(i + 1)
	}
	lines = make([]line, stacks.Len())
	for n := range lines {
		lines[n].number = uint32(n)
	}
	s.sort(lines)
	s.others.Wait()
	return lines, names
}

// minShared is the least number of lines that pays for another goroutine.
const minShared = 1 << 10

// sort sorts lines whose used parts are equal. No two stacks are, so it ends.
func (s *sorter) sort(lines []line) {
	for i := range lines {
		s.advance(&lines[i])
	}
	slices.SortFunc(lines, func(a, b line) int { return cmp.Compare(a.word, b.word) })
	for len(lines) > 0 {
		n := 1
		for n < len(lines) && lines[n].word == lines[0].word {
			n++
		}
		if equal := lines[:n]; n >= minShared {
			s.others.Go(func() { s.sort(equal) })
		} else if n > 1 {
			s.sort(equal)
		}
		lines = lines[n:]
	}
}

// advance puts the next names of l into its word. Past the last, it has zeros.
func (s *sorter) advance(l *line) {
	key, _ := s.stacks.At(int(l.number))
	rest := key[l.used:]
	l.word = 0
	for shift := 64 - s.bits; shift >= 0 && len(rest) > 0; shift -= s.bits {
		var n uint32
		n, rest = cutNumber(rest)
		l.word |= uint64(s.rank[n]) << shift
	}
	l.used = uint32(len(key) - len(rest))
}

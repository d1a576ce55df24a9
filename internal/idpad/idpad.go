// Package idpad undoes the padding that perf gives to short build IDs.
package idpad

import (
	"slices"
	"strings"
)

// Size is the number of bytes that perf keeps of an ID.
const Size = 20

// Candidates returns the IDs that the raw ID id may stand for, likeliest first.
// An ID may end in zeros of its own, so the true length cannot be known.
func Candidates[ID ~string](id ID) []ID {
	used := len(strings.TrimRight(string(id), "\x00"))
	// One SHA-1 in 256 ends in a zero byte, but hardly any in four.
	if len(id) != Size || used == 0 || used > 16 {
		return []ID{id}
	}
	var ids []ID
	for _, n := range []int{8, 16, used, Size} { // linkers make 8 or 16 bytes
		if n >= used && !slices.Contains(ids, id[:n]) {
			ids = append(ids, id[:n])
		}
	}
	return ids
}

// Package intern gives equal values one small number.
package intern

// A Table numbers distinct values from 0, in the order in which it meets them.
// The zero Table is empty. It serves one goroutine.
type Table[T comparable] struct {
	List  []T // by number; only Add may change it
	index map[T]uint32
}

// Add returns the number of v, which it gives one if v is new.
func (t *Table[T]) Add(v T) uint32 {
	n, ok := t.index[v]
	if !ok {
		if t.index == nil {
			t.index = make(map[T]uint32)
		}
		n = uint32(len(t.List))
		t.List, t.index[v] = append(t.List, v), n
	}
	return n
}

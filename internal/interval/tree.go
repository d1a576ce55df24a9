// Package interval maps disjoint ranges of addresses to values.
package interval

import (
	"iter"
	"math"
)

// A Range is the addresses from First to Last. It includes both, so that it
// can reach the top of the address space.
type Range struct{ First, Last uint64 }

// Sized returns the range of size bytes at start, cut off at the top of the
// address space. The size must not be zero.
func Sized(start, size uint64) Range {
	return Range{start, start + min(size-1, math.MaxUint64-start)}
}

// Contains reports whether addr is in r.
func (r Range) Contains(addr uint64) bool { return r.First <= addr && addr <= r.Last }

// Intersect returns the addresses that r and s share. They must share some.
func (r Range) Intersect(s Range) Range { return Range{max(r.First, s.First), min(r.Last, s.Last)} }

// A Tree is an AVL tree of disjoint ranges. The zero Tree is empty. Copy one
// with Clone only.
type Tree[V any] struct {
	root *node[V]
	// The tree changes in place the nodes that carry its owner mark, and
	// copies all others, which clones may share.
	owner *byte
}

type node[V any] struct {
	Range
	child  [2]*node[V] // lower and higher addresses
	value  V
	owner  *byte
	height int8
}

// Clone returns a copy of t in constant time. A later change to either tree
// copies one path.
func (t *Tree[V]) Clone() Tree[V] {
	t.owner = nil
	return Tree[V]{root: t.root}
}

// Find returns the range that holds addr and its value. If there is none, it
// returns the gap around addr and false.
func (t *Tree[V]) Find(addr uint64) (r Range, v V, ok bool) {
	r.Last = math.MaxUint64
	for n := t.root; n != nil; {
		switch {
		case addr < n.First:
			r.Last, n = n.First-1, n.child[0]
		case addr > n.Last:
			r.First, n = n.Last+1, n.child[1]
		default:
			return n.Range, n.value, true
		}
	}
	return r, v, false
}

// Overlapping yields, in order and uncut, the ranges that overlap r. The loop
// may change the tree.
func (t *Tree[V]) Overlapping(r Range) iter.Seq2[Range, V] {
	return func(yield func(Range, V) bool) {
		for addr := r.First; ; {
			found, v, ok := t.Find(addr)
			if ok && !yield(found, v) || found.Last >= r.Last {
				return
			}
			addr = found.Last + 1
		}
	}
}

// Set gives r the value v. Ranges that r overlaps keep their other parts.
func (t *Tree[V]) Set(r Range, v V) {
	if old, _, ok := t.Find(r.First); !ok || old != r {
		t.Clear(r)
	}
	t.root = t.put(t.root, r, v)
}

// Clear removes the addresses in r. Ranges that r overlaps keep their other
// parts.
func (t *Tree[V]) Clear(r Range) {
	for old, v := range t.Overlapping(r) {
		if old.First < r.First {
			t.root = t.put(t.root, Range{old.First, r.First - 1}, v)
		} else {
			t.root = t.remove(t.root, old.First)
		}
		if old.Last > r.Last {
			t.root = t.put(t.root, Range{r.Last + 1, old.Last}, v)
		}
	}
}

// own returns n, or a copy of it, that t may change.
func (t *Tree[V]) own(n *node[V]) *node[V] {
	if t.owner == nil {
		t.owner = new(byte)
	}
	if n != nil && n.owner == t.owner {
		return n
	}
	c := new(node[V])
	if n != nil {
		*c = *n
	}
	c.owner = t.owner
	return c
}

// put adds r below n, in place of any range with the same first address.
func (t *Tree[V]) put(n *node[V], r Range, v V) *node[V] {
	here := n == nil || n.First == r.First
	n = t.own(n)
	if here {
		n.Range, n.value = r, v
	} else {
		side := n.side(r.First)
		n.child[side] = t.put(n.child[side], r, v)
	}
	return t.balance(n)
}

// remove drops the range below n that starts at first, which must exist.
func (t *Tree[V]) remove(n *node[V], first uint64) *node[V] {
	switch {
	case n.First != first:
		n = t.own(n)
		side := n.side(first)
		n.child[side] = t.remove(n.child[side], first)
	case n.child[0] == nil:
		return n.child[1]
	case n.child[1] == nil:
		return n.child[0]
	default:
		next := n.child[1]
		for next.child[0] != nil {
			next = next.child[0]
		}
		n = t.own(n)
		n.Range, n.value = next.Range, next.value
		n.child[1] = t.remove(n.child[1], next.First)
	}
	return t.balance(n)
}

// balance restores the AVL rule at n, which t owns.
func (t *Tree[V]) balance(n *node[V]) *node[V] {
	for side, c := range n.child {
		if c.depth() <= n.child[1-side].depth()+1 {
			continue
		}
		if c.child[1-side].depth() > c.child[side].depth() {
			n.child[side] = t.lift(t.own(c), 1-side)
		}
		return t.lift(n, side)
	}
	n.measure()
	return n
}

// lift rotates the child on the given side above n, which t owns.
func (t *Tree[V]) lift(n *node[V], side int) *node[V] {
	c := t.own(n.child[side])
	n.child[side], c.child[1-side] = c.child[1-side], n
	n.measure()
	c.measure()
	return c
}

func (n *node[V]) side(addr uint64) int {
	if addr < n.First {
		return 0
	}
	return 1
}

func (n *node[V]) depth() int8 {
	if n == nil {
		return 0
	}
	return n.height
}

func (n *node[V]) measure() { n.height = 1 + max(n.child[0].depth(), n.child[1].depth()) }

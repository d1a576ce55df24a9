// Package interval maps disjoint ranges of addresses to values.
package interval

import (
	"iter"
	"math"
	"math/bits"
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

// A Tree is a B+ tree of disjoint ranges. The zero Tree is empty. Copy one with
// Clone only.
//
// A node is split when it is full and dropped when it is empty. All leaves are
// at one depth, which is logarithmic in the number of insertions.
type Tree[V any] struct {
	root *node[V]
	// The tree changes in place the nodes that carry its owner mark, and
	// copies all others, which clones may share.
	owner *byte
}

// width is the most entries of a node. Wide nodes keep a lookup among tens of
// thousands of JIT functions to a few cache lines.
const width = 16

// A node has n entries, in address order.
type node[V any] struct {
	n       int
	leaf    bool
	owner   *byte
	firsts  [width]uint64 // the first address of each entry; past n, the highest address
	entries [width]entry[V]
}

// An entry is a range in a leaf, and else a subtree.
type entry[V any] struct {
	value V
	last  uint64
	child *node[V]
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
	n := t.root
	if n == nil {
		return r, v, false
	}
	if addr < n.firsts[0] {
		return Range{0, n.firsts[0] - 1}, v, false
	}
	for {
		i := n.search(addr)
		if i+1 < n.n {
			r.Last = n.firsts[i+1] - 1
		}
		switch e := &n.entries[i]; {
		case !n.leaf:
			n = e.child
		case addr <= e.last:
			return Range{n.firsts[i], e.last}, e.value, true
		default:
			return Range{e.last + 1, r.Last}, v, false
		}
	}
}

// search returns the last entry that starts at or below addr, or else 0. It has
// no branches, since they would be mispredicted half the time. It finds the
// quarter and then the entry, so that the node's cache lines load all at once.
func (n *node[V]) search(addr uint64) int {
	above := func(i uint64) uint64 {
		_, borrow := bits.Sub64(addr, n.firsts[i%width], 0)
		return borrow
	}
	const quarter = width / 4 // which must be 4
	i := quarter * (3 - above(quarter) - above(2*quarter) - above(3*quarter))
	i += 3 - above(i+1) - above(i+2) - above(i+3)
	return min(int(i), n.n-1)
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

// Set gives r the value v. Ranges that r overlaps keep their other parts. It
// reports whether there were any.
func (t *Tree[V]) Set(r Range, v V) (overlapped bool) {
	if done, overlapped := t.setInLeaf(r, v); done {
		return overlapped
	}
	old, _, ok := t.Find(r.First)
	overlapped = ok || old.Last < r.Last
	if overlapped && (!ok || old != r) {
		t.Clear(r)
	}
	t.put(r, v)
	return overlapped
}

// setInLeaf is Set in one descent, for a range that changes only the inside of
// one leaf. A runtime that reuses addresses sets little else, and the general way
// descends for each range that is cut or removed.
func (t *Tree[V]) setInLeaf(r Range, v V) (done, overlapped bool) {
	n := t.root
	if n == nil || r.First < n.firsts[0] {
		return false, false
	}
	i := n.search(r.First)
	for ; !n.leaf; i = n.search(r.First) {
		if i+1 < n.n && n.firsts[i+1] <= r.Last {
			return false, false
		}
		n = n.entries[i].child
	}
	// The entries from i up to end start at or below r.Last. What follows r
	// takes the place of those that start in it.
	end, at := i+1, i
	for end < n.n && n.firsts[end] <= r.Last {
		end++
	}
	if n.firsts[i] < r.First {
		at++
	}
	tail, rest := n.entries[end-1], at+1
	if tail.last > r.Last {
		rest++
	}
	size := rest + n.n - end
	if n.owner != t.owner || size > width {
		return false, false
	}
	overlapped = end > i+1 || n.entries[i].last >= r.First
	if at > i {
		n.entries[i].last = min(n.entries[i].last, r.First-1)
	}
	if rest != end {
		copy(n.firsts[rest:], n.firsts[end:n.n])
		copy(n.entries[rest:], n.entries[end:n.n])
	}
	n.firsts[at], n.entries[at] = r.First, entry[V]{value: v, last: r.Last}
	if tail.last > r.Last {
		n.firsts[at+1], n.entries[at+1] = r.Last+1, tail
	}
	if size < n.n {
		n.truncate(size)
	}
	n.n = size
	return true, overlapped
}

// Clear removes the addresses in r. Ranges that r overlaps keep their other
// parts.
func (t *Tree[V]) Clear(r Range) {
	for old, v := range t.Overlapping(r) {
		if old.First < r.First {
			t.put(Range{old.First, r.First - 1}, v)
		} else {
			t.remove(old.First)
		}
		if old.Last > r.Last {
			t.put(Range{r.Last + 1, old.Last}, v)
		}
	}
}

// own returns n, or a copy of it, that t may change.
func (t *Tree[V]) own(n *node[V]) *node[V] {
	if n.owner == t.owner {
		return n
	}
	c := *n
	c.owner = t.owner
	return &c
}

func (t *Tree[V]) newNode(leaf bool) *node[V] {
	n := &node[V]{leaf: leaf, owner: t.owner}
	n.truncate(0)
	return n
}

// ownRoot prepares t for a change.
func (t *Tree[V]) ownRoot() {
	if t.owner == nil {
		t.owner = new(byte)
	}
	if t.root == nil {
		t.root = t.newNode(true)
	}
	t.root = t.own(t.root)
}

// put adds r, in place of any range with the same first address.
func (t *Tree[V]) put(r Range, v V) {
	t.ownRoot()
	if right := t.putBelow(t.root, r.First, entry[V]{value: v, last: r.Last}); right != nil {
		left := t.root
		t.root = t.newNode(false)
		t.insert(t.root, 0, left.firsts[0], entry[V]{child: left})
		t.insert(t.root, 1, right.firsts[0], entry[V]{child: right})
	}
}

// putBelow puts e below n, which t owns. If n splits, it returns the right part.
func (t *Tree[V]) putBelow(n *node[V], first uint64, e entry[V]) *node[V] {
	if n.leaf && (n.n == 0 || first < n.firsts[0]) {
		return t.insert(n, 0, first, e)
	}
	i := n.search(first)
	if n.leaf && n.firsts[i] == first {
		n.entries[i] = e
		return nil
	}
	if !n.leaf {
		child := t.own(n.entries[i].child)
		right := t.putBelow(child, first, e)
		n.firsts[i], n.entries[i].child = child.firsts[0], child
		if right == nil {
			return nil
		}
		first, e = right.firsts[0], entry[V]{child: right}
	}
	return t.insert(n, i+1, first, e)
}

// insert makes e entry i of n. If n splits, it returns the right part.
func (t *Tree[V]) insert(n *node[V], i int, first uint64, e entry[V]) (right *node[V]) {
	if n.n == width {
		keep := width / 2
		if i == width {
			keep = width // addresses often come in rising order; leave full nodes behind
		}
		right = t.newNode(n.leaf)
		copy(right.firsts[:], n.firsts[keep:])
		right.n = copy(right.entries[:], n.entries[keep:])
		n.truncate(keep)
		if i >= keep {
			n, i = right, i-keep
		}
	}
	copy(n.firsts[i+1:], n.firsts[i:n.n])
	copy(n.entries[i+1:], n.entries[i:n.n])
	n.firsts[i], n.entries[i] = first, e
	n.n++
	return right
}

// remove drops the range that starts at first, which must exist.
func (t *Tree[V]) remove(first uint64) {
	t.ownRoot()
	t.removeBelow(t.root, first)
	for !t.root.leaf && t.root.n == 1 {
		t.root = t.root.entries[0].child
	}
	if t.root.n == 0 {
		t.root = nil
	}
}

func (t *Tree[V]) removeBelow(n *node[V], first uint64) {
	i := n.search(first)
	if !n.leaf {
		child := t.own(n.entries[i].child)
		t.removeBelow(child, first)
		if child.n > 0 {
			n.firsts[i], n.entries[i].child = child.firsts[0], child
			return
		}
	}
	copy(n.firsts[i:], n.firsts[i+1:])
	copy(n.entries[i:], n.entries[i+1:])
	n.truncate(n.n - 1)
}

// truncate leaves n with its first size entries.
func (n *node[V]) truncate(size int) {
	n.n = size
	clear(n.entries[size:])
	for i := size; i < width; i++ {
		n.firsts[i] = math.MaxUint64
	}
}

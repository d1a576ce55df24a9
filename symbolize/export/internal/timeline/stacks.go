package timeline

// A stackTree holds stacks as the format's stack table does: each node is a frame
// below a parent that comes before it. Nodes count from 1, and 0 is the root.
//
// The new end of a stack takes consecutive nodes, so most nodes follow their
// parent directly. Only the others need an entry in a map.
type stackTree struct {
	pages []*[pageLen]node // unlike one slice, they are never copied
	len   uint32           // the number of the last node
	forks map[node]uint32
}

const pageLen = 1 << 12

type node struct{ parent, frame uint32 }

// A trail is a thread's latest stack, which the next most often starts like.
type trail []step

type step struct{ frame, node uint32 }

func (t *stackTree) at(n uint32) *node { return &t.pages[(n-1)/pageLen][(n-1)%pageLen] }

// add returns the node of a path of frames, root first, and moves last there.
func (t *stackTree) add(last *trail, path []uint32) uint32 {
	steps := *last
	var n uint32
	kept := 0
	for ; kept < min(len(path), len(steps)) && steps[kept].frame == path[kept]; kept++ {
		n = steps[kept].node
	}
	steps = steps[:kept]
	for _, frame := range path[kept:] {
		n = t.child(node{n, frame})
		steps = append(steps, step{frame, n})
	}
	*last = steps
	return n
}

// child finds or adds a node.
func (t *stackTree) child(c node) uint32 {
	if c.parent < t.len {
		if *t.at(c.parent + 1) == c {
			return c.parent + 1
		}
		if n, ok := t.forks[c]; ok {
			return n
		}
		if t.forks == nil {
			t.forks = make(map[node]uint32)
		}
		t.forks[c] = t.len + 1
	}
	if t.len%pageLen == 0 {
		t.pages = append(t.pages, new([pageLen]node))
	}
	t.len++
	*t.at(t.len) = c
	return t.len
}

package symbolize

import "slices"

// A stackCache gives equal stacks one pointer while it remembers them. It
// forgets them all at once when it is full, so that memory stays flat and the
// garbage collector can free whole slabs.
type stackCache struct {
	slots  []stackSlot // open addressing
	count  int
	held   int // frames in the stacks of slots
	stacks []Stack
	frames []*Frame
}

type stackSlot struct {
	hash  uint64
	stack *Stack
}

const (
	// A table that fits the processor's cache is worth more than the hits that
	// a larger one would add.
	stackBits = 13
	maxHeld   = 1 << 18
	slabSize  = 4096
)

// intern returns a stack with the given frames, whose hash is hash.
func (c *stackCache) intern(frames []*Frame, hash uint64, truncated bool) *Stack {
	if c.slots == nil {
		c.slots = make([]stackSlot, 1<<stackBits)
	}
	if 2*c.count >= len(c.slots) || c.held >= maxHeld {
		clear(c.slots)
		c.count, c.held = 0, 0
	}
	var s *stackSlot
	for i := hash >> (64 - stackBits); ; i++ {
		if s = &c.slots[i%(1<<stackBits)]; s.stack == nil || s.hash == hash {
			break
		}
	}
	// The hash is of the addresses. If they now mean other frames, the new
	// stack takes the place of the old.
	if s.stack == nil {
		c.count++
	} else if s.stack.Truncated == truncated && slices.Equal(s.stack.Frames, frames) {
		return s.stack
	}

	if len(c.stacks) == 0 {
		c.stacks = make([]Stack, 128)
	}
	if len(c.frames) < len(frames) {
		c.frames = make([]*Frame, max(len(frames), slabSize))
	}
	n := copy(c.frames, frames)
	s.hash, s.stack = hash, &c.stacks[0]
	s.stack.Frames, s.stack.Truncated = c.frames[:n:n], truncated
	c.stacks, c.frames = c.stacks[1:], c.frames[n:]
	c.held += n
	return s.stack
}
